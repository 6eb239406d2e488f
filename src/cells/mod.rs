//! The default method: a frozen sine layer on each cell of an adaptive tree, and one direct
//! least-squares solve a round. `docs/method.md` derives it.

mod assess;
mod balance;
mod cell;
mod check;
mod columns;
mod continuation;
mod discretisation;
mod edges;
mod elements;
mod evaluate;
mod first_tree;
mod layers;
mod local;
mod many;
mod marking;
mod newton;
mod one;
mod partition;
mod rates;
mod reference;
mod review;
mod rounds;
mod rows;
mod scan;
mod setting;
mod sifting;
mod spectrum;
mod surprise;

use std::sync::Arc;

use continuation::Continuation;
pub use reference::Reference;
use rounds::Rounds;
use setting::Setting;

use crate::adapt::{Assessor, Fit, Neighbours, Outlier, POLICY, Stop};
use crate::analysis::{Prepared, Scales};
use crate::backend::device::Gpu;
use crate::collocation::Block;
use crate::error::Result;
use crate::progress::Monitor;
use crate::solver::Solver;
use crate::space::{Field, Solution};

pub struct Cells<'a> {
    setting: Setting<'a>,
    assessor: Assessor<'a>,
    /// Another solution, if its error is all that is wanted.
    rival: Option<Field>,
    /// Whether one cell has been tried for the present data, and its fit.
    is_screened: bool,
    lone: Option<Fit>,
    /// The guess with the constants that the scan found.
    scanned: Solution,
}

impl<'a> Cells<'a> {
    pub fn new(prepared: &Prepared<'a>, gpu: &'a Gpu) -> Result<Self> {
        let setting = Setting::new(prepared, gpu)?;
        let neighbours = Neighbours::new(&setting.collocation, &setting.scales);
        let assessor = Assessor::new(prepared, gpu, neighbours)?;
        Ok(Self {
            scanned: setting.guess.clone(),
            setting,
            assessor,
            rival: None,
            is_screened: false,
            lone: None,
        })
    }

    /// Fits one cell to a field that data hold, and returns the outliers among them.
    pub fn screen(&mut self, monitor: &mut Monitor) -> Result<Vec<Outlier>> {
        let Self { setting, assessor, .. } = self;
        if std::mem::replace(&mut self.is_screened, true) {
            return Ok(Vec::new());
        }
        setting.start()?;
        if !setting.problem.is_continuation() {
            return Ok(Vec::new());
        }
        let root = &rounds::root(setting);
        let deviations = scan::constants(setting, assessor, root, monitor)?;
        self.scanned = setting.guess.clone();
        let (lone, outliers) = Continuation { setting, assessor, root, deviations, plainest: None }
            .run(monitor)?
            .unzip();
        self.lone = lone;
        Ok(outliers.unwrap_or_default())
    }

    pub fn finish(self) -> (Assessor<'a>, Scales) {
        (self.assessor, self.setting.scales)
    }
}

impl Solver for Cells<'_> {
    fn solve(&mut self, monitor: &mut Monitor) -> Result<(Fit, Stop)> {
        self.screen(monitor)?;
        let Self { setting, assessor, rival, lone, .. } = self;
        let (rival, lone, tolerance) =
            (rival.as_ref(), lone.clone(), setting.problem.training.tolerance);
        if let Some(fit) = &lone {
            let is_better = |rival: &Field| {
                let most = POLICY.reference_error[0] * assessor.distance(rival, &fit.field);
                fit.assessment.deviation.is_some_and(|deviation| deviation < most)
            };
            let stop = POLICY
                .after_one_cell(&fit.assessment, tolerance)
                .or(rival.is_some_and(is_better).then_some(Stop::Enough))
                .or_else(|| setting.has_few_data().then_some(Stop::Unstable))
                .or(monitor.out_of_time().then_some(Stop::Time));
            if let Some(stop) = stop {
                return Ok((fit.clone(), stop));
            }
        }
        // A nonlinear problem may have several solutions, and the rival's is the one to check.
        let start = lone.as_ref().map(|fit| &fit.field).or(rival);
        let start = start.map_or(&setting.guess, |field| &field.solution).clone();
        let root = rounds::root(setting);
        let (many, stop) =
            Rounds { setting, assessor, rival, noise: 0.0 }.run(root, start, monitor)?;
        // Where the rounds gave no better fit, only what cut them short holds for the one that is kept.
        let ended = if matches!(stop, Stop::Time | Stop::Memory) { stop } else { Stop::Stalled };
        Ok(match (lone, many) {
            (Some(lone), Some(fit)) if POLICY.prefers(&lone.assessment, &fit.assessment) => {
                (lone, ended)
            }
            (_, Some(fit)) => (fit, stop),
            (Some(lone), None) => (lone, ended),
            (None, None) => {
                (assessor.unsolved(&setting.guess, &setting.collocation, &setting.scales), ended)
            }
        })
    }

    fn set_data(&mut self, data: Vec<Arc<Block>>) {
        self.setting.set_data(self.setting.collocation.with_data(data));
        self.is_screened = false;
    }
}
