//! J'J and J'R on the device, as exact sums of integers. `shaders/gram/sizes.wgsl` says how.

mod pass;
mod strip;

use std::ops::Range;

use faer::{Mat, MatRef};
use rayon::prelude::*;
use wgpu::Buffer;

use super::gpu::Gpu;
use super::self_test;
use super::session::Session;
use super::submit::Output;
use crate::error::Result;
pub(super) use pass::Pass;
#[cfg(test)]
pub(super) use pass::Sizes;
pub use strip::Strip;
use strip::{Builder, Loaded};

/// J is kept between calls up to this size. Past it, strips are computed again when needed.
/// The columns that the host gives may take as much again.
const KEPT_BYTES: usize = 512 << 20;
/// A column counts as having at least this squared norm. Far below it, f32 loses the squares.
const LEAST_SQUARE: f64 = 1e-30;

pub struct Gram<'a> {
    gpu: &'a Gpu,
    strips: Vec<Loaded>,
    buffers: Buffers,
    /// What each column of J was multiplied by.
    scales: Vec<f64>,
}

/// What all strips work on.
struct Buffers {
    /// Those of J, and the columns of R.
    rows: usize,
    parameters: usize,
    width: usize,
    scales: Buffer,
    residuals: Buffer,
    norms: Output,
    square: Output,
    projection: Output,
}

impl<'a> Gram<'a> {
    /// For the rows of the `strips`, one after another, and `width` columns of residuals.
    /// `None` if the device lacks 64-bit integers, gets them wrong, or lacks the room.
    pub fn new(
        gpu: &'a Gpu,
        sessions: &[Session],
        strips: &[Strip],
        parameters: usize,
        width: usize,
    ) -> Result<Option<Self>> {
        let rows: usize = strips.iter().map(|strip| strip.rows).sum();
        let given = |strip: &Strip| strip.rows * strip.given.iter().map(Range::len).sum::<usize>();
        let fits = (8 * triangle(parameters)).max(4 * rows * width) <= gpu.binding_limit()
            && 4 * strips.iter().map(given).sum::<usize>() <= KEPT_BYTES;
        Ok((fits && self_test::trusts_gram(gpu)?)
            .then(|| Self::keeping(gpu, sessions, strips, [parameters, width], KEPT_BYTES)))
    }

    pub(super) fn keeping(
        gpu: &'a Gpu,
        sessions: &[Session],
        strips: &[Strip],
        [parameters, width]: [usize; 2],
        kept_bytes: usize,
    ) -> Self {
        let rows = strips.iter().map(|strip| strip.rows).sum();
        let buffers = Buffers {
            rows,
            parameters,
            width,
            scales: gpu.storage::<f32>("scales", parameters),
            residuals: gpu.storage::<i32>("residuals", rows * width),
            norms: gpu.output::<f32>("norms", parameters),
            square: gpu.output::<Sum>("J'J", triangle(parameters)),
            projection: gpu.output::<Sum>("J'R", parameters * width),
        };
        let strips = Builder::new(gpu, sessions, &buffers).load_all(strips, kept_bytes);
        Self { gpu, strips, buffers, scales: Vec::new() }
    }

    /// Sets the columns that a strip is given: for each run of them, a matrix with a column a row.
    pub fn give<'b>(&self, strip: usize, slopes: impl Iterator<Item = MatRef<'b, f64>>) {
        for (buffer, slopes) in self.strips[strip].given.iter().zip(slopes) {
            let numbers = slopes.col_iter().flat_map(|row| row.iter().map(|&slope| slope as f32));
            self.gpu.write(buffer, &numbers.collect::<Vec<_>>());
        }
    }

    /// The lower half of J'J at the sessions' weights. It is NaN where J is not finite.
    pub fn square(&mut self) -> Result<Mat<f64>> {
        let (gpu, Buffers { parameters: count, scales, norms, square, .. }) =
            (self.gpu, &self.buffers);
        let measure = self.strips.iter().flat_map(|strip| [&strip.fill, &strip.norms]);
        self.scales = gpu.sum(measure, norms, |squares: &[f32]| {
            squares.iter().map(|&square| scale(f64::from(square) + LEAST_SQUARE)).collect()
        })?;
        gpu.write(scales, &self.scales.iter().map(|&scale| scale as f32).collect::<Vec<_>>());

        let multiply = self.strips.iter().flat_map(|strip| {
            let fill = (!strip.kept).then_some(&strip.fill);
            fill.into_iter().chain([&strip.round, &strip.square])
        });
        let units: Vec<f64> = self.scales.iter().map(|scale| scale.recip()).collect();
        gpu.sum(multiply, square, |sums: &[Sum]| {
            let mut lower = Mat::zeros(*count, *count);
            lower.par_col_iter_mut().with_min_len(128).enumerate().for_each(|(across, column)| {
                let sums = &sums[triangle(*count) - triangle(count - across)..];
                let entries = column.subrows_mut(across, count - across).iter_mut();
                for ((entry, &sum), unit) in entries.zip(sums).zip(&units[across..]) {
                    *entry = number(sum) * unit * units[across];
                }
            });
            lower
        })
    }

    /// J'R for the J of the last [`Gram::square`]. The sessions' weights must be as they were.
    pub fn project(&self, residuals: MatRef<f64>) -> Result<Mat<f64>> {
        let Buffers { rows, parameters, width, projection, .. } = &self.buffers;
        assert_eq!(residuals.shape(), (*rows, *width));
        let (mut scales, mut rounded) = (Vec::new(), Vec::with_capacity(rows * width));
        for column in residuals.col_iter() {
            let scale = scale(column.squared_norm_l2() + f64::MIN_POSITIVE);
            rounded.extend(column.iter().map(|residual| (scale * residual).round() as i32));
            scales.push(scale);
        }
        self.gpu.write(&self.buffers.residuals, &rounded);
        let multiply = self.strips.iter().flat_map(|strip| {
            let again = (!strip.kept).then_some([&strip.fill, &strip.round]);
            again.into_iter().flatten().chain([&strip.project])
        });
        self.gpu.sum(multiply, projection, |sums: &[Sum]| {
            Mat::from_fn(*parameters, *width, |row, column| {
                number(sums[column * parameters + row]) / self.scales[row] / scales[column]
            })
        })
    }
}

/// An i64. No API promises that a mapped buffer is aligned for one.
type Sum = [u8; 8];

fn number(sum: Sum) -> f64 {
    i64::from_ne_bytes(sum) as f64
}

/// The entries of a symmetric matrix, from the diagonal down.
fn triangle(side: usize) -> usize {
    side * (side + 1) / 2
}

/// The power of two that takes a column of this squared norm to a norm of 2^30 to 2^31, or NaN.
fn scale(square: f64) -> f64 {
    if square.is_finite() { (30.0 - square.sqrt().log2().floor()).exp2() } else { f64::NAN }
}
