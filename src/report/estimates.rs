//! The values of a problem's unknown constants and fields.

use num_complex::Complex64 as C;
use serde::Serialize;

use super::norm::norm;
use super::trained::Trained;
use crate::problem::Problem;

/// Cells of the midpoint rule for a field's mean.
const CELLS: f64 = 1024.0;

/// What training found for an unknown. A field has its mean as its value, and the root mean square
/// of its uncertainty as its `sd`.
#[derive(Clone, Debug, Serialize)]
pub struct Estimate {
    pub value: f64,
    pub sd: Option<f64>,
    /// Of a complex unknown, for which the others are of the real part.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub im: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub im_sd: Option<f64>,
    pub is_field: bool,
}

impl Estimate {
    pub(super) fn summary(&self) -> String {
        let number = |value: f64, sd: Option<f64>| match sd {
            Some(sd) => format!("{value:.6e} \u{b1} {sd:.1e}"),
            None => format!("{value:.6e}"),
        };
        let mut text = number(self.value, self.sd);
        if let Some(im) = self.im {
            text += &format!(", imaginary part {}", number(im, self.im_sd));
        }
        if self.is_field {
            text += ", on average";
        }
        text
    }
}

/// The constants, then the fields, by name.
pub(super) fn of(problem: &Problem, trained: &Trained) -> Vec<(String, Estimate)> {
    let mut all = Vec::new();
    // A complex constant is two of the solution's.
    let mut ix = 0;
    for unknown in &problem.unknowns.constants {
        let value = |ix: usize| trained.fit.field.solution.constant(ix);
        let sd = |ix: usize| trained.fit.assessment.constant_deviations.get(ix).copied();
        let im = unknown.complex.then_some(ix + 1);
        let estimate = Estimate {
            value: value(ix),
            sd: sd(ix),
            im: im.map(value),
            im_sd: im.and_then(sd),
            is_field: false,
        };
        all.push((unknown.name.clone(), estimate));
        ix += 1 + usize::from(unknown.complex);
    }
    let centers = problem.domain.cell_centers(CELLS);
    let count = centers.len() as f64;
    for (unknown, field) in problem.unknowns.fields.iter().zip(1..) {
        let mean = trained.fit.field.values(field, &centers).iter().sum::<C>() / count;
        let estimate = Estimate {
            value: mean.re,
            sd: trained
                .fit
                .field
                .uncertainties(field, &centers)
                .map(|all| norm(&all) / count.sqrt()),
            im: unknown.complex.then_some(mean.im),
            im_sd: None,
            is_field: true,
        };
        all.push((unknown.name.clone(), estimate));
    }
    all
}
