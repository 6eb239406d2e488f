//! A whole try of Levenberg-Marquardt in one read-back: the Jacobian, its Gram matrix, the factor, and
//! each corrected step with its residuals. The rows must be linear in the networks' jets.

use bytemuck::{Pod, Zeroable};
use faer::{Mat, MatRef};
use minijinja::context;

use super::networks::row_matrices;
use super::{Device, Kept, Plan, Program, View};
use crate::backend::device::runtime::{Dispatch, Gpu, Kernel};
use crate::backend::device::{Session, Strip};
use crate::backend::host::{Band, column};
use crate::error::Result;
use crate::space::Row;

const THREADS: usize = 128;

/// Mirrors `Part` in `shaders/algebra/widen.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(in crate::backend::device) struct Part {
    pub start: u32,
    pub pitch: u32,
    pub stride: u32,
    pub adds: u32,
}

pub(in crate::backend::device) fn widen_kernel() -> Kernel {
    Kernel::new("algebra/widen.wgsl", context! { threads => THREADS })
}

/// A least-squares problem of networks and of fixed columns.
pub struct Rows<'a, 'b> {
    pub sessions: &'a [Session<'a>],
    /// For each session: its network's first parameter, and its rows.
    pub networks: Vec<(usize, Vec<&'b Row>)>,
    /// One under another, each with its fixed columns.
    pub strips: Vec<(Strip, Vec<Band<'b>>)>,
    pub parameters: usize,
}

/// What stays on the device: J', J'J, and each network's [`row_matrices`].
struct Resident {
    transposed: Kept,
    gram: Kept,
    networks: Vec<[Kept; 4]>,
}

pub struct Stepper<'a> {
    sessions: &'a [Session<'a>],
    firsts: Vec<usize>,
    /// They form J and J'J at the sessions' weights.
    linearise: Vec<Dispatch>,
    is_linearised: bool,
    program: Program<'a>,
    /// That of the last J'J that a try has used. Before any, that at the first parameters.
    pub trace: f64,
}

impl<'a> Stepper<'a> {
    /// For tries of so many steps each, from these `parameters` on, which have these `residuals`. `None` if
    /// the device lacks f64 or the room, or finds other residuals.
    pub fn new(
        gpu: &'a Gpu,
        rows: &Rows<'a, '_>,
        steps: usize,
        [parameters, residuals]: [&[f64]; 2],
    ) -> Result<Option<Self>> {
        let device = gpu.has_f64().then(|| Device::new(gpu)).transpose()?.flatten();
        let Some(device) = device.filter(Device::has_f64) else { return Ok(None) };
        let build = || {
            let Some((stepper, found)) = Self::build(device, rows, steps, parameters)? else {
                return Ok(None);
            };
            let gap = (found - column(residuals)).norm_max();
            Ok((gap <= 1e-9 * column(residuals).norm_max() + 1e-12).then_some(stepper))
        };
        // Only within a self-test may the driver refuse a kernel.
        let kinds = Vec::from_iter(
            rows.sessions
                .iter()
                .map(|it| it.layout.architecture)
                .map(|it| (it.dims, it.activation)),
        );
        if gpu.passes(("stepper", kinds), || build().map(|_| true))? { build() } else { Ok(None) }
    }

    /// It comes with the residuals at these parameters.
    fn build(
        device: Device<'a>,
        rows: &Rows<'a, '_>,
        steps: usize,
        parameters: &[f64],
    ) -> Result<Option<(Self, Mat<f64>)>> {
        let matrices = |(session, (_, rows)): (&Session, &(usize, Vec<&Row>))| {
            row_matrices(session.layout.architecture, rows)
        };
        let matrices = Vec::from_iter(rows.sessions.iter().zip(&rows.networks).map(matrices));
        let (mut plan, mut given) = (Plan::default(), Vec::new());
        let mut load = |plan: &mut Plan, place: View, matrix| {
            given.push(matrix);
            let matrix = plan.give(matrix);
            plan.copy(place, matrix);
        };
        // `widen.wgsl` takes J to be the first that is kept.
        let (jacobian, transposed) = plan.keep(rows.parameters, rows.count());
        for (top, (strip, bands)) in rows.with_tops() {
            for &Band { first, entries } in bands {
                load(
                    &mut plan,
                    jacobian.get(first..first + entries.nrows(), top..top + strip.rows),
                    entries,
                );
            }
        }
        let networks = Vec::from_iter(matrices.iter().map(|own| {
            own.each_ref().map(|matrix| {
                let (place, kept) = plan.keep(matrix.nrows(), matrix.ncols());
                load(&mut plan, place, matrix.as_ref());
                kept
            })
        }));
        let resident =
            Resident { transposed, gram: plan.keep(rows.parameters, rows.parameters).1, networks };
        let Some(loading) = device.compile(plan, None) else { return Ok(None) };
        let plans = [resident.squaring(), resident.probing(rows), resident.trying(rows, steps)];
        let [Some(squaring), Some(probing), Some(program)] =
            plans.map(|it| device.compile(it, Some(&loading.store)))
        else {
            return Ok(None);
        };
        if loading.run(&given)?.is_none() {
            return Ok(None);
        }
        let mut linearise = rows.filling(device.gpu, &loading);
        linearise.extend(squaring.dispatches);
        let firsts = rows.networks.iter().map(|it| it.0).collect();
        let mut stepper = Self {
            sessions: rows.sessions,
            firsts,
            linearise,
            is_linearised: true,
            program,
            trace: 0.0,
        };
        stepper.set_weights(parameters);
        let found = probing.run_after(&stepper.linearise, &[column(parameters)])?;
        let Some(Ok([diagonal, residuals])) = found.map(<[_; 2]>::try_from) else {
            return Ok(None);
        };
        stepper.trace = diagonal.sum();
        Ok(Some((stepper, residuals)))
    }

    fn set_weights(&self, parameters: &[f64]) {
        self.sessions
            .iter()
            .zip(&self.firsts)
            .for_each(|(it, &first)| it.set_weights(&parameters[first..]));
    }

    /// Makes the next try linearise there.
    pub fn move_to(&mut self, parameters: &[f64]) {
        self.set_weights(parameters);
        self.is_linearised = false;
    }

    /// The parameters and the residuals after the step that J'J + `damping` gives for J'r + `pull`, and
    /// after each correction. `None` if rounding leaves no factor.
    pub fn try_steps(
        &mut self,
        [parameters, residuals, pull]: [&[f64]; 3],
        damping: f64,
    ) -> Result<Option<Vec<[Vec<f64>; 2]>>> {
        let before = if std::mem::replace(&mut self.is_linearised, true) {
            &[][..]
        } else {
            &self.linearise
        };
        let damping = [damping];
        let given: [MatRef<f64>; 4] = [parameters, residuals, pull, &damping].map(column);
        let Some(results) = self.program.run_after(before, &given)? else { return Ok(None) };
        self.trace = results[0].sum();
        let numbers = |pair: &[Mat<f64>; 2]| pair.each_ref().map(|it| it.col_as_slice(0).to_vec());
        Ok(Some(results[1..].as_chunks().0.iter().map(numbers).collect()))
    }
}

impl<'b> Rows<'_, 'b> {
    fn count(&self) -> usize {
        self.strips.iter().map(|it| it.0.rows).sum()
    }

    /// Each strip, after its first row.
    fn with_tops(&self) -> impl Iterator<Item = (usize, &(Strip, Vec<Band<'b>>))> {
        self.strips.iter().scan(0, |top, it| Some((std::mem::replace(top, *top + it.0.rows), it)))
    }

    /// The dispatches that write the networks' columns of J.
    fn filling(&self, gpu: &Gpu, loaded: &Program) -> Vec<Dispatch> {
        let places = Vec::from_iter(self.sessions.iter().map(Session::upload_places));
        let mut dispatches = Vec::new();
        for (top, (strip, _)) in self.with_tops() {
            for (ix, &[session, batch, first]) in strip.batches.iter().enumerate() {
                let (own, places) = (&self.sessions[session], &places[session]);
                let [start, pitch, stride] =
                    [top * self.parameters + first, self.parameters, own.layout.len()]
                        .map(|it| it as u32);
                let adds = strip.adds(ix).into();
                let (part, source) = (
                    gpu.uniform("part", &[Part { start, pitch, stride, adds }]),
                    own.jacobian_output(),
                );
                let groups = [places.len().div_ceil(THREADS), strip.rows];
                let widen = gpu.dispatch(
                    &widen_kernel(),
                    &[&part, places, &source.values, &loaded.store.0],
                    groups,
                );
                dispatches.extend([
                    source.batches[batch].clone(),
                    widen.costing(8 * strip.rows * places.len()),
                ]);
            }
        }
        dispatches
    }
}

impl Resident {
    fn squaring(&self) -> Plan {
        let mut plan = Plan::default();
        let [transposed, gram] = [self.transposed, self.gram].map(|it| plan.recall(it));
        plan.clear(gram);
        plan.add_lower_product(gram, transposed, transposed.transpose(), 1.0);
        plan
    }

    /// From parameters to the diagonal of J'J, and their residuals.
    fn probing(&self, rows: &Rows) -> Plan {
        let mut plan = Plan::default();
        let (parameters, gram) = (plan.given(rows.parameters, 1), plan.recall(self.gram));
        plan.bring_back(gram.diagonal());
        self.evaluator(&mut plan, rows)(&mut plan, parameters);
        plan
    }

    /// See [`Stepper::try_steps`]. With H = J'J + damping, each step is d = H^-1 t, and the next t is
    /// J'(r(w - d) + J d) + pull.
    fn trying(&self, rows: &Rows, steps: usize) -> Plan {
        let (mut plan, count) = (Plan::default(), rows.parameters);
        let [parameters, mut residuals, pull, damping] =
            [count, rows.count(), count, 1].map(|it| plan.given(it, 1));
        let [transposed, gram] = [self.transposed, self.gram].map(|it| plan.recall(it));
        plan.bring_back(gram.diagonal());
        let [lower, inverse] = [(); 2].map(|()| plan.scratch(count, count));
        plan.copy(lower, gram);
        plan.add(lower.diagonal(), damping.spread(lower.diagonal()));
        plan.cholesky(lower);
        // With the factor's inverse a step takes two dispatches, and not two for each of its blocks.
        plan.clear(inverse);
        plan.copy(inverse.diagonal(), plan.one.spread(inverse.diagonal()));
        plan.solve_lower(lower, inverse);

        let ([total, half, step], evaluate) =
            ([(); 3].map(|()| plan.scratch(count, 1)), self.evaluator(&mut plan, rows));
        plan.clear(total);
        for _ in 0..steps {
            plan.add(total, pull);
            plan.product(total, transposed, residuals, [1.0, 1.0]);
            plan.product(half, inverse, total, [1.0, 0.0]);
            plan.product(step, inverse.transpose(), half, [1.0, 0.0]);
            let moved = plan.bring_back(parameters);
            plan.sum(moved, step, [-1.0, 1.0]);
            residuals = evaluate(&mut plan, moved);
            // J'J d = t - damping d.
            plan.product(total, step, damping, [-1.0, 1.0]);
        }
        plan
    }

    /// What makes the residuals of some parameters a result.
    fn evaluator<'c>(
        &self,
        plan: &mut Plan,
        rows: &'c Rows,
    ) -> impl Fn(&mut Plan, View) -> View + use<'c> {
        let network = |(kept, (session, &(first, _))): (&[Kept; 4], (&Session, &(usize, _)))| {
            let (matrices, architecture) =
                (kept.map(|it| plan.recall(it)), session.layout.architecture);
            let room = [(); 2].map(|()| {
                plan.scratch(matrices[0].rows, architecture.width.max(architecture.outputs))
            });
            (architecture, first, matrices, room)
        };
        let networks = Vec::from_iter(
            self.networks.iter().zip(rows.sessions.iter().zip(&rows.networks)).map(network),
        );
        let jacobian = plan.recall(self.transposed).transpose();
        let strips = Vec::from_iter(rows.with_tops().map(|(top, (strip, _))| {
            (top..top + strip.rows, strip.batches.clone(), strip.given.clone())
        }));
        move |plan, parameters| {
            let own = |&(architecture, first, matrices, room): &(_, usize, _, _)| {
                plan.residuals(architecture, parameters.get(first.., ..), matrices, room)
            };
            let mut left = Vec::from_iter(networks.iter().map(own));
            let all = plan.result(jacobian.rows, 1);
            plan.clear(all);
            for (rows, batches, given) in &strips {
                let part = all.get(rows.clone(), ..);
                for &[session, ..] in batches {
                    plan.add(part, left[session].get(..rows.len(), ..));
                    left[session] = left[session].get(rows.len().., ..);
                }
                for columns in given {
                    plan.product(
                        part,
                        jacobian.get(rows.clone(), columns.clone()),
                        parameters.get(columns.clone(), ..),
                        [1.0, 1.0],
                    );
                }
            }
            all
        }
    }
}
