//! The choice between cells and trained networks.

use crate::adapt::{Assessor, Outlier};
use crate::analysis::{Prepared, Scales};
use crate::backend::device::Gpu;
use crate::cells::Cells;
use crate::error::Result;
use crate::progress::Monitor;
use crate::solver::Solver;
use crate::stages::Trainer;

pub enum Method<'a> {
    Cells(Box<Cells<'a>>),
    Networks(Box<Trainer<'a>>),
}

impl<'a> Method<'a> {
    /// It comes with the outliers that one cell finds.
    pub fn new(
        prepared: &Prepared<'a>,
        gpu: &'a Gpu,
        monitor: &mut Monitor,
    ) -> Result<(Self, Vec<Outlier>)> {
        Ok(if prepared.problem.network.is_trained {
            let mut trainer = Box::new(Trainer::new(prepared, gpu)?);
            let outliers = trainer.screen(prepared)?;
            (Self::Networks(trainer), outliers)
        } else {
            let mut cells = Box::new(Cells::new(prepared, gpu)?);
            let outliers = cells.screen(monitor)?;
            (Self::Cells(cells), outliers)
        })
    }

    pub fn solver(&mut self) -> &mut dyn Solver {
        match self {
            Self::Cells(cells) => &mut **cells,
            Self::Networks(trainer) => &mut **trainer,
        }
    }

    pub fn finish(self) -> (Assessor<'a>, Scales) {
        match self {
            Self::Cells(cells) => cells.finish(),
            Self::Networks(trainer) => (trainer.assessor, trainer.rows.scales),
        }
    }
}
