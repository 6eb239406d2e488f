//! Where the numbers are computed.

pub mod algebra;
pub mod device;
pub mod host;
