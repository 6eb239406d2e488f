//! A guess at the offset and the size of u, from what the rows lack when u is initial.

use faer::Col;

use crate::collocation::{Collocation, Role, RowScaling, System};
use crate::problem::Problem;
use crate::space::{Order, Solution};

/// What is known of a problem before the size of u.
pub(super) struct Clues<'a> {
    pub problem: &'a Problem,
    pub collocation: &'a Collocation,
    pub row_scaling: RowScaling,
    /// For each side, a factor on the equation's rows: a source that varies fast moves u little.
    pub dampings: Vec<f64>,
}

/// A row that shows the size of u.
struct Demand {
    /// Its factor of a constant that is added to u.
    factor: f64,
    lack: f64,
}

impl Clues<'_> {
    /// The constant that fits the rows best, and the size of what it leaves.
    pub fn offset_and_unit(&self, initial: &Solution) -> (f64, f64) {
        let problem = self.problem;
        let (offset, unit) = if problem.is_nonlinear() && problem.unknowns.fields.is_empty() {
            self.fit_nonlinear(initial)
        } else {
            self.fit_linear(initial)
        };
        // A known singular field may leave the networks nothing but rounding to fit.
        let unit = unit.max(1e-9 * offset.abs()).max(1e-3 * self.largest_known(initial));
        (offset, if unit > 0.0 { unit } else { 1.0 })
    }

    /// Whether rows that change in training are left out. A guess at an unknown may be far off,
    /// and the data are not.
    fn goes_by_data(&self) -> bool {
        !self.problem.data.is_empty() && self.problem.operator_varies()
    }

    fn fit_linear(&self, initial: &Solution) -> (f64, f64) {
        let demands = self.demands(initial, |varies| !(varies && self.goes_by_data()));
        let best = best_offset(&demands);
        let (whole, left) = (rest(&demands, 0.0), rest(&demands, best));
        // An offset that explains little would only turn into a source.
        let explains = left < 0.5 * whole;
        // Data that are all alike do not show that the field is, away from them.
        let hides = !self.problem.data.is_empty() && left < 1e-9 * best.abs();
        if explains && !hides { (best, left) } else { (0.0, whole) }
    }

    /// The equation may have no value, or another meaning, far from the field's values. So the
    /// other rows alone give the offset.
    fn fit_nonlinear(&self, initial: &Solution) -> (f64, f64) {
        let offset = best_offset(&self.demands(initial, |varies| !varies));
        let mut shifted = initial.clone();
        (0..initial.space.sides).for_each(|side| shifted.frame_mut(side).offset = offset);
        let held = rest(&self.demands(&shifted, |varies| !varies), 0.0);
        let driven = rest(&self.demands(&shifted, |varies| varies && !self.goes_by_data()), 0.0);
        (offset, held.hypot(driven))
    }

    /// Those of the statements about u that `keep` accepts, by whether they change in training.
    fn demands(&self, solution: &Solution, keep: impl Fn(bool) -> bool) -> Vec<Demand> {
        let collocation = self
            .collocation
            .only(|block| block.functions()[0].field == 0 && keep(block.statement.varies()));
        let system = System::new(&collocation, solution, Some(&self.row_scaling));
        let (residuals, mut demands) = (system.residuals(solution), Vec::new());
        for rows in &system.blocks {
            let is_equation = rows.block.role == Role::Equation;
            let damping = if is_equation { self.dampings[rows.block.sides[0]] } else { 1.0 };
            for (ix, residual) in residuals[rows.rows.clone()].iter().enumerate() {
                let of_u = rows.entries.iter().filter(|entry| entry.patch < solution.space.sides);
                let factor: f64 = of_u.map(|entry| entry.rows[ix].factors[0].value).sum();
                demands.push(Demand { factor: damping * factor, lack: -damping * residual });
            }
        }
        demands.retain(|demand| demand.factor.is_finite() && demand.lack.is_finite());
        demands
    }

    /// The largest size of the known singular fields, at a few points of each side.
    fn largest_known(&self, initial: &Solution) -> f64 {
        let sizes = self.collocation.with_role(Role::Equation).flat_map(|block| {
            let patch = &initial.space.patches()[block.sides[0]];
            let size = |&point| patch.fixed_part(point, Order::Value)[0].value.abs();
            block.points.iter().take(16).map(size)
        });
        sizes.fold(0.0, f64::max)
    }
}

/// The constant that meets the demands best, or 0 if none of them feels one.
fn best_offset(demands: &[Demand]) -> f64 {
    let offset = demands.iter().map(|demand| demand.factor * demand.lack).sum::<f64>()
        / demands.iter().map(|demand| demand.factor * demand.factor).sum::<f64>();
    if offset.is_finite() { offset } else { 0.0 }
}

/// The size of what they still lack with this offset.
fn rest(demands: &[Demand], offset: f64) -> f64 {
    Col::from_fn(demands.len(), |ix| demands[ix].lack - demands[ix].factor * offset).norm_l2()
}
