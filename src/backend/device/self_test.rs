//! Chooses a schedule, among those whose kernels this driver has just shown to be right.
//!
//! The network's kernels, as training will use them, run once on random rows against the f64
//! reference. A wrong update only spoils the descent, which the host judges.

use std::collections::HashMap;
use std::sync::Mutex;

use faer::Mat;
use rand::RngExt;

use super::batches::{GPU_GROUPS, Purpose};
use super::gpu::Gpu;
use super::gradient::Gradient;
use super::gram::{Gram, Strip};
use super::kernel::Product;
use super::layout::Layout;
use super::session::Session;
use super::{Schedule, layered};
use crate::error::{Error, Result};
use crate::seed;
use crate::space::{Architecture, Order, Row, reference};

/// The most weights that one lane of the subgroup schedule holds. The kernel names each of them,
/// and compile time grows faster than its length.
const MOST_PER_LANE: usize = 800;
/// With more, it would take thousands of steps to win back that time from the layered schedule.
const GRADIENT_PER_LANE: usize = 500;
/// That kernel also writes out each layer, and past this depth takes many seconds to compile.
const DEEP: usize = 8;
/// Of each order. They fill no tile evenly.
const ROWS: usize = 19;
/// Rounding in f32 stays a hundred times below this.
const TOLERANCE: f64 = 1e-3;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Test {
    Network(Layout, Product),
    Gram,
}

/// Which tests a device has passed or failed.
#[derive(Default)]
pub(super) struct Verdicts(Mutex<HashMap<Test, bool>>);

impl Verdicts {
    /// Returns once no test is under way.
    pub fn wait(&self) {
        drop(self.0.lock());
    }
}

/// With no `wanted` schedule, it is the fastest that passes.
pub(super) fn choose_layout(
    gpu: &Gpu,
    architecture: Architecture,
    purpose: Purpose,
    wanted: Option<Schedule>,
) -> Result<Layout> {
    use Schedule::{Layered, Portable, Subgroup};
    let layout = |schedule: Schedule| possible(gpu, architecture, purpose, schedule);
    let compiles_soon = || layout(Subgroup).is_some_and(|it| it.per_lane() <= GRADIENT_PER_LANE);
    let (Architecture { depth, width, .. }, name) = (architecture, &gpu.adapter().name);
    let order: &[Schedule] = match (wanted, purpose, gpu.is_software()) {
        (Some(wanted), ..) if layout(wanted).is_none() => {
            let need = match wanted {
                Subgroup => format!("subgroups, and has a limit of {MOST_PER_LANE} weights a lane"),
                _ => format!(
                    "subgroups, storage textures, and depth * width below {}",
                    4 * layered::SIDE
                ),
            };
            return Err(Error::Input(format!(
                "`kernels: {wanted:?}` cannot run a {depth}x{width} network on {name}: it needs {need}"
            )));
        }
        (Some(wanted), ..) => &[wanted],
        (None, Purpose::Jacobian, true) if depth > DEEP => &[Portable, Subgroup],
        (None, Purpose::Jacobian, false) => &[Portable, Subgroup],
        (None, Purpose::Jacobian, true) => &[Subgroup, Portable],
        (None, Purpose::Gradient, false) => &[Portable, Layered, Subgroup],
        (None, Purpose::Gradient, true) if compiles_soon() && depth <= DEEP => {
            &[Subgroup, Layered, Portable]
        }
        (None, Purpose::Gradient, true) => &[Layered, Portable, Subgroup],
    };
    let product = match purpose {
        Purpose::Gradient => Product::Gradient,
        Purpose::Jacobian => Product::Jacobian,
    };
    // A compiler that fails on several rows a team may get the plainer kernel right.
    let with_plainer = |layout: Layout| [layout, Layout { own: 1, ..layout }];
    for layout in order.iter().copied().filter_map(layout).flat_map(with_plainer) {
        if passes(gpu, Test::Network(layout, product))? {
            return Ok(layout);
        }
    }
    Err(miscomputed(gpu, &format!("a {depth}x{width} network")))
}

/// `None` if the device lacks what the schedule needs, or the network is too large for it.
fn possible(
    gpu: &Gpu,
    architecture: Architecture,
    purpose: Purpose,
    schedule: Schedule,
) -> Option<Layout> {
    // On a software adapter, several rows a team would mostly add to the compile time.
    let several = purpose == Purpose::Gradient && !gpu.is_software();
    let layout =
        Layout { schedule, ..Layout::portable(architecture, gpu.workgroup_memory(), several) };
    match schedule {
        Schedule::Portable => Some(layout),
        Schedule::Subgroup => Some(Layout { lanes: gpu.lanes()?, ..layout })
            .filter(|layout| layout.per_lane() <= MOST_PER_LANE),
        Schedule::Layered => {
            (gpu.has_layers() && layout.planes() <= layered::SIDE).then_some(layout)
        }
    }
}

pub(super) fn miscomputed(gpu: &Gpu, what: &str) -> Error {
    let said: String =
        gpu.refusals().iter().map(|it| format!("\nits compiler said: {it}")).collect();
    Error::Run(format!(
        "the device {} failed its self-test: it computes {what} wrongly, or not at all; update its driver, or choose another with --adapter{said}",
        gpu.adapter().name
    ))
}

impl Session<'_> {
    /// Whether [`Session::residuals`] is right.
    pub fn has_right_residuals(&self) -> Result<bool> {
        passes(self.gpu, Test::Network(self.layout, Product::Residuals))
    }
}

pub(super) fn trusts_gram(gpu: &Gpu) -> Result<bool> {
    Ok(gpu.has_long_integers() && passes(gpu, Test::Gram)?)
}

fn passes(gpu: &Gpu, test: Test) -> Result<bool> {
    let mut verdicts = gpu.findings.verdicts.0.lock().expect("the test does not panic");
    if let Some(&verdict) = verdicts.get(&test) {
        return Ok(verdict);
    }
    // A device that is already lost would fail every test.
    gpu.check_health()?;
    let run = || match test {
        Test::Network(layout, product) => network(gpu, layout, product),
        Test::Gram => gram(gpu),
    };
    let verdict = gpu.attempt(run).unwrap_or(Ok(false))?;
    verdicts.insert(test, verdict);
    gpu.check_health().map(|()| verdict)
}

/// Derivatives are compared along one random direction, which every weight has a part in.
fn network(gpu: &Gpu, layout: Layout, product: Product) -> Result<bool> {
    let (architecture, rng) = (layout.architecture, &mut seed::stream(0, seed::Purpose::Probes));
    let network = reference::random_network(architecture, rng);
    let direction: Vec<f64> = network.weights.iter().map(|_| rng.random_range(-1.0..1.0)).collect();
    let runs = [Order::Full, Order::Value].map(|order| {
        (0..ROWS).map(|_| reference::random_row(architecture, order, rng)).collect::<Vec<Row>>()
    });
    let (residuals, slopes): (Vec<f64>, Vec<f64>) =
        runs.iter().flatten().map(|row| reference::along(&network, row, &direction)).unzip();
    let purpose = if product == Product::Gradient { Purpose::Gradient } else { Purpose::Jacobian };
    let session = Session::with_layout(gpu, layout, &[vec![&runs[0], &runs[1]]], purpose);
    session.set_weights(&network.weights);

    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let [r, s] = [&residuals, &slopes].map(|values| dot(values, values).sqrt());
    let near = |found: f64, expected: f64, size: f64| (found - expected).abs() <= TOLERANCE * size;
    let all_near = |found: &[f64], expected: &[f64], size: f64| {
        found.iter().zip(expected).all(|(&found, &expected)| near(found, expected, size))
    };
    Ok(match product {
        Product::Gradient => {
            let is_right = |session: &Session, repeats: f64| -> Result<bool> {
                let (loss, gradient) = Gradient::new(session).at(&network.weights)?;
                let slope = dot(&gradient, &direction) / repeats;
                Ok(near(loss / repeats, r * r, r * r)
                    && near(slope, 2.0 * dot(&residuals, &slopes), r * s))
            };
            // On a GPU it takes many rows to reach a workgroup's second tile, and the sum of many shares.
            let with_many = || {
                let repeats = GPU_GROUPS * layout.tile() / ROWS + 1;
                let [full, value] = runs.each_ref().map(|rows| rows.repeat(repeats));
                is_right(
                    &Session::with_layout(gpu, layout, &[vec![&full, &value]], purpose),
                    repeats as f64,
                )
            };
            is_right(&session, 1.0)? && (gpu.is_software() || with_many()?)
        }
        Product::Jacobian => {
            let mut found = Vec::new();
            for batch in 0..session.batches.len() {
                session.jacobian(batch, |rows| {
                    found.extend(
                        rows.chunks(layout.len()).map(|row| dot(&session.gather(row), &direction)),
                    )
                })?;
            }
            all_near(&found, &slopes, s)
        }
        Product::Residuals => all_near(&session.residuals()?, &residuals, r),
    })
}

/// The factors are whole numbers, which no rounding changes, so every bit of the sums must be right.
fn gram(gpu: &Gpu) -> Result<bool> {
    let (rows, count, rng) = (4 * ROWS, 2 * ROWS, &mut seed::stream(0, seed::Purpose::Probes));
    let mut random = |columns| {
        Mat::from_fn(2 * rows, columns, |_, _| f64::from(rng.random_range(-1 << 22..1 << 22)))
    };
    let (slopes, residuals) = (random(count), random(2));
    let strip = || Strip { rows, batches: Vec::new(), given: vec![0..ROWS, ROWS..count] };
    let mut gram = Gram::keeping(gpu, &[], &[strip(), strip()], [count, 2], usize::MAX);
    for strip in 0..2 {
        let given = |first| slopes.submatrix(strip * rows, first, rows, ROWS).transpose();
        gram.give(strip, [0, ROWS].map(given).into_iter());
    }
    let mut square = Mat::zeros(count, count);
    square.copy_from_triangular_lower(slopes.transpose() * &slopes);
    Ok(gram.square()? == square
        && gram.project(residuals.as_ref())? == slopes.transpose() * &residuals)
}
