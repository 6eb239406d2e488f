//! Frozen sine layers at many points, by `shaders/layer/`. The host stands in for an adapter that
//! fails the self-test with each kind of number.

use std::collections::HashMap;
use std::ops::Range;

use faer::{Mat, MatMut, MatRef};
use glam::{DMat3, DVec3, dvec3};
use minijinja::context;
use rayon::prelude::*;

use super::numbers::Number;
use super::runtime::{Buffer, Gpu, Kernel, WORK};
use crate::deadline::Deadline;
use crate::error::Result;
use crate::placement::Place;
use crate::space::{Frame, Probe, Run, SineLayer, Taylor};

const THREADS: usize = 64;
/// The numbers of one dispatch's results. On a software adapter they stay in the cache.
const ROOM: [usize; 2] = [1 << 19, 1 << 22];
/// The numbers that describe a run.
const RUN: usize = 9;
/// The neurons that the tasks of one dispatch sum, for each result that it has room for.
const SUMMED: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(super) struct Variant {
    pub number: Number,
    pub dims: usize,
    pub grows: bool,
    pub summed: bool,
}

impl Variant {
    /// The numbers of a task.
    fn width(self) -> usize {
        2 * self.dims + 1 + self.dims * (self.dims + 1) / 2
    }

    pub fn kernel(self) -> Kernel {
        let Self { number, dims, grows, summed } = self;
        let (numbers, width) = (number.template(), self.width());
        let values = context! { numbers, dims, grows, summed, width, run_numbers => RUN, threads => THREADS };
        Kernel::new("layer/neurons.wgsl", values)
    }
}

/// Some rows of a probe, and where their results go.
struct Segment<'a> {
    probe: Probe<'a>,
    rows: Range<usize>,
    amplitudes: &'a [f64],
    results: MatMut<'a, f64>,
}

impl Segment<'_> {
    fn tasks(&self, number: Number) -> usize {
        self.rows.len().div_ceil(number.lanes())
    }

    /// Writes the points and the operators, and returns what each operator was divided by. A pair has
    /// the range of an f32, and the user's units may not.
    fn write(&self, variant: Variant, all: &mut [f64]) -> Vec<f64> {
        let (Variant { number, dims, .. }, lanes) = (variant, variant.number.lanes());
        let write = |(ix, row): (usize, usize)| {
            let (at, Taylor { value, gradient, hessian }) = self.probe.local(row);
            let upper = (0..dims).flat_map(|j| (0..=j).map(move |i| hessian.col(j)[i]));
            let factors =
                [value].into_iter().chain((0..dims).map(|axis| gradient[axis])).chain(upper);
            let size = match number {
                Number::Double => 1.0,
                Number::Pair => factors.clone().fold(f64::MIN_POSITIVE, |a, b| a.max(b.abs())),
            };
            let numbers = (0..dims).map(|axis| at[axis]).chain(factors.map(|it| it / size));
            let own =
                all[ix / lanes * lanes * variant.width() + ix % lanes..].iter_mut().step_by(lanes);
            numbers.zip(own).for_each(|(it, place)| *place = number.encode(it));
            size
        };
        self.rows.clone().enumerate().map(write).collect()
    }

    /// `found` starts with its results, and `sizes` are what [`Segment::write`] returned.
    fn read(mut self, number: Number, found: &[f64], sizes: &[f64]) {
        let ((rows, columns), stride) = (self.results.shape(), number.lanes() * self.tasks(number));
        let found = MatRef::from_column_major_slice_with_stride(found, rows, columns, stride);
        match number {
            Number::Double => self.results.copy_from(found),
            Number::Pair => faer::zip!(self.results, found).for_each_with_index(
                |row, _, faer::unzip!(result, found)| *result = sizes[row] * number.decode(*found),
            ),
        }
    }
}

/// The columns that the kernel has for a layer.
fn columns(layer: &SineLayer) -> usize {
    layer.neurons() + if layer.is_affine { 0 } else { 1 + layer.dims }
}

/// Evaluates the layers of one run.
pub struct Layers<'a> {
    gpu: &'a Gpu,
    /// `None` where the host stands in.
    room: Option<Room>,
}

/// Where the results of a dispatch go.
struct Room {
    number: Number,
    results: Buffer<f64>,
}

impl<'a> Layers<'a> {
    pub fn new(gpu: &'a Gpu, dims: usize) -> Result<Self> {
        for number in Number::offered(gpu) {
            if let Some(layers) = Self::with(gpu, dims, number)? {
                return Ok(layers);
            }
        }
        Ok(Self { gpu, room: None })
    }

    /// `None` if the adapter fails the self-test.
    pub(super) fn with(gpu: &'a Gpu, dims: usize, number: Number) -> Result<Option<Self>> {
        let results = gpu.zeros("layer results", ROOM[usize::from(!gpu.is_software())]);
        // A run that is already overdue still needs the verdict.
        let tried =
            Layers { gpu: &gpu.until(Deadline::default()), room: Some(Room { number, results }) };
        let test = || Ok(number.is_exact(tried.gpu)? && tried.self_test(dims, number)?);
        Ok(gpu.passes(("layer", dims, number), test)?.then_some(Self { gpu, room: tried.room }))
    }

    pub fn place(&self) -> Place {
        if self.room.is_some() { Place::Device } else { Place::Host }
    }

    /// [`Probe::rows`] of each.
    pub fn rows(&self, probes: &[Probe]) -> Result<Vec<Mat<f64>>> {
        self.gpu.phases.time("layers", self.place(), || self.untimed_rows(probes))
    }

    fn untimed_rows(&self, probes: &[Probe]) -> Result<Vec<Mat<f64>>> {
        let Some(room) = &self.room else {
            return Ok(probes.par_iter().map(Probe::rows).collect());
        };
        let zeros = |probe: &Probe| Mat::zeros(probe.points.len(), probe.layer.neurons());
        let mut rows: Vec<Mat<f64>> = probes.par_iter().map(zeros).collect();
        let wanted =
            probes.iter().zip(&mut rows).map(|(probe, rows)| (*probe, &[][..], rows.as_mut()));
        self.evaluate(room, wanted).map(|()| rows)
    }

    /// [`Probe::values`] of each, for its amplitudes.
    pub fn values(&self, probes: &[(Probe, &[f64])]) -> Result<Vec<Vec<f64>>> {
        self.gpu.phases.time("layers", self.place(), || self.untimed_values(probes))
    }

    fn untimed_values(&self, probes: &[(Probe, &[f64])]) -> Result<Vec<Vec<f64>>> {
        let Some(room) = &self.room else {
            return Ok(probes
                .par_iter()
                .map(|(probe, amplitudes)| probe.values(amplitudes))
                .collect());
        };
        let mut values: Vec<Vec<f64>> =
            probes.iter().map(|it| vec![0.0; it.0.points.len()]).collect();
        let wanted = probes.iter().zip(&mut values).map(|(&(probe, amplitudes), values)| {
            (probe, amplitudes, MatMut::from_column_major_slice_mut(values, probe.points.len(), 1))
        });
        self.evaluate(room, wanted).map(|()| values)
    }

    /// Cuts the work into dispatches that each fill the `room`. No amplitudes ask for the rows.
    fn evaluate<'b>(
        &self,
        room: &Room,
        wanted: impl Iterator<Item = (Probe<'b>, &'b [f64], MatMut<'b, f64>)>,
    ) -> Result<()> {
        let lanes = room.number.lanes();
        // No dispatch may pass the work of a submit.
        let whole =
            (room.results.len() / lanes).min(WORK / (8 * SUMMED * lanes * room.number.cost()));
        let (mut batch, mut left) = (Vec::new(), whole);
        for (probe, amplitudes, mut results) in wanted {
            let each =
                columns(probe.layer).div_ceil(if amplitudes.is_empty() { 1 } else { SUMMED });
            while results.nrows() > 0 {
                if left < each {
                    self.run(room, std::mem::take(&mut batch))?;
                    left = whole;
                }
                let (done, count) = (probe.points.len() - results.nrows(), results.nrows());
                let count = count.min(left / each * lanes);
                let (now, later) = results.split_at_row_mut(count);
                batch.push(Segment { probe, rows: done..done + count, amplitudes, results: now });
                (results, left) = (later, left - count.div_ceil(lanes) * each);
            }
        }
        self.run(room, batch)
    }

    fn run(&self, &Room { number, ref results }: &Room, batch: Vec<Segment>) -> Result<()> {
        let Some(first) = batch.first() else { return Ok(()) };
        let mut runs = batch.iter().flat_map(|segment| &segment.probe.layer.runs);
        let variant = Variant {
            number,
            dims: first.probe.layer.dims,
            grows: runs.any(|run| run.growth != DVec3::ZERO),
            summed: !first.amplitudes.is_empty(),
        };
        let (count, lanes) =
            (batch.iter().map(|it| it.tasks(number)).sum::<usize>(), number.lanes());
        let mut operators = vec![0.0; count * lanes * variant.width()];
        let mut rest = &mut operators[..];
        let share = |it: &Segment| rest.split_off_mut(..it.tasks(number) * lanes * variant.width());
        let shares: Vec<&mut [f64]> = batch.iter().filter_map(share).collect();
        let sizes: Vec<Vec<f64>> = batch
            .par_iter()
            .zip(shares)
            .map(|(segment, share)| segment.write(variant, share))
            .collect();

        let (mut tasks, mut scalars, mut starts) = (Vec::new(), vec![0.0], Vec::new());
        let (mut layers, mut used, mut cost) = (HashMap::new(), 0, 0);
        for segment in &batch {
            let (layer, count) = (segment.probe.layer, segment.tasks(number));
            let first = *layers.entry(std::ptr::from_ref(layer)).or_insert_with(|| {
                scalars.extend(layer.runs.iter().flat_map(|&Run { wave: w, growth: g, count }| {
                    [w.x, w.y, w.z, layer.step, g.x, g.y, g.z, g.abs().element_sum(), count.into()]
                }));
                scalars.len() - RUN * layer.runs.len()
            });
            tasks.extend((0..count).map(|ix| {
                let [at, stride] =
                    if variant.summed { [scalars.len(), 1] } else { [used + ix, count] };
                [first, first + RUN * layer.runs.len(), at, stride].map(|it| it as u32)
            }));
            scalars.extend(segment.amplitudes.iter().chain(&[0.0; 4]));
            starts.push(used * lanes);
            used += count * if variant.summed { 1 } else { columns(layer) };
            cost += 8 * number.cost() * segment.rows.len() * columns(layer);
        }
        scalars.iter_mut().for_each(|it| *it = number.encode(*it));

        let (gpu, groups) = (self.gpu, [count.div_ceil(THREADS), 1]);
        let (tasks, operators) = (gpu.upload("tasks", &tasks), gpu.upload("operators", &operators));
        let scalars = gpu.upload("scalars", &scalars);
        let dispatch =
            gpu.dispatch(&variant.kernel(), &[&tasks, &operators, &scalars, results], groups);
        gpu.run([&dispatch.costing(cost)], results, used * lanes, |found| {
            let each = batch.into_par_iter().zip(starts).zip(sizes);
            each.for_each(|((segment, start), sizes)| {
                segment.read(number, &found[start..], &sizes)
            });
        })
    }

    /// Both kinds of result against the host's. The kernels for growing waves have the same source.
    fn self_test(&self, dims: usize, number: Number) -> Result<bool> {
        let layer = SineLayer::lattice(dims, 1, 2.3, dvec3(3.1, 7.3, 1.9));
        let within = |vector: DVec3| vector * dvec3(1.0, 1.0, (dims - 2) as f64);
        let points: Vec<DVec3> =
            (0..7).map(|ix| within(dvec3(1.0, 2.0, 3.0) * f64::from(ix)).map(f64::sin)).collect();
        let operator = |&at: &DVec3| Taylor {
            value: at.x,
            gradient: within(at + 0.5),
            hessian: DMat3::from_cols(at.x * at, at.y * at, at.z * at),
        };
        let operators: Vec<Taylor> = points.iter().map(operator).collect();
        let probe = Probe {
            layer: &layer,
            frame: &Frame::IDENTITY,
            points: &points,
            operators: &operators,
        };
        let (rows, amplitudes) = (probe.rows(), vec![1.0; layer.neurons()]);
        let values = self.values(&[(probe, &amplitudes)])?.remove(0);
        let is_right =
            |(found, expected): (&f64, f64)| (found - expected).abs() < 5e4 * number.rounding();
        Ok((&self.rows(&[probe])?[0] - &rows).norm_l2()
            < 500.0 * number.rounding() * rows.norm_l2()
            && values.iter().zip(probe.values(&amplitudes)).all(is_right))
    }
}
