//! What a run leaves behind: its errors, its pictures and its files.

mod estimates;
mod export;
mod folder;
mod grid;
mod norm;
mod pictures;
mod placement;
mod plot;
mod residuals;
mod results;
mod scores;
mod sketch;
mod stored;
mod summary;
mod tables;
mod trained;
mod vti;

pub use estimates::Estimate;
pub use export::Export;
pub use folder::Folder;
pub use grid::Grid;
pub use pictures::{of_grid, of_line};
pub use plot::{Axis, Chart, Series};
pub use results::{REPORT, Results};
pub use scores::{Errors, Truth};
pub use sketch::{points_by_name, sketch};
pub use stored::StoredReport;
pub use summary::Report;
pub use trained::Trained;
