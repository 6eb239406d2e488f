//! A scenario file and its data files to a checked [`Problem`].

mod boundary;
mod checked;
mod curves;
mod data;
mod examples;
mod form;
mod interfaces;
mod markers;
mod measured;
mod mesh;
mod overrides;
mod reader;
mod scene;
mod settings;
mod shapes;
mod sources;
mod statement;
mod steps;
mod syntax;
mod table;
mod text;
mod unknowns;

pub use boundary::Border;
pub use checked::Problem;
pub use data::{Data, Measurements};
pub use examples::EXAMPLES;
pub use form::{Elliptic, Form};
pub use settings::{Decay, Loss, NetworkSettings, Points, Scaling, Stage};
pub use sources::Smeared;
pub use statement::Statement;
pub use table::Table;
pub use unknowns::Unknown;

#[cfg(test)]
mod tests;
