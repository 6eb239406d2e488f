//! Frozen sine layers at many points, by `shaders/layer/`. The host stands in for an adapter that
//! has no f64, or fails the self-test.

use std::collections::HashMap;
use std::ops::Range;

use faer::{Mat, MatMut, MatRef};
use glam::{DMat3, DVec3, dvec3};
use minijinja::context;
use rayon::prelude::*;

use super::runtime::{Buffer, Gpu, Kernel};
use crate::deadline::Deadline;
use crate::error::Result;
use crate::placement::Place;
use crate::space::{Frame, Probe, SineLayer, Taylor};

const THREADS: usize = 64;
/// The rows that an invocation owns.
const LANES: usize = 4;
type Lanes = [f64; LANES];
/// The results of one dispatch, in [`Lanes`]. On a software adapter they stay in the cache.
const ROOM: [usize; 2] = [1 << 17, 1 << 20];
/// The neurons that the tasks of one dispatch sum, for each result that it has room for.
const SUMMED: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(super) struct Variant {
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
        let Self { dims, grows, summed } = self;
        let values = context! { dims, grows, summed, width => self.width(), threads => THREADS };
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
    fn tasks(&self) -> usize {
        self.rows.len().div_ceil(LANES)
    }

    fn numbers(&self, all: &mut [Lanes]) {
        let (dims, width) = (self.probe.layer.dims, all.len() / self.tasks());
        for (ix, row) in self.rows.clone().enumerate() {
            let (at, Taylor { value, gradient, hessian }) = self.probe.local(row);
            let upper = (0..dims).flat_map(|j| (0..=j).map(move |i| hessian.col(j)[i]));
            let numbers = (0..dims).map(|axis| at[axis]).chain([value]);
            let numbers = numbers.chain((0..dims).map(|axis| gradient[axis])).chain(upper);
            let own = &mut all[ix / LANES * width..][..width];
            own.iter_mut().zip(numbers).for_each(|(lanes, number)| lanes[ix % LANES] = number);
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
    results: Option<Buffer<Lanes>>,
}

impl<'a> Layers<'a> {
    pub fn new(gpu: &'a Gpu, dims: usize) -> Result<Self> {
        let room = || gpu.zeros("layer results", ROOM[usize::from(!gpu.is_software())]);
        // A run that is already overdue still needs the verdict.
        let tried =
            Layers { gpu: &gpu.until(Deadline::default()), results: gpu.has_f64().then(room) };
        let passes = gpu.has_f64() && gpu.passes(("layer", dims), || tried.self_test(dims))?;
        Ok(Self { gpu, results: tried.results.filter(|_| passes) })
    }

    pub fn place(&self) -> Place {
        if self.results.is_some() { Place::Device } else { Place::Host }
    }

    /// [`Probe::rows`] of each.
    pub fn rows(&self, probes: &[Probe]) -> Result<Vec<Mat<f64>>> {
        let Some(room) = &self.results else {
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
        let Some(room) = &self.results else {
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
        room: &Buffer<Lanes>,
        wanted: impl Iterator<Item = (Probe<'b>, &'b [f64], MatMut<'b, f64>)>,
    ) -> Result<()> {
        let (mut batch, mut left) = (Vec::new(), room.len());
        for (probe, amplitudes, mut results) in wanted {
            let each =
                columns(probe.layer).div_ceil(if amplitudes.is_empty() { 1 } else { SUMMED });
            while results.nrows() > 0 {
                if left < each {
                    self.run(room, std::mem::take(&mut batch))?;
                    left = room.len();
                }
                let (done, count) = (probe.points.len() - results.nrows(), results.nrows());
                let count = count.min(left / each * LANES);
                let (now, later) = results.split_at_row_mut(count);
                batch.push(Segment { probe, rows: done..done + count, amplitudes, results: now });
                (results, left) = (later, left - count.div_ceil(LANES) * each);
            }
        }
        self.run(room, batch)
    }

    fn run(&self, room: &Buffer<Lanes>, batch: Vec<Segment>) -> Result<()> {
        let Some(first) = batch.first() else { return Ok(()) };
        let mut runs = batch.iter().flat_map(|segment| &segment.probe.layer.runs);
        let variant = Variant {
            dims: first.probe.layer.dims,
            grows: runs.any(|run| run.growth != DVec3::ZERO),
            summed: !first.amplitudes.is_empty(),
        };
        let count: usize = batch.iter().map(Segment::tasks).sum();
        let mut numbers = vec![[0.0; LANES]; count * variant.width()];
        let mut rest = &mut numbers[..];
        let share = |it: &Segment| rest.split_off_mut(..it.tasks() * variant.width());
        let shares: Vec<&mut [Lanes]> = batch.iter().filter_map(share).collect();
        batch.par_iter().zip(shares).for_each(|(segment, share)| segment.numbers(share));

        let (mut tasks, mut amplitudes, mut starts) = (Vec::new(), Vec::new(), Vec::new());
        let (mut layers, mut used, mut cost) = (HashMap::new(), 0, 0);
        for segment in &batch {
            let (layer, count) = (segment.probe.layer, segment.tasks());
            let first = *layers.entry(std::ptr::from_ref(layer)).or_insert_with(|| {
                numbers.extend(layer.runs.iter().flat_map(|run| {
                    [run.wave.extend(layer.step), run.growth.extend(run.count.into())]
                        .map(Lanes::from)
                }));
                numbers.len() - 2 * layer.runs.len()
            });
            tasks.extend((0..count).map(|ix| {
                let [at, stride] =
                    if variant.summed { [amplitudes.len(), 1] } else { [used + ix, count] };
                [first, first + 2 * layer.runs.len(), at, stride].map(|it| it as u32)
            }));
            amplitudes.extend(segment.amplitudes.iter().chain(&[0.0; 4]));
            starts.push(used);
            used += count * if variant.summed { 1 } else { columns(layer) };
            cost += 8 * segment.rows.len() * columns(layer);
        }

        let gpu = self.gpu;
        let (tasks, numbers) = (gpu.upload("tasks", &tasks), gpu.upload("numbers", &numbers));
        let (kernel, groups) = (variant.kernel(), [count.div_ceil(THREADS), 1]);
        let dispatch = match variant.summed {
            true => {
                let amplitudes: Buffer<f64> = gpu.upload("amplitudes", &amplitudes);
                gpu.dispatch(&kernel, &[&tasks, &numbers, room, &amplitudes], groups)
            }
            false => gpu.dispatch(&kernel, &[&tasks, &numbers, room], groups),
        };
        gpu.run([&dispatch.costing(cost)], room, used, |found| {
            batch.into_par_iter().zip(starts).for_each(|(mut segment, start)| {
                let ((rows, columns), stride) = (segment.results.shape(), LANES * segment.tasks());
                let found = found[start..].as_flattened();
                segment.results.copy_from(MatRef::from_column_major_slice_with_stride(
                    found, rows, columns, stride,
                ));
            })
        })
    }

    /// Both kinds of result against the host's. The kernels for growing waves have the same source.
    fn self_test(&self, dims: usize) -> Result<bool> {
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
        let is_right = |(found, expected): (&f64, f64)| (found - expected).abs() < 1e-11;
        Ok((&self.rows(&[probe])?[0] - &rows).norm_l2() < 1e-13 * rows.norm_l2()
            && values.iter().zip(probe.values(&amplitudes)).all(is_right))
    }
}
