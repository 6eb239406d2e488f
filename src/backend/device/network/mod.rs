//! A fully connected network over residual rows: the residuals, their Jacobian, and the gradient
//! of the loss. Each of three schedules computes them in its own way.

pub(super) mod batches;
mod choice;
pub(super) mod gradient;
pub(super) mod layered;
pub(super) mod layout;
pub(super) mod self_test;
pub(super) mod session;

pub use batches::Purpose;
pub use gradient::Gradient;
pub use session::Session;
