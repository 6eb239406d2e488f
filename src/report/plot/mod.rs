//! Drawing: maps of a field over the domain, and charts of curves.

mod canvas;
mod chart;
mod colours;
mod figure;
mod map;
mod ticks;

pub use canvas::side_by_side;
pub use chart::{Axis, Chart, Series};
pub use colours::Colours;
pub use map::{Content, Map, Scenery};
