//! Where the numbers are computed.

pub mod device;
