//! The network's kernels, as training will use them, run once on random rows against the f64
//! reference. Adam's update is not tested: a wrong one only spoils the descent, which the host judges.

use minijinja::context;
use rand::RngExt;

use super::batches::{GPU_GROUPS, Purpose};
use super::gradient::Gradient;
use super::layout::{self, Layout};
use super::session::{Product, Session};
use crate::backend::device::runtime::{Gpu, Kernel};
use crate::deadline::Deadline;
use crate::error::Result;
use crate::seed;
use crate::space::{Order, Row, reference};

/// Of each order. They fill no tile evenly.
const ROWS: usize = 19;
/// Rounding in f32 stays a hundred times below this.
const TOLERANCE: f64 = 1e-3;

pub fn probe_kernel(lanes: usize) -> Kernel {
    Kernel::new("network/probe.wgsl", context! { lanes })
}

/// [`layout::lanes`], if the device has shown that so many invocations are one subgroup.
pub fn trusted_lanes(gpu: &Gpu) -> Option<usize> {
    let lanes = layout::lanes(gpu)?;
    let probe = || {
        let partners = gpu.zeros::<[u32; 2]>("partners", lanes);
        let dispatch = gpu.dispatch(&probe_kernel(lanes), &[&partners], [1, 1]);
        let found = gpu.until(Deadline::default()).read([&dispatch], &partners)?;
        let last = lanes as u32 - 1;
        Ok(found.into_iter().eq((0..=last).map(|lane| [lane, lane ^ last])))
    };
    gpu.passes("subgroups", probe).ok()?.then_some(lanes)
}

pub(super) fn passes(gpu: &Gpu, layout: Layout, product: Product) -> Result<bool> {
    gpu.passes((layout, product), || matches_reference(gpu, layout, product))
}

/// Derivatives are compared along one random direction d, which every weight has a part in: the
/// Jacobian by J d, and the gradient by 2 r'J d.
fn matches_reference(gpu: &Gpu, layout: Layout, product: Product) -> Result<bool> {
    let (architecture, rng) = (layout.architecture, &mut seed::stream(0, seed::Purpose::Probes));
    let network = reference::random_network(architecture, rng);
    let direction: Vec<f64> = network.weights.iter().map(|_| rng.random_range(-1.0..1.0)).collect();
    let runs = [Order::Full, Order::Value].map(|order| {
        (0..ROWS).map(|_| reference::random_row(architecture, order, rng)).collect::<Vec<Row>>()
    });
    let (residuals, derivatives): (Vec<f64>, Vec<f64>) =
        runs.iter().flatten().map(|row| reference::along(&network, row, &direction)).unzip();
    let session = |repeats: usize, purpose: Purpose| {
        let [full, value] = runs.each_ref().map(|rows| rows.repeat(repeats));
        let session = Session::with_layout(gpu, layout, &[vec![&full, &value]], purpose);
        session.set_weights(&network.weights);
        session
    };
    let gradient_is_right = |repeats: usize| -> Result<bool> {
        let session = session(repeats, Purpose::Gradient);
        let (loss, gradient) = Gradient::new(&session).at(&network.weights)?;
        let (loss, derivative) =
            (loss / repeats as f64, dot(&gradient, &direction) / repeats as f64);
        let miss = derivative - 2.0 * dot(&residuals, &derivatives);
        Ok(are_near(&[loss], &[dot(&residuals, &residuals)])
            && miss.abs() <= TOLERANCE * norm(&residuals) * norm(&derivatives))
    };
    Ok(match product {
        Product::Residuals => are_near(&session(1, Purpose::Jacobian).residuals()?, &residuals),
        Product::Jacobian => {
            let (session, mut found) = (session(1, Purpose::Jacobian), Vec::new());
            let along = |row: &[f32]| dot(&session.gather(row), &direction);
            for batch in 0..session.batches.len() {
                session
                    .jacobian(batch, |rows| found.extend(rows.chunks(layout.len()).map(along)))?;
            }
            are_near(&found, &derivatives)
        }
        // On a GPU it takes many rows to reach a workgroup's second tile, and the sum of many shares.
        Product::Gradient => {
            let many = GPU_GROUPS * layout.tile() / ROWS + 1;
            gradient_is_right(1)? && (gpu.is_software() || gradient_is_right(many)?)
        }
    })
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn norm(values: &[f64]) -> f64 {
    dot(values, values).sqrt()
}

fn are_near(found: &[f64], expected: &[f64]) -> bool {
    let bound = TOLERANCE * norm(expected);
    found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() <= bound)
}
