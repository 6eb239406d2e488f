//! Drawing: maps of a field over the domain, and charts of curves.

mod axis;
mod canvas;
mod chart;
mod colours;
mod legend;
mod map;
mod sheet;

pub use chart::{Axis, Chart, Series};
pub use colours::Colours;
pub use map::{Content, Map, Scenery};
pub use sheet::side_by_side;
