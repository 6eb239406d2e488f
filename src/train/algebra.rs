//! The normal equations of a linearised solution, formed on the host or on the device.

use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Col, Mat, MatRef};
use rayon::prelude::*;

use super::normal::{Normal, Parts, add_projection, add_square, mirror};
use super::sessions::{Chunk, Sessions};
use crate::error::Result;
use crate::gpu::{Gram, Place};
use crate::network::Solution;
use crate::rows::System;

/// The host keeps this much of the Jacobian between calls, and computes the rest again.
const KEPT_BYTES: usize = 448 << 20;
/// The rows that one thread projects at a time. Sums must not depend on the count of threads.
const PROJECTED: usize = 256;

/// Summed in f32, J'J serves only dampings above this share of its trace.
const ONE_PASS_DAMPING: f64 = 1e-7;
/// The shift, as a share of the trace, that makes the first pass safe to factor.
const BASIS_SHIFT: f64 = 1e-8;

/// The networks' derivatives for one chunk: each network's number, and a column a row.
type Fetched<T = f32> = Vec<(usize, Mat<T>)>;

pub enum Algebra<'a> {
    Host(Host<'a>),
    Device(Box<Gram<'a>>),
}

/// J comes from the device, and all else is f64.
pub struct Host<'a> {
    sessions: &'a Sessions<'a>,
    /// The number of each network's first parameter, and the count of all.
    starts: Vec<usize>,
    count: usize,
    /// For the first chunks.
    kept: Vec<Fetched>,
    /// The chunk under way.
    wide: Fetched<f64>,
}

impl<'a> Algebra<'a> {
    /// The device takes the weights of one network, if their matrix fits its buffers. Otherwise
    /// the host stands in.
    pub(super) fn new(
        sessions: &'a Sessions,
        system: &System,
        solution: &Solution,
        place: Place,
    ) -> Result<Self> {
        let on_device = place == Place::Device && system.is_one_network(solution);
        Ok(match on_device.then(|| Gram::new(&sessions.all[0])).transpose()?.flatten() {
            Some(gram) => Algebra::Device(Box::new(gram)),
            None => Algebra::Host(Host {
                sessions,
                starts: (0..solution.patches.len()).map(|patch| solution.start(patch)).collect(),
                count: solution.count(),
                kept: Vec::new(),
                wide: Vec::new(),
            }),
        })
    }

    pub fn place(&self) -> Place {
        match self {
            Algebra::Host(_) => Place::Host,
            Algebra::Device(_) => Place::Device,
        }
    }

    /// Linearises at the sessions' weights, precisely enough for this much damping.
    pub fn linearise(&mut self, system: &System, damping: f64) -> Result<Normal> {
        let square = match self {
            Algebra::Host(host) => host.square(system)?,
            Algebra::Device(gram) => gram.square(None)?,
        };
        let normal = Normal { trace: square.diagonal().column_vector().sum(), square, basis: None };
        // The f32 sums lose J's small directions. A second pass finds them again, in a basis
        // that the first makes nearly orthonormal.
        if let Algebra::Device(gram) = self
            && damping < ONE_PASS_DAMPING * normal.trace
            && let Some(basis) = whitening(&normal)
        {
            let square = gram.square(Some(basis.as_ref()))?;
            let metric = basis.transpose() * &basis;
            return Ok(Normal { square, basis: Some((basis, metric)), ..normal });
        }
        Ok(normal)
    }

    /// Q'R for the last linearisation. The sessions and the system must be as they were then.
    pub fn project(&self, system: &System, residuals: MatRef<f64>) -> Result<Mat<f64>> {
        let host = match self {
            Algebra::Device(gram) => return gram.project(residuals),
            Algebra::Host(host) => host,
        };
        let (mut sum, mut spare, mut wide) =
            (Mat::zeros(host.count, residuals.ncols()), Fetched::new(), Fetched::new());
        for (ix, chunk) in host.sessions.chunks.iter().enumerate() {
            if ix >= host.kept.len() {
                fetch(host.sessions, system, chunk, &mut spare)?;
            }
            let first = system.blocks[chunk.block].rows.start + chunk.rows.start;
            let (fetched, residuals) =
                (host.kept.get(ix).unwrap_or(&spare), residuals.subrows(first, chunk.rows.len()));
            // One column is not worth a copy in f64.
            if residuals.ncols() == 1 {
                for (patch, slopes) in fetched {
                    let mut own = sum.col_mut(0).subrows_mut(host.starts[*patch], slopes.nrows());
                    own += times(slopes, residuals);
                }
            } else {
                widen(fetched, &mut wide);
            }
            add_projection(&mut sum, &parts(&host.starts, system, chunk, &wide), residuals);
        }
        Ok(sum)
    }
}

/// The product with one column, summed in f64.
fn times(slopes: &Mat<f32>, residuals: MatRef<f64>) -> Col<f64> {
    let share = |first: usize| {
        let mut sum = vec![0.0; slopes.nrows()];
        for row in first..slopes.ncols().min(first + PROJECTED) {
            let residual = residuals[(row, 0)];
            sum.iter_mut()
                .zip(slopes.col_as_slice(row))
                .for_each(|(sum, &slope)| *sum += residual * f64::from(slope));
        }
        sum
    };
    let shares: Vec<Vec<f64>> =
        (0..slopes.ncols()).into_par_iter().step_by(PROJECTED).map(share).collect();
    Col::from_fn(slopes.nrows(), |ix| shares.iter().map(|share| share[ix]).sum())
}

/// Copies to f64, into matrices that are used again if they fit.
fn widen(fetched: &Fetched, wide: &mut Fetched<f64>) {
    wide.resize_with(fetched.len(), || (0, Mat::new()));
    for (slot, (patch, slopes)) in wide.iter_mut().zip(fetched) {
        slot.0 = *patch;
        slot.1.resize_with(slopes.nrows(), slopes.ncols(), |_, _| 0.0);
        slot.1.par_col_iter_mut().enumerate().for_each(|(row, column)| {
            let column =
                column.try_as_col_major_mut().expect("a column is contiguous").as_slice_mut();
            column
                .iter_mut()
                .zip(slopes.col_as_slice(row))
                .for_each(|(entry, &slope)| *entry = slope.into());
        });
    }
}

impl Host<'_> {
    fn square(&mut self, system: &System) -> Result<Mat<f64>> {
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
        self.kept.resize_with(fitting.count(), Fetched::new);
        let (mut square, mut spare) = (Mat::zeros(self.count, self.count), Fetched::new());
        for (ix, chunk) in self.sessions.chunks.iter().enumerate() {
            let fetched = self.kept.get_mut(ix).unwrap_or(&mut spare);
            fetch(self.sessions, system, chunk, fetched)?;
            widen(fetched, &mut self.wide);
            add_square(&mut square, &parts(&self.starts, system, chunk, &self.wide));
        }
        mirror(&mut square);
        Ok(square)
    }
}

fn parts<'a>(
    starts: &[usize],
    system: &'a System,
    chunk: &Chunk,
    fetched: &'a Fetched<f64>,
) -> Parts<'a> {
    let dense = system.blocks[chunk.block].dense.iter();
    let dense =
        dense.map(|(start, slopes)| (*start, slopes.subcols(chunk.rows.start, chunk.rows.len())));
    fetched.iter().map(|(patch, slopes)| (starts[*patch], slopes.as_ref())).chain(dense).collect()
}

/// Reads a chunk's Jacobian from the device, into matrices that are used again if they fit.
fn fetch(sessions: &Sessions, system: &System, chunk: &Chunk, fetched: &mut Fetched) -> Result<()> {
    let (entries, rows) = (&system.blocks[chunk.block].entries, chunk.rows.len());
    let mut patches: Vec<usize> = entries.iter().map(|entry| entry.patch).collect();
    patches.dedup();
    fetched.resize_with(patches.len(), || (0, Mat::new()));
    for (slot, patch) in fetched.iter_mut().zip(patches) {
        let (session, places) = (&sessions.all[patch], sessions.all[patch].places());
        slot.0 = patch;
        slot.1.resize_with(places.len(), rows, |_, _| 0.0);
        let batches = entries.iter().zip(&chunk.batches).filter(|(entry, _)| entry.patch == patch);
        for (pass, (_, &batch)) in batches.enumerate() {
            session.jacobian(batch, |values| {
                let columns = slot.1.par_col_iter_mut().zip(values.par_chunks(values.len() / rows));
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

/// T with T'(J'J + shift I) T = I, rounded to f32 as the device will see it.
fn whitening(normal: &Normal) -> Option<Mat<f64>> {
    let (factor, _) = normal.damped_at_least(BASIS_SHIFT * normal.trace)?;
    let count = normal.square.nrows();
    let mut inverse = Mat::zeros(count, count);
    invert_lower_triangular(inverse.as_mut(), factor.L(), faer::get_global_parallelism());
    Some(Mat::from_fn(count, count, |row, column| f64::from(inverse[(column, row)] as f32)))
}
