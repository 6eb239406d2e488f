//! A system's rows on the device: a session for each network.

use std::ops::Range;

use crate::backend::device::{Gpu, Purpose, Rows, Session, Strip};
use crate::backend::host::Band;
use crate::collocation::System;
use crate::error::Result;
use crate::placement::{Place, Schedule};
use crate::space::{Row, Solution, Space};

/// The device, and how it is to be used where that is not left to it.
#[derive(Clone, Copy)]
pub struct Backend<'a> {
    pub gpu: &'a Gpu,
    pub kernels: Option<Schedule>,
    pub algebra: Option<Place>,
}

/// Rows of one block that are one batch of each network that they hold.
pub struct Chunk {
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

    pub fn strip(&self, system: &System, space: &Space) -> Strip {
        let entries = system.blocks[self.block].entries.iter().zip(&self.batches);
        Strip {
            rows: self.rows.len(),
            batches: entries
                .map(|(entry, &batch)| [entry.patch, batch, space.range(entry.patch).start])
                .collect(),
            given: self
                .bands(system)
                .iter()
                .map(|band| band.first..band.first + band.entries.nrows())
                .collect(),
        }
    }

    /// The derivatives by amplitudes and constants.
    pub fn bands<'a>(&self, system: &'a System) -> Vec<Band<'a>> {
        system.blocks[self.block].bands(self.rows.clone())
    }
}

pub struct Sessions<'a> {
    pub gpu: &'a Gpu,
    pub all: Vec<Session<'a>>,
    pub chunks: Vec<Chunk>,
}

impl<'a> Sessions<'a> {
    pub fn new(
        Backend { gpu, kernels: schedule, .. }: Backend<'a>,
        system: &System,
        solution: &Solution,
        purpose: Purpose,
    ) -> Result<Self> {
        let patches = solution.space.patches();
        let architecture = |patch: usize| patches[patch].architecture();
        let (mut chunks, mut counts) = (Vec::new(), vec![0; patches.len()]);
        for (block, rows) in system.blocks.iter().enumerate() {
            let mut longest = usize::MAX;
            // Only a Jacobian's batches have to line up from one network to the next.
            if purpose == Purpose::Jacobian {
                let mut columns: usize =
                    rows.dense.iter().map(|(_, jacobian)| jacobian.nrows()).sum();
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
            Self { gpu, all: (0..patches.len()).map(session).collect::<Result<_>>()?, chunks };
        sessions.set_weights(solution);
        Ok(sessions)
    }

    pub fn schedule(&self) -> Schedule {
        self.all[0].schedule()
    }

    pub fn set_weights(&self, solution: &Solution) {
        self.all
            .iter()
            .enumerate()
            .for_each(|(patch, it)| it.set_weights(solution.network(patch).weights));
    }

    pub fn rows<'b>(&'a self, system: &'b System, space: &Space) -> Rows<'a, 'b> {
        let network = |patch: usize| {
            (space.range(patch).start, runs(&self.chunks, system, patch).flatten().collect())
        };
        Rows {
            sessions: &self.all,
            networks: (0..self.all.len()).map(network).collect(),
            strips: self
                .chunks
                .iter()
                .map(|it| (it.strip(system, space), it.bands(system)))
                .collect(),
            parameters: space.count(),
        }
    }

    /// Takes over the rows of the system that it was made for, after they have changed.
    pub fn set_rows(&self, system: &System) {
        for (patch, session) in self.all.iter().enumerate() {
            session.set_rows(runs(&self.chunks, system, patch).flatten().copied());
        }
    }
}

/// One network's rows, batch by batch.
fn runs<'a>(chunks: &[Chunk], system: &'a System, patch: usize) -> impl Iterator<Item = &'a [Row]> {
    chunks.iter().flat_map(move |chunk| {
        let own =
            system.blocks[chunk.block].entries.iter().filter(move |entry| entry.patch == patch);
        own.map(|entry| &entry.rows[chunk.rows.clone()])
    })
}
