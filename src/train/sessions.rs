//! A system's rows on the device: a session for each network.

use std::ops::Range;

use super::normal::Parts;
use super::task::Task;
use crate::backend::device::{Purpose, Session, Strip};
use crate::collocation::System;
use crate::error::Result;
use crate::placement::Schedule;
use crate::space::{Row, Solution};

/// Rows of one block that are one batch of each network that they hold.
pub(super) struct Chunk {
    pub block: usize,
    /// Within the block.
    pub rows: Range<usize>,
    /// For each of the block's entries, the number of the batch in that network's session.
    pub batches: Vec<usize>,
}

impl Chunk {
    /// Among all rows.
    pub fn first_row(&self, system: &System) -> usize {
        system.blocks[self.block].rows.start + self.rows.start
    }

    /// The derivatives by amplitudes and constants.
    pub fn dense_parts<'a>(&self, system: &'a System) -> Parts<'a> {
        let dense = system.blocks[self.block].dense.iter();
        dense.map(|(start, all)| (*start, all.subcols(self.rows.start, self.rows.len()))).collect()
    }
}

pub(super) struct Sessions<'a> {
    pub all: Vec<Session<'a>>,
    pub chunks: Vec<Chunk>,
}

impl<'a> Sessions<'a> {
    pub fn new(
        task: &Task<'a>,
        system: &System,
        solution: &Solution,
        purpose: Purpose,
    ) -> Result<Self> {
        let (gpu, schedule) = (task.gpu, task.kernels);
        let architecture = |patch: usize| solution.patches[patch].network.architecture;
        let (mut chunks, mut counts) = (Vec::new(), vec![0; solution.patches.len()]);
        for (block, rows) in system.blocks.iter().enumerate() {
            let mut longest = usize::MAX;
            // Only a Jacobian's batches have to line up from one network to the next.
            if purpose == Purpose::Jacobian {
                let mut columns: usize = rows.dense.iter().map(|(_, slopes)| slopes.nrows()).sum();
                for entries in rows.entries.chunk_by(|a, b| a.patch == b.patch) {
                    let (own, order) = (architecture(entries[0].patch), rows.block.order());
                    columns += own.parameters();
                    longest =
                        longest.min(Session::longest_run(gpu, own, order, purpose, schedule)?);
                }
                longest = longest.min(Strip::most_rows(columns));
            }
            let count = rows.rows.len();
            let size = count.div_ceil(count.div_ceil(longest));
            for start in (0..count).step_by(size) {
                let batches = rows.entries.iter().map(|entry| {
                    counts[entry.patch] += 1;
                    counts[entry.patch] - 1
                });
                chunks.push(Chunk {
                    block,
                    rows: start..count.min(start + size),
                    batches: batches.collect(),
                });
            }
        }
        let session = |patch: usize| {
            Session::new(
                gpu,
                architecture(patch),
                &runs(&chunks, system, patch).collect::<Vec<_>>(),
                purpose,
                schedule,
            )
        };
        let sessions =
            Self { all: (0..solution.patches.len()).map(session).collect::<Result<_>>()?, chunks };
        sessions.set_weights(solution);
        Ok(sessions)
    }

    pub fn schedule(&self) -> Schedule {
        self.all[0].schedule()
    }

    pub fn set_weights(&self, solution: &Solution) {
        self.all
            .iter()
            .zip(&solution.patches)
            .for_each(|(session, patch)| session.set_weights(&patch.network.weights));
    }

    /// Takes over the rows of the system that it was made for, after they have changed.
    pub fn set_rows(&self, system: &System) {
        for (patch, session) in self.all.iter().enumerate() {
            session.set_rows(runs(&self.chunks, system, patch).flatten().copied());
        }
    }
}

/// One network's rows, batch by batch.
fn runs<'a>(
    chunks: &'a [Chunk],
    system: &'a System,
    patch: usize,
) -> impl Iterator<Item = &'a [Row]> {
    chunks.iter().flat_map(move |chunk| {
        let own =
            system.blocks[chunk.block].entries.iter().filter(move |entry| entry.patch == patch);
        own.map(|entry| &entry.rows[chunk.rows.clone()])
    })
}
