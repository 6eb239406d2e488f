//! A network as a basis. It is not linear in its weights, so the kernels give its Jacobian.

use faer::Mat;
use glam::DVec3;

use super::{Architecture, Network, Row};
use crate::formula::Part;
use crate::space::basis::Basis;
use crate::space::frame::Frame;
use crate::space::taylor::{Order, Outputs, Taylor};

impl Basis for Architecture {
    fn parameters(&self) -> usize {
        self.parameters()
    }

    /// A pass through the network gives the value, the gradient and one second derivative.
    fn add_to(
        &self,
        frame: &Frame,
        weights: &[f64],
        points: &[DVec3],
        parts: &[Part],
        sums: &mut [Outputs],
    ) {
        let (network, Frame { half, scale, .. }) =
            (Network { architecture: *self, weights }, *frame);
        let mut passes: Vec<Part> =
            parts.iter().copied().filter(|part| matches!(part, Part::Second(..))).collect();
        passes.sort();
        passes.dedup();
        passes.resize(passes.len().max(1), Part::Value);
        for (pass, &part) in passes.iter().enumerate() {
            let (order, metric) = (Order::of(parts), Taylor::picking(part).hessian);
            let row = |&point| Row { order, metric, ..Row::value_at(frame.to_local(point)) };
            let jets =
                network.map_rows(&points.iter().map(row).collect::<Vec<_>>(), |_, jets| *jets);
            for (sum, jet) in sums.as_flattened_mut().iter_mut().zip(jets.as_flattened()) {
                if pass == 0 {
                    sum.value += scale * jet.value;
                    sum.gradient += scale * jet.first / half;
                }
                if let Part::Second(a, b) = part {
                    let second = sum.part(part) + scale * jet.second / (half[a] * half[b]);
                    (sum.hessian.col_mut(a)[b], sum.hessian.col_mut(b)[a]) = (second, second);
                }
            }
        }
    }

    fn rows(&self, _: &Frame, _: &[DVec3], _: &[Outputs], _: Order) -> Option<Mat<f64>> {
        None
    }

    fn sensitivities(
        &self,
        frame: &Frame,
        weights: &[f64],
        points: &[DVec3],
        output: usize,
    ) -> Mat<f64> {
        let local: Vec<DVec3> = points.iter().map(|&point| frame.to_local(point)).collect();
        Network { architecture: *self, weights }.value_jacobian(&local, output)
    }
}
