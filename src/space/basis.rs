//! What a patch needs of each kind of function that it is made of.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use glam::DVec3;

use super::frame::Frame;
use super::taylor::{Order, Outputs, Taylor};
use crate::formula::Part;

/// A family of functions of position. `tests.rs` checks each implementation against differences.
pub trait Basis: Sync {
    fn parameters(&self) -> usize;

    /// Adds the function that has these `parameters` at each point, in the user's units. Of its
    /// derivatives, only those among `parts` need be right.
    fn add_to(
        &self,
        frame: &Frame,
        parameters: &[f64],
        points: &[DVec3],
        parts: &[Part],
        sums: &mut [Outputs],
    );

    /// What the operator at each point makes of each parameter: a column a point. `None` unless the
    /// function is linear in its parameters. The `order` bounds that of the operators.
    fn rows(
        &self,
        frame: &Frame,
        points: &[DVec3],
        operators: &[Outputs],
        order: Order,
    ) -> Option<Mat<f64>>;

    /// The derivatives of one output's value by the parameters, in units of the frame's scale: a
    /// row a point. A basis that is not linear has to implement it.
    fn sensitivities(&self, frame: &Frame, _: &[f64], points: &[DVec3], output: usize) -> Mat<f64> {
        let mut value = Outputs::default();
        value[output] = Taylor::picking(Part::Value);
        let frame = Frame { scale: 1.0, ..*frame };
        let rows = self.rows(&frame, points, &vec![value; points.len()], Order::Value);
        rows.expect("the basis is linear").transpose().to_owned()
    }

    /// Adds the first-order effects of some `changes` of the parameters on the values, in the same units.
    /// `effects` has a row a point, and a column for each change of one output after another.
    fn add_effects(
        &self,
        frame: &Frame,
        parameters: &[f64],
        points: &[DVec3],
        changes: MatRef<f64>,
        mut effects: MatMut<f64>,
    ) {
        let count = changes.ncols();
        for output in 0..effects.ncols() / count.max(1) {
            let effects = effects.as_mut().subcols_mut(output * count, count);
            let sensitivities = self.sensitivities(frame, parameters, points, output);
            matmul(effects, Accum::Add, sensitivities, changes, 1.0, Par::Seq);
        }
    }
}
