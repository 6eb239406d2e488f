//! The normal equations of a linearised solution, formed on the host or on the device.

use faer::{Mat, MatRef};

use super::jacobian::Jacobian;
use super::normal::{Normal, Space, add_square};
use super::sessions::{Chunk, Sessions};
use super::task::Task;
use crate::backend::device::{Gram, Strip};
use crate::collocation::System;
use crate::deadline::Deadline;
use crate::error::Result;
use crate::placement::Place;
use crate::space::Solution;

pub enum Algebra<'a> {
    Host(Jacobian<'a>),
    /// On the host, in [`Space::Rows`].
    Rows(Jacobian<'a>),
    Device(Box<Gram<'a>>, &'a [Chunk]),
}

impl<'a> Algebra<'a> {
    /// It will project `width` columns at a time. Where the device cannot, the host stands in.
    pub(super) fn new(
        task: &Task<'a>,
        sessions: &'a Sessions,
        system: &System,
        solution: &Solution,
        width: usize,
    ) -> Result<Self> {
        let (rows, count) = (system.count_rows(), solution.count());
        // A software adapter is the host's own processor, at a fraction of its speed, and an
        // integrated GPU multiplies 64-bit integers slowly. And with
        // half as many rows as parameters, all of J J' takes less than factoring J'J.
        let usual = match !task.gpu.is_discrete() || 2 * rows < count {
            true => Place::Host,
            false => Place::Device,
        };
        if task.problem.training.algebra.unwrap_or(usual) == Place::Device {
            let strips: Vec<Strip> =
                sessions.chunks.iter().map(|chunk| strip(chunk, system, solution)).collect();
            if let Some(gram) = Gram::new(task.gpu, &sessions.all, &strips, count, width)? {
                give(&gram, &sessions.chunks, system, false);
                return Ok(Algebra::Device(Box::new(gram), &sessions.chunks));
            }
        }
        // With several sides, most of J is zeros, which only J'J skips.
        let has_few_rows = rows * solution.sides.min(2) < count;
        let jacobian = Jacobian::new(sessions, solution);
        Ok(if has_few_rows { Algebra::Rows(jacobian) } else { Algebra::Host(jacobian) })
    }

    pub fn place(&self) -> Place {
        match self {
            Algebra::Host(_) | Algebra::Rows(_) => Place::Host,
            Algebra::Device(..) => Place::Device,
        }
    }

    /// Linearises at the sessions' weights.
    pub fn linearise(&mut self, system: &System, deadline: &Deadline) -> Result<Normal> {
        Ok(match self {
            Algebra::Host(jacobian) => {
                Normal::new(jacobian.square(system)?, Space::Parameters, deadline)
            }
            Algebra::Rows(jacobian) => {
                let slopes = jacobian.whole(system)?;
                let mut square = Mat::zeros(slopes.ncols(), slopes.ncols());
                add_square(&mut square, &vec![(0, slopes.transpose())]);
                Normal::new(square, Space::Rows(slopes), deadline)
            }
            Algebra::Device(gram, chunks) => {
                give(gram, chunks, system, true);
                Normal::new(gram.square()?, Space::Parameters, deadline)
            }
        })
    }

    /// The projections of some columns of residuals, for the last linearisation. The sessions and
    /// the system must be as they were then.
    pub fn project(&self, system: &System, residuals: MatRef<f64>) -> Result<Mat<f64>> {
        match self {
            Algebra::Host(jacobian) => jacobian.project(system, residuals),
            Algebra::Rows(_) => Ok(residuals.to_owned()),
            Algebra::Device(gram, _) => gram.project(residuals),
        }
    }
}

fn strip(chunk: &Chunk, system: &System, solution: &Solution) -> Strip {
    let entries = system.blocks[chunk.block].entries.iter().zip(&chunk.batches);
    let dense = chunk.dense_parts(system).into_iter();
    Strip {
        rows: chunk.rows.len(),
        batches: entries
            .map(|(entry, &batch)| [entry.patch, batch, solution.start(entry.patch)])
            .collect(),
        given: dense.map(|(start, slopes)| start..start + slopes.nrows()).collect(),
    }
}

/// Sends the derivatives by amplitudes and constants: those that vary, or the others.
fn give(gram: &Gram, chunks: &[Chunk], system: &System, varying: bool) {
    for (ix, chunk) in chunks.iter().enumerate() {
        if system.blocks[chunk.block].block.statement.varies() == varying {
            gram.give(ix, chunk.dense_parts(system).into_iter().map(|(_, slopes)| slopes));
        }
    }
}
