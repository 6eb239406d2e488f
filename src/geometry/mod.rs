//! Shapes in the plane and in space: what is inside, where the outline runs, its normals, and
//! points on both. A point of the plane has z = 0.

mod atlas;
mod bounds;
mod chords;
mod components;
mod ellipse;
mod junction;
mod outline;
mod overlap;
mod polygon;
mod region;
mod rule;
mod sample;
mod shape;
mod sides;
mod slit;
mod solid;
mod stretch;
mod surface;
mod track;

pub use atlas::{Atlas, Chart};
pub use bounds::Bounds;
pub use chords::Segment;
pub use components::Components;
pub use ellipse::Ellipse;
pub use junction::JUNCTION;
pub use outline::{Outline, Spot};
pub use overlap::Overlap;
pub use polygon::{Polygon, distance_to_edge};
pub use region::Region;
pub use rule::{Rule, common_chords};
pub use sample::{Sampler, sobol, sobol_4d, sphere_points};
pub use shape::Shape;
pub use sides::{Seam, Sides};
pub use slit::HalfSpace;
pub use solid::Solid;
pub use stretch::End;
pub use track::Track;

pub const AXES: [&str; 3] = ["x", "y", "z"];

#[cfg(test)]
mod tests;
