//! Where the numbers are computed.

pub mod device;
pub mod host;
