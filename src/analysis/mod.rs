//! What kind of problem this is, judged from its statements at sample points: whether anything
//! pins the field down, how large it is, how fast it varies, and where it is singular.

mod blank;
mod contrast;
mod corners;
mod poles;
mod scales;
mod side;
mod size;
mod terms;
mod uniqueness;
mod waves;

pub use blank::blank;
pub use poles::{poles_beside, poles_of_waves};
pub use scales::Scales;
pub use terms::terms;
pub use uniqueness::check_pinned;
pub use waves::Waves;
