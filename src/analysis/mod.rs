//! What kind of problem this is, judged from its statements at sample points: whether anything
//! pins the field down, how large it is, how fast it varies, and where it is singular.

mod contrast;
mod corners;
mod initial;
mod prepared;
mod scales;
mod side;
mod size;
mod terms;
mod uniqueness;
mod waves;

pub use corners::sharp_corners;
pub use prepared::Prepared;
pub use scales::Scales;
pub use waves::Waves;
