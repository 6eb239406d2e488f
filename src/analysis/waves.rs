//! Whether the equation has waves, and how short they are.

use glam::{DMat3, DVec3};

use crate::collocation::Block;
use crate::problem::Form;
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
        let dims = solution.patches[0].network.architecture.dims;
        let shrink = DMat3::from_diagonal(frame.half.recip());
        // A / Re c, and whether it is all there is to the operator.
        let ratio = |form: Form| {
            let (factor, shape) = form.principal(dims)?;
            let square = form.value() / factor;
            let mut ratio = shrink * shape * shrink / square.re;
            if dims == 2 {
                ratio.z_axis.z = 1.0;
            }
            let is_pure = square.im == 0.0 && form.drift() == 0.0;
            (square.re > 0.0 && ratio.inverse().is_finite()).then_some((ratio, is_pure))
        };
        let ratios: Vec<(DMat3, bool)> = block.linear(solution).forms().filter_map(ratio).collect();
        if 2 * ratios.len() <= block.points.len() {
            return None;
        }
        let first = ratios[0].0;
        let is_uniform = ratios.len() == block.points.len()
            && !block.statement.nonlinear
            && ratios
                .iter()
                .all(|&(ratio, pure)| pure && ratio.abs_diff_eq(first, 1e-12 * first.x_axis.x));
        let reach = |(ratio, _): &(DMat3, bool)| {
            let inverse = ratio.inverse();
            DVec3::new(inverse.x_axis.x, inverse.y_axis.y, (dims - 2) as f64 * inverse.z_axis.z)
                .map(f64::sqrt)
        };
        // Where A vanishes the waves are arbitrarily short, but only on a sliver of the domain.
        let mut reaches: Vec<DVec3> = ratios.iter().map(reach).collect();
        reaches.sort_by(|a, b| a.length().total_cmp(&b.length()));
        Some(Self {
            reach: reaches[reaches.len() * 98 / 100].min(2.0 * reaches[reaches.len() / 2]),
            uniform: is_uniform.then_some(first),
        })
    }

    pub fn wavenumber(self) -> f64 {
        self.reach.max_element()
    }
}
