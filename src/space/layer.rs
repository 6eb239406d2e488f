//! A sine network whose hidden layer is frozen, so that it is linear in its parameters.
//!
//! A pair of neurons is the real and the imaginary part of z = exp(κ . ξ - |g|₁), with κ = g + i w,
//! at the frame's coordinates ξ. A derivative multiplies z by a component of κ. The wave vectors
//! come in runs at equal steps, so that each z follows from the last by one rotation.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use glam::{DMat3, DVec3};
use num_complex::Complex64 as C;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use wide::f64x4;

use super::basis::Basis;
use super::frame::Frame;
use super::lanes::Lanes;
use super::taylor::{Order, Outputs, Taylor};
use crate::formula::Part;

/// `count` pairs of neurons. The first has this wave vector w, and all have this g.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub wave: DVec3,
    pub growth: DVec3,
    pub count: u16,
}

/// Each output has an amplitude for each neuron: the pairs in order, and then the affine ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SineLayer {
    pub dims: usize,
    pub outputs: usize,
    pub runs: Vec<Run>,
    /// What is added to the x of w from one pair of a run to the next.
    pub step: f64,
    /// Whether 1 and each coordinate are neurons too.
    pub is_affine: bool,
}

/// A linear operator at each of some points, to apply to one output of a layer.
#[derive(Clone, Copy)]
pub struct Probe<'a> {
    pub layer: &'a SineLayer,
    pub frame: &'a Frame,
    pub points: &'a [DVec3],
    pub operators: &'a [Taylor],
}

/// What sums wide layers faster than the host.
pub trait Accelerator: Send + Sync {
    /// A row for each point of the frame, and a column for each of the `amplitudes`. `None` leaves the
    /// work to the host.
    fn sums(
        &self,
        layer: &SineLayer,
        points: &[DVec3],
        amplitudes: MatRef<f64>,
    ) -> Option<Mat<f64>>;
}

/// The coordinates of four points in a frame.
#[derive(Clone, Copy)]
struct Points([f64x4; 3]);

impl Points {
    /// The last is repeated if there are fewer.
    fn new(at: &[DVec3]) -> Self {
        let lanes = |axis: usize| [0, 1, 2, 3].map(|lane| at[lane.min(at.len() - 1)][axis]);
        Self([0, 1, 2].map(|axis| lanes(axis).into()))
    }

    #[inline]
    fn dot(&self, vector: DVec3) -> f64x4 {
        self.0[0] * vector.x + self.0[1] * vector.y + self.0[2] * vector.z
    }

    /// The factor from each z of a run to the next.
    fn turn(&self, step: f64) -> Lanes {
        if step == 0.0 { Lanes::ZERO } else { Lanes::cis(self.0[0] * step) }
    }

    /// The first z of a run.
    #[inline]
    fn first(&self, run: &Run) -> Lanes {
        let z = Lanes::cis(self.dot(run.wave));
        if run.growth == DVec3::ZERO {
            return z;
        }
        let size = (self.dot(run.growth) - run.growth.abs().element_sum()).exp();
        Lanes { re: size * z.re, im: size * z.im }
    }
}

impl SineLayer {
    /// The wave vectors `spacing` * n, for one of each pair of integer vectors n and -n within
    /// this radius. On [-1, 1]^d it is a Fourier extension (Huybrechs, 2010).
    pub fn lattice(dims: usize, outputs: usize, radius: f64, spacing: DVec3) -> Self {
        let (reach, mut runs) = (radius as i32, Vec::new());
        for z in 0..=if dims == 3 { reach } else { 0 } {
            for y in if z == 0 { 0 } else { -reach }..=reach {
                let room = radius * radius - f64::from(y * y + z * z);
                if room >= 0.0 {
                    let last = room.sqrt() as i32;
                    let first = if (y, z) == (0, 0) { 1 } else { -last };
                    let wave = spacing * DVec3::from([first, y, z].map(f64::from));
                    runs.push(Run { wave, growth: DVec3::ZERO, count: (last - first + 1) as u16 });
                }
            }
        }
        Self { dims, outputs, runs, step: spacing.x, is_affine: true }
    }

    pub fn neurons(&self) -> usize {
        let pairs: usize = self.runs.iter().map(|run| usize::from(run.count)).sum();
        2 * pairs + if self.is_affine { 1 + self.dims } else { 0 }
    }

    /// The wave vector of each pair.
    pub fn waves(&self) -> impl Iterator<Item = DVec3> {
        self.runs.iter().flat_map(|run| {
            (0..run.count).map(|ix| run.wave + f64::from(ix) * self.step * DVec3::X)
        })
    }

    /// The first z of a run.
    fn first(run: &Run, at: DVec3) -> C {
        match run.growth == DVec3::ZERO {
            true => C::cis(run.wave.dot(at)),
            false => {
                C::new(run.growth.dot(at) - run.growth.abs().element_sum(), run.wave.dot(at)).exp()
            }
        }
    }

    /// What an operator makes of each neuron at a point, all in the frame's coordinates.
    fn row(&self, at: DVec3, operator: &Taylor, mut emit: impl FnMut(f64)) {
        let (Taylor { value, gradient, hessian }, turn) = (*operator, C::cis(self.step * at.x));
        for run in &self.runs {
            let (Run { mut wave, growth, count }, mut z) = (*run, Self::first(run, at));
            let (real, drift) = (
                value + growth.dot(gradient + hessian * growth),
                gradient + 2.0 * (hessian * growth),
            );
            for _ in 0..count {
                let entry = C::new(real - wave.dot(hessian * wave), drift.dot(wave)) * z;
                emit(entry.re);
                emit(entry.im);
                (z, wave.x) = (z * turn, wave.x + self.step);
            }
        }
        if self.is_affine {
            emit(value);
            (0..self.dims).for_each(|axis| emit(value * at[axis] + gradient[axis]));
        }
    }

    /// Each neuron at each point of the frame, in rows up to a multiple of four.
    pub fn values(&self, points: &[DVec3]) -> Mat<f64> {
        let mut values = Mat::zeros(points.len().next_multiple_of(4), self.neurons());
        for (points, top) in points.chunks(4).zip((0..).step_by(4)) {
            let at = Points::new(points);
            let (turn, mut column) = (at.turn(self.step), 0);
            let mut emit = |entries: f64x4| {
                values.col_as_slice_mut(column)[top..top + 4].copy_from_slice(entries.as_array());
                column += 1;
            };
            for run in &self.runs {
                let mut z = at.first(run);
                for _ in 0..run.count {
                    emit(z.re);
                    emit(z.im);
                    z = z * turn;
                }
            }
            if self.is_affine {
                [f64x4::ONE].iter().chain(&at.0[..self.dims]).copied().for_each(emit);
            }
        }
        values
    }

    /// One output at up to four points, in the frame's coordinates. Within a run it needs only the
    /// sums of (j step)^m a_j z_j for m = 0, 1, 2, where a_j is the complex amplitude of pair j.
    fn taylors(&self, at: &[DVec3], mut amplitudes: &[f64], order: Order) -> [Taylor; 4] {
        let points @ Points(at) = Points::new(at);
        let turn = points.turn(self.step);
        let (mut value, mut gradient, mut hessian) =
            (f64x4::ZERO, [f64x4::ZERO; 3], [[f64x4::ZERO; 3]; 3]);
        for run in &self.runs {
            let own = amplitudes.split_off(..2 * usize::from(run.count)).unwrap_or_default();
            let mut moments = [Lanes::ZERO; 3];
            for (ix, &[cosine, sine]) in own.as_chunks().0.iter().enumerate().rev() {
                let (pair, shift) = (C::new(cosine, -sine), ix as f64 * self.step);
                moments[0] = moments[0] * turn + pair.into();
                if order == Order::Full {
                    moments[1] = moments[1] * turn + (shift * pair).into();
                    moments[2] = moments[2] * turn + (shift * shift * pair).into();
                }
            }
            let z = points.first(run);
            let whole = moments[0] * z;
            value += whole.re;
            if order == Order::Value {
                continue;
            }
            let (shifted, twice) =
                (moments[1] * z * C::I.into(), moments[2] * z * (-C::ONE).into());
            let kappa = |axis: usize| Lanes::from(C::new(run.growth[axis], run.wave[axis]));
            let along = |axis: usize, sum: Lanes, shifted: Lanes| {
                if axis == 0 { kappa(0) * sum + shifted } else { kappa(axis) * sum }
            };
            for axis in 0..self.dims {
                let (first, shifted) = (along(axis, whole, shifted), along(axis, shifted, twice));
                gradient[axis] += first.re;
                (0..=axis)
                    .for_each(|other| hessian[axis][other] += along(other, first, shifted).re);
            }
        }
        if let [constant, linear @ ..] = amplitudes {
            value += f64x4::splat(*constant);
            for (axis, &slope) in linear.iter().enumerate() {
                (value, gradient[axis]) = (value + at[axis] * slope, gradient[axis] + slope);
            }
        }
        [0, 1, 2, 3].map(|lane| Taylor {
            value: value.as_array()[lane],
            gradient: gradient.map(|it| it.as_array()[lane]).into(),
            hessian: DMat3::from_cols_array_2d(
                &[0, 1, 2].map(|a: usize| {
                    [0, 1, 2].map(|b| hessian[a.max(b)][a.min(b)].as_array()[lane])
                }),
            ),
        })
    }
}

impl Probe<'_> {
    /// A row's point and operator in the frame's coordinates and units.
    pub fn local(&self, row: usize) -> (DVec3, Taylor) {
        (self.frame.to_local(self.points[row]), self.frame.stretched(&self.operators[row]))
    }

    /// What each operator makes of each neuron: a row a point.
    pub fn rows(&self) -> Mat<f64> {
        let mut rows = Mat::zeros(self.points.len(), self.layer.neurons());
        for (ix, row) in rows.row_iter_mut().enumerate() {
            let ((at, operator), mut entries) = (self.local(ix), row.iter_mut());
            self.layer.row(at, &operator, |entry| *entries.next().expect("it has room") = entry);
        }
        rows
    }

    /// What each operator makes of the output that has these amplitudes.
    pub fn values(&self, amplitudes: &[f64]) -> Vec<f64> {
        let (at, operators): (Vec<_>, Vec<_>) =
            (0..self.points.len()).map(|row| self.local(row)).unzip();
        let taylors = at.chunks(4).flat_map(|at| self.layer.taylors(at, amplitudes, Order::Full));
        operators.iter().zip(taylors).map(|(operator, taylor)| operator.apply(&taylor)).collect()
    }
}

impl Basis for SineLayer {
    fn parameters(&self) -> usize {
        self.outputs * self.neurons()
    }

    fn add_to(
        &self,
        frame: &Frame,
        amplitudes: &[f64],
        points: &[DVec3],
        parts: &[Part],
        sums: &mut [Outputs],
    ) {
        let (order, neurons) = (Order::of(parts), self.neurons());
        sums.par_chunks_mut(4).zip(points.par_chunks(4)).with_min_len(64).for_each(
            |(sums, points)| {
                let at =
                    [0, 1, 2, 3].map(|lane| frame.to_local(points[lane.min(points.len() - 1)]));
                for (output, amplitudes) in amplitudes.chunks(neurons).enumerate() {
                    for (sums, local) in sums.iter_mut().zip(self.taylors(&at, amplitudes, order)) {
                        sums[output].add_scaled(1.0, &frame.stretched(&local));
                    }
                }
            },
        );
    }

    fn rows(
        &self,
        frame: &Frame,
        points: &[DVec3],
        operators: &[Outputs],
        _: Order,
    ) -> Option<Mat<f64>> {
        let (mut rows, neurons) = (Mat::zeros(self.parameters(), points.len()), self.neurons());
        for output in 0..self.outputs {
            let operators: Vec<Taylor> = operators.iter().map(|it| it[output]).collect();
            let own = Probe { layer: self, frame, points, operators: &operators }.rows();
            rows.subrows_mut(output * neurons, neurons).copy_from(own.transpose());
        }
        Some(rows)
    }

    /// All outputs have the same neurons.
    fn add_effects(
        &self,
        frame: &Frame,
        _: &[f64],
        points: &[DVec3],
        changes: MatRef<f64>,
        mut effects: MatMut<f64>,
    ) {
        let local = Vec::from_iter(points.iter().map(|&it| frame.to_local(it)));
        let (neurons, count) = (self.values(&local), changes.ncols());
        for output in 0..self.outputs {
            let effects = effects.as_mut().subcols_mut(output * count, count);
            let changes = changes.subrows(output * neurons.ncols(), neurons.ncols());
            matmul(effects, Accum::Add, neurons.subrows(0, points.len()), changes, 1.0, Par::Seq);
        }
    }
}
