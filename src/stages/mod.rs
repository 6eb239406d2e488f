//! Trained networks, and the stages that a scenario may list for them.

mod early;
mod initial;
mod listed;
mod objective;
mod quasi_newton;
mod refine;
mod rounds;
mod rows;
mod squares;
mod together;
mod trainer;
mod trial;
mod uncertainty;

pub use initial::first_collocation;
pub use together::adam_together;
pub use trainer::Trainer;
pub use trial::trial;
