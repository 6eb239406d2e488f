//! The default schedule: a scan for constants, plane waves, and networks of rising size.

mod linear;
mod plane_waves;
mod scan;
mod schedule;
mod wave_layers;

pub use schedule::run;
