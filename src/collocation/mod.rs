//! The points of each statement, and their rows with the weights that make them a loss.

mod block;
mod points;
mod scaling;
mod system;
mod thinning;

pub use block::{Block, Cover, Linear, Role, TableRow};
pub use points::{Collocation, Counts};
pub use scaling::{PatchScaling, RowScaling};
pub use system::{BlockRows, Sizes, System};
pub use thinning::Thinning;
