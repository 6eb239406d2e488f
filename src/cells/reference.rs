//! The error of a trained network, from a solution of the same problem on cells. That is refined only
//! until it is well the better of the two. If the true field is the reference r plus an unknown error
//! of deviation s, the network's mean squared error is |u - r|^2 + s^2.

use std::sync::Arc;

use super::Cells;
use crate::adapt::{Fit, Outlier, POLICY, Stop};
use crate::analysis::Prepared;
use crate::backend::device::Gpu;
use crate::collocation::Thinning;
use crate::error::Result;
use crate::progress::{Control, Monitor};
use crate::solver::Solver;
use crate::space::{Field, Solution};

pub struct Reference<'a> {
    cells: Cells<'a>,
    thinning: Thinning,
    known: Option<Known>,
}

struct Known {
    fit: Fit,
    stop: Stop,
    /// Its distance from the network for which it was solved.
    distance: f64,
}

impl<'a> Reference<'a> {
    pub fn new(prepared: &Prepared<'a>, gpu: &'a Gpu) -> Result<Self> {
        let prepared = prepared.for_reference();
        Ok(Self { cells: Cells::new(&prepared, gpu)?, thinning: prepared.thinning, known: None })
    }

    /// See [`Cells::screen`]. Its steps, and those of a check, are no part of the network's history.
    pub fn screen(&mut self, seconds: Option<f64>) -> Result<Vec<Outlier>> {
        self.cells.screen(&mut Monitor::new(seconds, Control::default()))
    }

    /// It has the values that the scan found for the unknown constants.
    pub fn guess(&self) -> &Solution {
        &self.cells.scanned
    }

    /// Gives a network's fit its uncertainty, unless there is no time to.
    pub fn check(&mut self, fit: &mut Fit) -> Result<()> {
        let will_do = |Known { fit: known, stop, distance: then }: &Known| {
            let now = self.cells.assessor.distance(&known.field, &fit.field);
            let is_better =
                known.assessment.deviation.is_some_and(|it| it < POLICY.reference_error[1] * now);
            is_better || !(*stop == Stop::Time || (*stop == Stop::Enough && now < then / 2.0))
        };
        if !self.known.as_ref().is_some_and(will_do) {
            self.cells.rival = Some(fit.field.clone());
            // It goes on until the run is overdue.
            let monitor = &mut Monitor::new(None, Control::default());
            let found = self.cells.fit_all(&self.thinning, monitor)?;
            let distance = self.cells.assessor.distance(&found.fit.field, &fit.field);
            let earlier = self
                .known
                .take()
                .filter(|it| it.fit.assessment.error() < found.fit.assessment.error());
            self.known = earlier.or(Some(Known { fit: found.fit, stop: found.stop, distance }));
        }
        if let Some(Known { fit: known, .. }) =
            self.known.as_ref().filter(|it| it.fit.assessment.deviation.is_some())
        {
            self.judge(fit, known);
        }
        Ok(())
    }

    fn judge(&self, Fit { field, assessment, .. }: &mut Fit, known: &Fit) {
        let Field { solution, .. } = &known.field;
        field.reference = Some(Arc::new(known.field.clone()));
        let distance = self.cells.assessor.distance(field, &known.field);
        assessment.deviation = known.assessment.deviation.map(|it| it.hypot(distance));
        assessment.true_size = known.assessment.deviation.map(|it| it.hypot(known.assessment.size));
        let in_spots =
            self.cells.assessor.fresh.blocks.iter().flat_map(|it| it.points.iter().zip(&it.shares));
        let in_spots = Vec::from_iter(in_spots.filter(|it| *it.1 < 1.0).map(|it| *it.0));
        let differences =
            field.values(0, &in_spots).into_iter().zip(known.field.values(0, &in_spots));
        assessment.spot_error = differences.map(|(a, b)| (a - b).norm()).fold(0.0, f64::max);
        let deviations = known.assessment.constant_deviations.iter().enumerate();
        assessment.constant_deviations = deviations
            .map(|(ix, it)| it.hypot(field.solution.constant(ix) - solution.constant(ix)))
            .collect();
        (assessment.solvability, assessment.determined) =
            (known.assessment.solvability, known.assessment.determined);
    }
}
