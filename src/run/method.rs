//! The choice between cells and trained networks.

use crate::adapt::{Assessor, Fit, Neighbours, Stop};
use crate::analysis::{Prepared, Scales};
use crate::backend::device::Gpu;
use crate::cells::{self, Setting};
use crate::collocation::{Collocation, Role};
use crate::error::Result;
use crate::problem::Scaling;
use crate::progress::Monitor;
use crate::stages::Trainer;

pub enum Method<'a> {
    Cells(Box<Setting<'a>>, Box<Assessor<'a>>),
    Networks(Box<Trainer<'a>>),
}

impl<'a> Method<'a> {
    pub fn new(prepared: &'a Prepared<'a>, gpu: &'a Gpu, monitor: &mut Monitor) -> Result<Self> {
        let problem = prepared.problem;
        if !problem.network.is_trained {
            let setting = Setting::new(prepared, gpu)?;
            let neighbours = Neighbours::new(&setting.collocation, &setting.scales);
            let assessor = Assessor::new(prepared, gpu, neighbours)?;
            return Ok(Self::Cells(setting.into(), assessor.into()));
        }
        let (mut trainer, training) = (Trainer::new(prepared, gpu)?, &problem.training);
        // One cell finds the constants that descent alone would miss.
        let may_scan = training.stages.is_none()
            && training.scaling == Scaling::All
            && problem.unknowns.fields.is_empty();
        if may_scan && !problem.unknowns.constants.is_empty() {
            let mut setting = Setting::new(prepared, gpu)?;
            cells::scan(&mut setting, &trainer.assessor, monitor)?;
            trainer.adopt_constants(&setting.guess);
        }
        Ok(Self::Networks(trainer.into()))
    }

    pub fn run(&mut self, monitor: &mut Monitor) -> Result<(Fit, Stop)> {
        match self {
            Self::Cells(setting, assessor) => cells::solve(setting, assessor, monitor),
            Self::Networks(trainer) => trainer.run(monitor),
        }
    }

    /// Takes the data among these points in the place of its own.
    pub fn set_data(&mut self, points: Collocation) {
        let data = points.with_role(Role::Data).cloned();
        match self {
            Self::Cells(setting, _) => setting.set_data(setting.collocation.with_data(data)),
            Self::Networks(trainer) => {
                trainer.rows.collocation = trainer.rows.collocation.with_data(data)
            }
        }
    }

    pub fn finish(self) -> (Assessor<'a>, Scales) {
        match self {
            Self::Cells(setting, assessor) => (*assessor, setting.scales),
            Self::Networks(trainer) => (trainer.assessor, trainer.rows.scales),
        }
    }
}
