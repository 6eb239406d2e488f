//! The Jacobian on the host. It comes from the device a chunk at a time, and all sums are f64.

use faer::{Col, Mat, MatRef};
use rayon::prelude::*;

use super::sessions::{Chunk, Sessions};
use crate::backend::host::{Band, add_gradient, add_gram};
use crate::collocation::System;
use crate::error::Result;
use crate::space::Space;

/// This much of it is kept between calls, and the rest is computed again.
const KEPT_BYTES: usize = 448 << 20;
/// The rows that one thread sums at a time. Sums must not depend on the count of threads.
const ROWS_A_TASK: usize = 256;

/// The networks' derivatives for one chunk, a column a row, each matrix with the number of its
/// first parameter.
type Fetched<T = f32> = Vec<(usize, Mat<T>)>;

pub struct Jacobian<'a> {
    sessions: &'a Sessions<'a>,
    /// The number of each network's first parameter, and the count of all.
    starts: Vec<usize>,
    count: usize,
    /// For the first chunks.
    kept: Vec<Fetched>,
    /// The chunk under way.
    wide: Fetched<f64>,
}

impl<'a> Jacobian<'a> {
    pub(super) fn new(sessions: &'a Sessions, space: &Space) -> Self {
        let starts = (0..space.patches().len()).map(|patch| space.range(patch).start).collect();
        Self { sessions, starts, count: space.count(), kept: Vec::new(), wide: Vec::new() }
    }

    /// The lower half of J'J at the sessions' weights.
    pub fn gram(&mut self, system: &System) -> Result<Mat<f64>> {
        let mut kept = std::mem::take(&mut self.kept);
        kept.resize_with(self.chunks_to_keep(system), Fetched::new);
        let (mut gram, mut spare) = (Mat::zeros(self.count, self.count), Fetched::new());
        for (ix, chunk) in self.sessions.chunks.iter().enumerate() {
            let fetched = kept.get_mut(ix).unwrap_or(&mut spare);
            self.fetch(system, chunk, fetched)?;
            widen(fetched, &mut self.wide);
            add_gram(&mut gram, &bands(system, chunk, &self.wide));
        }
        self.kept = kept;
        Ok(gram)
    }

    /// J'R, at the weights of the last [`Jacobian::gram`].
    pub fn gradient(&self, system: &System, residuals: MatRef<f64>) -> Result<Mat<f64>> {
        let mut sum = Mat::zeros(self.count, residuals.ncols());
        let (mut spare, mut wide) = (Fetched::new(), Fetched::new());
        for (ix, chunk) in self.sessions.chunks.iter().enumerate() {
            if ix >= self.kept.len() {
                self.fetch(system, chunk, &mut spare)?;
            }
            let fetched = self.kept.get(ix).unwrap_or(&spare);
            let residuals = residuals.subrows(chunk.first_row(system), chunk.rows.len());
            // One column is not worth a copy in f64.
            if residuals.ncols() == 1 {
                for (start, entries) in fetched {
                    let mut own = sum.col_mut(0).subrows_mut(*start, entries.nrows());
                    own += times(entries, residuals);
                }
                add_gradient(&mut sum, &chunk.bands(system), residuals);
            } else {
                widen(fetched, &mut wide);
                add_gradient(&mut sum, &bands(system, chunk, &wide), residuals);
            }
        }
        Ok(sum)
    }

    /// All of J' at the sessions' weights.
    pub fn whole(&mut self, system: &System) -> Result<Mat<f64>> {
        let (mut whole, mut fetched) =
            (Mat::zeros(self.count, system.count_rows()), Fetched::new());
        for chunk in &self.sessions.chunks {
            self.fetch(system, chunk, &mut fetched)?;
            widen(&fetched, &mut self.wide);
            let first = chunk.first_row(system);
            for Band { first: start, entries: part } in bands(system, chunk, &self.wide) {
                whole.submatrix_mut(start, first, part.nrows(), part.ncols()).copy_from(part);
            }
        }
        Ok(whole)
    }

    fn chunks_to_keep(&self, system: &System) -> usize {
        let size = |chunk: &Chunk| {
            let entries = system.blocks[chunk.block].entries.iter();
            4 * chunk.rows.len()
                * entries.map(|entry| self.sessions.all[entry.patch].places().len()).sum::<usize>()
        };
        // A part saves less than the whole, so it gets less memory.
        let is_whole = self.sessions.chunks.iter().map(size).sum::<usize>() <= KEPT_BYTES;
        let (most, mut bytes) = (if is_whole { KEPT_BYTES } else { KEPT_BYTES / 2 }, 0);
        let fitting = self.sessions.chunks.iter().take_while(|chunk| {
            bytes += size(chunk);
            bytes <= most
        });
        fitting.count()
    }

    /// Reads a chunk's Jacobian from the device, into matrices that are used again if they fit.
    fn fetch(&self, system: &System, chunk: &Chunk, fetched: &mut Fetched) -> Result<()> {
        let (entries, rows) = (&system.blocks[chunk.block].entries, chunk.rows.len());
        let mut patches: Vec<usize> = entries.iter().map(|entry| entry.patch).collect();
        patches.dedup();
        fetched.resize_with(patches.len(), || (0, Mat::new()));
        for (slot, patch) in fetched.iter_mut().zip(patches) {
            let (session, places) = (&self.sessions.all[patch], self.sessions.all[patch].places());
            slot.0 = self.starts[patch];
            slot.1.resize_with(places.len(), rows, |_, _| 0.0);
            let batches =
                entries.iter().zip(&chunk.batches).filter(|(entry, _)| entry.patch == patch);
            for (pass, (_, &batch)) in batches.enumerate() {
                session.jacobian(batch, |values| {
                    let columns =
                        slot.1.par_col_iter_mut().zip(values.par_chunks(values.len() / rows));
                    columns.for_each(|(column, values)| {
                        let each = column.iter_mut().zip(places.iter().map(|&place| values[place]));
                        match pass {
                            0 => each.for_each(|(entry, value)| *entry = value),
                            _ => each.for_each(|(entry, value)| *entry += value),
                        }
                    });
                })?;
            }
        }
        Ok(())
    }
}

fn bands<'a>(system: &'a System, chunk: &Chunk, fetched: &'a Fetched<f64>) -> Vec<Band<'a>> {
    let networks =
        fetched.iter().map(|(first, entries)| Band { first: *first, entries: entries.as_ref() });
    networks.chain(chunk.bands(system)).collect()
}

/// The product with one column, summed in f64.
fn times(entries: &Mat<f32>, residuals: MatRef<f64>) -> Col<f64> {
    let share = |first: usize| {
        let mut sum = vec![0.0; entries.nrows()];
        for row in first..entries.ncols().min(first + ROWS_A_TASK) {
            let residual = residuals[(row, 0)];
            sum.iter_mut()
                .zip(entries.col_as_slice(row))
                .for_each(|(sum, &derivative)| *sum += residual * f64::from(derivative));
        }
        sum
    };
    let shares: Vec<Vec<f64>> =
        (0..entries.ncols()).into_par_iter().step_by(ROWS_A_TASK).map(share).collect();
    Col::from_fn(entries.nrows(), |ix| shares.iter().map(|share| share[ix]).sum())
}

/// Copies to f64, into matrices that are used again if they fit.
fn widen(fetched: &Fetched, wide: &mut Fetched<f64>) {
    wide.resize_with(fetched.len(), || (0, Mat::new()));
    for (slot, (start, entries)) in wide.iter_mut().zip(fetched) {
        slot.0 = *start;
        slot.1.resize_with(entries.nrows(), entries.ncols(), |_, _| 0.0);
        slot.1.par_col_iter_mut().enumerate().for_each(|(row, column)| {
            let column =
                column.try_as_col_major_mut().expect("a column is contiguous").as_slice_mut();
            column
                .iter_mut()
                .zip(entries.col_as_slice(row))
                .for_each(|(entry, &derivative)| *entry = derivative.into());
        });
    }
}
