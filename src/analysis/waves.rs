//! Whether the equation has waves, and how short they are.

use glam::{DMat3, DVec3};

use crate::collocation::Block;
use crate::problem::{Elliptic, Form};
use crate::space::{Frame, Solution};

/// The waves of A : Hessian u + c u = f, in the network's coordinates: the wave vectors w with
/// w . A w = Re c.
#[derive(Clone, Copy, Debug)]
pub struct Waves {
    /// The longest wave vector along each axis, over the whole side.
    pub reach: DVec3,
    /// A / c, if it is real and the same everywhere, and there is no first-order term. Plane waves
    /// then solve the equation exactly, but for its source. In the plane, it has a 1 for z.
    pub uniform: Option<DMat3>,
}

impl Waves {
    /// `None` unless the equation has waves at most of the block's points.
    pub(super) fn find(block: &Block, solution: &Solution, frame: &Frame) -> Option<Self> {
        let dims = solution.space.largest().dims;
        let shrink = DMat3::from_diagonal(frame.half.recip());
        let forms: Vec<Form> = block.linear(solution).forms().collect();
        // A / Re c.
        let ratio = |operator: Elliptic| {
            let mut ratio = shrink * operator.shape * shrink / operator.square.re;
            if dims == 2 {
                ratio.z_axis.z = 1.0;
            }
            (operator.square.re > 0.0 && ratio.inverse().is_finite()).then_some(ratio)
        };
        let ratios: Vec<DMat3> =
            forms.iter().filter_map(|form| ratio(form.elliptic(dims)?)).collect();
        if 2 * ratios.len() <= block.points.len() {
            return None;
        }
        let uniform = Elliptic::uniform(forms, dims)
            .filter(|it| it.square.im == 0.0 && !block.statement.nonlinear);
        let reach = |ratio: &DMat3| {
            let inverse = ratio.inverse();
            DVec3::new(inverse.x_axis.x, inverse.y_axis.y, (dims - 2) as f64 * inverse.z_axis.z)
                .map(f64::sqrt)
        };
        // Where A vanishes the waves are arbitrarily short, but only on a sliver of the domain.
        let mut reaches: Vec<DVec3> = ratios.iter().map(reach).collect();
        reaches.sort_by(|a, b| a.length().total_cmp(&b.length()));
        Some(Self {
            reach: reaches[reaches.len() * 98 / 100].min(2.0 * reaches[reaches.len() / 2]),
            uniform: uniform.and_then(ratio),
        })
    }

    pub fn wavenumber(self) -> f64 {
        self.reach.max_element()
    }
}
