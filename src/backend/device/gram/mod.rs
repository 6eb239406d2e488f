//! The Gram matrix J'J and the gradients J'R on the device, as exact sums of integers.
//! `shaders/gram/sizes.wgsl` says how.

pub(super) mod strip;

use std::ops::Range;

use faer::{Mat, MatRef};
use rand::RngExt;
use rayon::prelude::*;

use super::network::Session;
use super::runtime::{Buffer, Gpu};
use crate::error::Result;
use crate::seed;
use strip::Loaded;
pub use strip::Strip;

/// J is kept between calls up to this size. Past it, strips are computed again when needed.
/// The columns that the host gives may take as much again.
const KEPT_BYTES: usize = 512 << 20;
/// A column counts as having at least this squared norm. Far below it, f32 loses the squares.
const LEAST_SQUARED_NORM: f64 = 1e-30;

pub struct Gram<'a> {
    gpu: &'a Gpu,
    strips: Vec<Loaded>,
    buffers: Buffers,
    /// What each column of J was multiplied by.
    scales: Vec<f64>,
}

/// The columns of J, and those of R.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub parameters: usize,
    pub width: usize,
}

/// What all strips work on.
struct Buffers {
    shape: Shape,
    scales: Buffer<f32>,
    residuals: Buffer<i32>,
    norms: Buffer<f32>,
    matrix: Buffer<Sum>,
    gradient: Buffer<Sum>,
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
        let is_trusted =
            fits && gpu.has_long_integers() && gpu.passes("gram", || self_test(gpu))?;
        let shape = Shape { parameters, width };
        Ok(is_trusted.then(|| Self::keeping(gpu, sessions, strips, shape, KEPT_BYTES)))
    }

    pub(super) fn keeping(
        gpu: &'a Gpu,
        sessions: &[Session],
        strips: &[Strip],
        shape @ Shape { parameters, width }: Shape,
        kept_bytes: usize,
    ) -> Self {
        let rows: usize = strips.iter().map(|strip| strip.rows).sum();
        let buffers = Buffers {
            shape,
            scales: gpu.zeros("scales", parameters),
            residuals: gpu.zeros("residuals", rows * width),
            norms: gpu.zeros("norms", parameters),
            matrix: gpu.zeros("J'J", triangle(parameters)),
            gradient: gpu.zeros("J'R", parameters * width),
        };
        let strips = strip::load(gpu, sessions, strips, &buffers, kept_bytes);
        Self { gpu, strips, buffers, scales: Vec::new() }
    }

    /// Sets the columns that a strip is given: for each run of them, a matrix with a column a row.
    pub fn give<'b>(&self, strip: usize, blocks: impl Iterator<Item = MatRef<'b, f64>>) {
        for (buffer, block) in self.strips[strip].given.iter().zip(blocks) {
            let numbers = block.col_iter().flat_map(|row| row.iter().map(|&entry| entry as f32));
            self.gpu.write(buffer, &numbers.collect::<Vec<_>>());
        }
    }

    /// The lower half of the Gram matrix J'J at the sessions' weights. It is NaN where J is not finite.
    pub fn square(&mut self) -> Result<Mat<f64>> {
        let Buffers { shape, scales, norms, matrix, .. } = &self.buffers;
        let (gpu, count) = (self.gpu, shape.parameters);
        let measure = self.strips.iter().flat_map(|strip| [&strip.fill, &strip.norms]);
        self.scales = gpu.sum(measure, norms, |norms| {
            norms.iter().map(|&squared| scale(f64::from(squared) + LEAST_SQUARED_NORM)).collect()
        })?;
        gpu.write(scales, &self.scales.iter().map(|&scale| scale as f32).collect::<Vec<_>>());

        let multiply = self.strips.iter().flat_map(|strip| {
            let fill = (!strip.kept).then_some(&strip.fill);
            fill.into_iter().chain([&strip.round, &strip.matrix])
        });
        let units: Vec<f64> = self.scales.iter().map(|scale| scale.recip()).collect();
        gpu.sum(multiply, matrix, |sums| {
            let mut lower = Mat::zeros(count, count);
            lower.par_col_iter_mut().with_min_len(128).enumerate().for_each(|(across, column)| {
                let sums = &sums[triangle(count) - triangle(count - across)..];
                let entries = column.subrows_mut(across, count - across).iter_mut();
                for ((entry, &sum), unit) in entries.zip(sums).zip(&units[across..]) {
                    *entry = number(sum) * unit * units[across];
                }
            });
            lower
        })
    }

    /// The gradients J'R for the J of the last [`Gram::square`]. The sessions' weights must be as they were.
    pub fn project(&self, residuals: MatRef<f64>) -> Result<Mat<f64>> {
        let (Shape { parameters, width }, len) = (self.buffers.shape, self.buffers.residuals.len());
        assert_eq!(residuals.shape(), (len / width, width));
        let (mut scales, mut rounded) = (Vec::new(), Vec::with_capacity(len));
        for column in residuals.col_iter() {
            let scale = scale(column.squared_norm_l2() + f64::MIN_POSITIVE);
            rounded.extend(column.iter().map(|residual| (scale * residual).round() as i32));
            scales.push(scale);
        }
        self.gpu.write(&self.buffers.residuals, &rounded);
        let multiply = self.strips.iter().flat_map(|strip| {
            let again = (!strip.kept).then_some([&strip.fill, &strip.round]);
            again.into_iter().flatten().chain([&strip.gradient])
        });
        self.gpu.sum(multiply, &self.buffers.gradient, |sums| {
            Mat::from_fn(parameters, width, |row, column| {
                number(sums[column * parameters + row]) / self.scales[row] / scales[column]
            })
        })
    }
}

/// The factors are whole numbers, which no rounding changes, so every bit of the sums must be right.
fn self_test(gpu: &Gpu) -> Result<bool> {
    // Two strips, of two blocks each, which fill no tile evenly.
    const ROWS: usize = 76;
    const BLOCK: usize = 19;
    let shape = Shape { parameters: 2 * BLOCK, width: 2 };
    let rng = &mut seed::stream(0, seed::Purpose::Probes);
    let [jacobian, residuals] = [shape.parameters, shape.width].map(|columns| {
        Mat::from_fn(2 * ROWS, columns, |_, _| f64::from(rng.random_range(-1 << 22..1 << 22)))
    });
    let strip =
        || Strip { rows: ROWS, batches: Vec::new(), given: vec![0..BLOCK, BLOCK..2 * BLOCK] };
    let mut gram = Gram::keeping(gpu, &[], &[strip(), strip()], shape, usize::MAX);
    for strip in 0..2 {
        let block = |first| jacobian.submatrix(strip * ROWS, first, ROWS, BLOCK).transpose();
        gram.give(strip, [0, BLOCK].map(block).into_iter());
    }
    let mut lower = Mat::zeros(shape.parameters, shape.parameters);
    lower.copy_from_triangular_lower(jacobian.transpose() * &jacobian);
    Ok(gram.square()? == lower
        && gram.project(residuals.as_ref())? == jacobian.transpose() * &residuals)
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
fn scale(squared: f64) -> f64 {
    if squared.is_finite() { (30.0 - squared.sqrt().log2().floor()).exp2() } else { f64::NAN }
}
