//! Each kernel, under each schedule, against the f64 reference. These need an adapter.

use std::ops::ControlFlow;
use std::sync::LazyLock;

use faer::Mat;
use glam::{DMat3, DVec3};
use rand::RngExt;

use crate::backend::device::gram::Shape;
use crate::backend::device::numbers::Number;
use crate::backend::device::runtime::{Kernel, WORK};
use crate::backend::device::{
    Adam, AdamState, Gpu, Gradient, Gram, Layers, Purpose, Session, Strip,
};
use crate::placement::Schedule;
use crate::seed;
use crate::space::Activation::{self, Sin, Tanh};
use crate::space::{
    Architecture, Frame, Network, Order, Probe, Row, SineLayer, Smear, Taylor, reference,
};

static GPU: LazyLock<Gpu> = LazyLock::new(|| Gpu::open(None).expect("the tests need an adapter"));

const SCHEDULES: [Schedule; 3] = [Schedule::Portable, Schedule::Subgroup, Schedule::Layered];

/// Those that the adapter has the features for. It has those of the portable one.
fn offered(schedules: &[Schedule]) -> impl Iterator<Item = Schedule> + Clone {
    schedules.iter().copied().filter(|&schedule| GPU.offers(schedule))
}

#[test]
fn every_schedule_is_tested_on_vulkan() {
    assert!(GPU.adapter().backend != "Vulkan" || offered(&SCHEDULES).eq(SCHEDULES));
}

fn shape(
    dims: usize,
    outputs: usize,
    depth: usize,
    width: usize,
    activation: Activation,
) -> Architecture {
    Architecture { dims, outputs, depth, width, activation }
}

/// A network, and `count` rows of each order.
fn case(architecture: Architecture, count: usize) -> (Network, Vec<Row>) {
    let rng = &mut seed::stream(architecture.parameters() as u64, seed::Purpose::Weights);
    let network = reference::random_network(architecture, rng);
    let orders =
        [Order::Full, Order::Value].into_iter().flat_map(|order| std::iter::repeat_n(order, count));
    (network, orders.map(|order| reference::random_row(architecture, order, rng)).collect())
}

fn session<'a>(
    network: &Network,
    rows: &[Row],
    purpose: Purpose,
    schedule: Schedule,
) -> Session<'a> {
    let session = Session::new(
        &GPU,
        network.architecture,
        &rows.chunk_by(|a, b| a.order == b.order).collect::<Vec<_>>(),
        purpose,
        Some(schedule),
    )
    .unwrap();
    assert_eq!(session.schedule(), schedule);
    session.set_weights(&network.weights);
    session
}

fn device_jacobian(session: &Session) -> Mat<f64> {
    let (batches, places) = (session.batches(), session.places());
    let mut jacobian = Mat::zeros(batches.last().unwrap().end, places.len());
    for (ix, rows) in batches.into_iter().enumerate() {
        let values = session.jacobian(ix, <[f32]>::to_vec).unwrap();
        for (values, row) in values.chunks(values.len() / rows.len()).zip(rows) {
            places
                .iter()
                .enumerate()
                .for_each(|(column, &place)| jacobian[(row, column)] = values[place].into());
        }
    }
    jacobian
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64, what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}");
    let size = expected.iter().fold(0.0, |size, value| value.abs().max(size));
    assert!(size > 0.0, "{what} is all zero");
    for (ix, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!(
            (found - expected).abs() <= tolerance * size,
            "{what}[{ix}]: {found}, expected {expected}"
        );
    }
}

fn flat(matrix: &Mat<f64>) -> Vec<f64> {
    matrix.col_iter().flat_map(|column| column.iter().copied()).collect()
}

/// Checks all three products. For a large network it checks an even spread of the weights.
fn check_products(architecture: Architecture, count: usize, schedules: &[Schedule]) {
    let (network, rows) = case(architecture, count);
    let stride = (architecture.parameters().pow(2) * count).div_ceil(8_000_000) | 1;
    let columns: Vec<usize> = (0..architecture.parameters()).rev().step_by(stride).collect();
    let residuals: Vec<f64> = rows.iter().map(|row| reference::residual(&network, row)).collect();
    let jacobian = Mat::from_fn(rows.len(), columns.len(), |row, ix| {
        reference::derivative(&network, &rows[row], columns[ix])
    });
    let gradient =
        2.0 * jacobian.transpose() * Mat::from_fn(rows.len(), 1, |row, _| residuals[row]);

    for schedule in offered(schedules) {
        let what = |product: &str| format!("{product} of {architecture:?} under {schedule:?}");
        let by_rows = session(&network, &rows, Purpose::Jacobian, schedule);
        assert_close(&by_rows.residuals().unwrap(), &residuals, 1e-5, &what("residuals"));
        let found = device_jacobian(&by_rows);
        let found = Mat::from_fn(rows.len(), columns.len(), |row, ix| found[(row, columns[ix])]);
        assert_close(&flat(&found), &flat(&jacobian), 1e-5, &what("Jacobian"));

        let summed = session(&network, &rows, Purpose::Gradient, schedule);
        let (loss, found) = Gradient::new(&summed).at(&network.weights).unwrap();
        assert_close(&[loss], &[residuals.iter().map(|r| r * r).sum()], 1e-5, &what("loss"));
        assert_close(
            &columns.iter().map(|&ix| found[ix]).collect::<Vec<_>>(),
            &flat(&gradient),
            2e-5,
            &what("gradient"),
        );
    }
}

#[test]
fn a_width_that_divides_nothing() {
    check_products(shape(2, 1, 3, 11, Sin), 37, &SCHEDULES);
}

#[test]
fn tanh() {
    check_products(shape(2, 1, 2, 16, Tanh), 29, &SCHEDULES);
}

#[test]
fn one_neuron_and_one_row() {
    check_products(shape(2, 1, 1, 1, Sin), 1, &SCHEDULES);
}

#[test]
fn three_dimensions_and_two_outputs() {
    check_products(shape(3, 2, 2, 7, Sin), 19, &SCHEDULES);
}

#[test]
fn a_deep_network() {
    check_products(shape(2, 1, 40, 5, Tanh), 3, &[Schedule::Portable, Schedule::Layered]);
}

#[test]
fn the_widest_network() {
    check_products(
        shape(2, 1, 2, crate::limits::WIDTH, Sin),
        2,
        &[Schedule::Portable, Schedule::Layered],
    );
}

/// A GPU's teams take several rows at a time: three here, and the last tile is not full.
#[test]
fn the_gradient_in_a_gpus_tiles() {
    let (gpu, (network, rows)) = (Gpu::posing_as_hardware(), case(shape(2, 1, 2, 43, Sin), 17));
    let (runs, schedule) = ([&rows[..17], &rows[17..]], Some(Schedule::Portable));
    let tiled =
        Session::new(&gpu, network.architecture, &runs, Purpose::Gradient, schedule).unwrap();
    assert_eq!(tiled.layout.own, 3);
    let (loss, found) = Gradient::new(&tiled).at(&network.weights).unwrap();
    let residuals: Vec<f64> = rows.iter().map(|row| reference::residual(&network, row)).collect();
    assert_close(&[loss], &[residuals.iter().map(|r| r * r).sum()], 1e-5, "loss");
    let derivative = |weight: usize| {
        let terms = rows.iter().zip(&residuals);
        terms.map(|(row, r)| 2.0 * r * reference::derivative(&network, row, weight)).sum::<f64>()
    };
    let expected: Vec<f64> = (0..found.len()).step_by(3).map(derivative).collect();
    assert_close(&Vec::from_iter(found.into_iter().step_by(3)), &expected, 2e-5, "gradient");
}

#[test]
fn activations_hold_far_from_zero() {
    for activation in [Sin, Tanh] {
        let network = Network {
            architecture: shape(2, 1, 1, 1, activation),
            weights: vec![1.0, 0.0, 0.0, 1.0, 0.0],
        };
        let rows: Vec<Row> =
            (-4000..4000).map(|ix| Row::value_at(glam::DVec3::X * f64::from(ix) / 32.0)).collect();
        let found =
            session(&network, &rows, Purpose::Jacobian, Schedule::Portable).residuals().unwrap();
        assert_close(&found, &network.residuals(&rows), 8e-6, &format!("{activation:?}"));
        let near = 3900..4100;
        assert_close(
            &found[near.clone()],
            &network.residuals(&rows[near]),
            4e-7,
            &format!("{activation:?} near 0"),
        );
    }
}

/// More rows than one invocation could loop over on Mesa 22, in several batches.
#[test]
fn many_rows_are_all_counted_and_the_bits_repeat() {
    let (network, rows) = case(shape(2, 1, 3, 11, Sin), 250_000);
    let expected: f64 = network.residuals(&rows).iter().map(|r| r * r).sum();
    for schedule in offered(&SCHEDULES) {
        let session = session(&network, &rows, Purpose::Gradient, schedule);
        assert!(session.batches().len() > 2);
        let gradient = Gradient::new(&session);
        let first = gradient.at(&network.weights).unwrap();
        assert_close(&[first.0], &[expected], 1e-5, "loss");
        assert_eq!(gradient.at(&network.weights).unwrap(), first);
    }
}

#[test]
fn adam_follows_its_definition_and_keeps_the_best_weights() {
    const STEPS: usize = 40;
    let (start, rows) = case(shape(2, 1, 3, 11, Sin), 37);
    let rate = |step: usize| 0.02 / (1.0 + step as f64 / 20.0);
    for schedule in offered(&SCHEDULES) {
        let session = session(&start, &rows, Purpose::Gradient, schedule);
        let (mut weights, mut moments) =
            (start.weights.clone(), vec![(0.0, 0.0); start.weights.len()]);
        let (gradient, mut visited) = (Gradient::new(&session), Vec::new());
        for step in 0..STEPS {
            let (loss, at_step) = gradient.at(&weights).unwrap();
            visited.push((loss, weights.clone()));
            for ((weight, (m, v)), g) in weights.iter_mut().zip(&mut moments).zip(at_step) {
                (*m, *v) = (0.9 * *m + 0.1 * g, 0.999 * *v + 0.001 * g * g);
                let unbiased = |moment: f64, beta: f64| moment / (1.0 - beta.powi(step as i32 + 1));
                *weight -= rate(step) * unbiased(*m, 0.9) / (unbiased(*v, 0.999).sqrt() + 1e-8);
            }
        }

        let mut losses = Vec::new();
        let mut observe = |loss: &[f64]| {
            losses.push(loss[0]);
            ControlFlow::Continue(())
        };
        // Half of the steps, and the rest from the state that they leave.
        let first = AdamState::new(start.weights.clone());
        let half = Adam::new(&session, std::slice::from_ref(&first))
            .run(STEPS / 2, rate, &mut observe)
            .unwrap();
        let best = Adam::new(&session, &half).run(STEPS, rate, observe).unwrap().remove(0).best;
        let mut on_host = first;
        on_host
            .run(|weights| gradient.at(weights), STEPS, rate, |_| ControlFlow::Continue(()))
            .unwrap();
        assert_close(&on_host.best, &best, 1e-3, "the host's weights");
        assert_close(
            &losses,
            &visited.iter().map(|state| state.0).collect::<Vec<_>>(),
            1e-4,
            "losses",
        );
        assert_close(
            &best,
            &visited.iter().min_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1,
            1e-3,
            "weights",
        );
    }
}

#[test]
fn copies_in_one_dispatch_each_give_the_bits_that_they_would_alone() {
    let (architecture, rng) =
        (shape(2, 1, 3, 11, Sin), &mut seed::stream(7, seed::Purpose::Weights));
    let mut run = |order, count| {
        (0..count).map(|_| reference::random_row(architecture, order, rng)).collect::<Vec<Row>>()
    };
    let rows: Vec<[Vec<Row>; 2]> =
        (0..3).map(|_| [run(Order::Full, 1300), run(Order::Value, 37)]).collect();
    let copies: Vec<Vec<&[Row]>> =
        rows.iter().map(|runs| runs.iter().map(Vec::as_slice).collect()).collect();
    let starts: Vec<AdamState> = (0..3)
        .map(|_| AdamState::new(reference::random_network(architecture, rng).weights))
        .collect();
    for schedule in offered(&SCHEDULES[..2]) {
        let train = |copies: &[Vec<&[Row]>], starts: &[AdamState]| {
            let session =
                Session::with_copies(&GPU, architecture, copies, Purpose::Gradient, Some(schedule))
                    .unwrap();
            Adam::new(&session, starts).run(5, |_| 0.01, |_| ControlFlow::Continue(())).unwrap()
        };
        let alone: Vec<AdamState> =
            (0..3).flat_map(|ix| train(&copies[ix..=ix], &starts[ix..=ix])).collect();
        assert!(
            train(&copies, &starts) == alone && alone[0].best != starts[0].best,
            "{schedule:?}"
        );
    }
}

#[test]
fn adam_that_diverges_returns_its_best_finite_weights() {
    let (start, rows) = case(shape(2, 1, 3, 11, Sin), 37);
    let session = session(&start, &rows, Purpose::Gradient, Schedule::Portable);
    let mut last = 0.0;
    let observe = |loss: &[f64]| {
        last = loss[0];
        ControlFlow::Continue(())
    };
    let best = Adam::new(&session, &[AdamState::new(start.weights.clone())])
        .run(20, |_| 1e30, observe)
        .unwrap()
        .remove(0)
        .best;
    assert!(!last.is_finite());
    assert_eq!(best, start.weights);
}

/// The columns of two networks, with three that are given between them and one that no row has.
#[test]
fn the_device_forms_the_gram_matrix_and_the_gradients() {
    const ROWS: usize = 75;
    let cases = [shape(2, 1, 2, 5, Tanh), shape(2, 1, 1, 3, Sin)].map(|shape| case(shape, ROWS));
    let given = cases[0].0.weights.len()..cases[0].0.weights.len() + 3;
    let (starts, count) = ([0, given.end + 1], given.end + 1 + cases[1].0.weights.len());
    let batches = |batches: &[[usize; 2]]| {
        batches.iter().map(|&[session, batch]| [session, batch, starts[session]]).collect()
    };
    let strips = [
        Strip { rows: ROWS, batches: batches(&[[1, 0], [0, 1]]), given: vec![given.clone()] },
        Strip { rows: ROWS, batches: batches(&[[0, 0], [0, 1]]), given: Vec::new() },
    ];
    if !GPU.has_long_integers() {
        return assert!(Gram::new(&GPU, &[], &[], count, 5).unwrap().is_none());
    }
    let rng = &mut seed::stream(3, seed::Purpose::Probes);
    let mut jacobian = Mat::<f64>::zeros(2 * ROWS, count);
    for (ix, strip) in strips.iter().enumerate() {
        for &[session, batch, start] in &strip.batches {
            let (network, rows) = &cases[session];
            let mut own = jacobian.submatrix_mut(ix * ROWS, start, ROWS, network.weights.len());
            own += Mat::from_fn(ROWS, network.weights.len(), |row, weight| {
                reference::derivative(network, &rows[batch * ROWS + row], weight)
            });
        }
    }
    let block = Mat::from_fn(3, ROWS, |_, _| rng.random_range(-1.0..1.0));
    jacobian.submatrix_mut(0, given.start, ROWS, 3).copy_from(block.transpose());
    let residuals = Mat::from_fn(2 * ROWS, 5, |_, _| rng.random_range(-1e-40..1e-40));
    let mut matrix = Mat::zeros(count, count);
    matrix.copy_from_triangular_lower(jacobian.transpose() * &jacobian);

    for (kept_bytes, schedule) in
        [0, 4 * ROWS * count, usize::MAX].into_iter().zip(offered(&SCHEDULES).cycle())
    {
        let sessions =
            cases.each_ref().map(|case| session(&case.0, &case.1, Purpose::Jacobian, schedule));
        let shape = Shape { parameters: count, width: 5 };
        let mut gram = Gram::keeping(&GPU, &sessions, &strips, shape, kept_bytes);
        gram.give(0, [block.as_ref()].into_iter());
        // The second time, nothing may be left of the first.
        for _ in 0..2 {
            assert_close(&flat(&gram.square().unwrap()), &flat(&matrix), 1e-5, "J'J");
            let found = gram.project(residuals.as_ref()).unwrap();
            assert_close(&flat(&found), &flat(&(jacobian.transpose() * &residuals)), 1e-5, "J'R");
        }
    }
}

/// Two columns differ by 1e-6 of their size, so J'J tells them apart only in its twelfth digit.
#[test]
fn the_gram_matrix_keeps_small_directions_at_any_scale_and_shows_infinities() {
    const ROWS: usize = 3000;
    let strips = [Strip { rows: ROWS, batches: Vec::new(), given: vec![0..2, 2..3] }];
    let Some(mut gram) = Gram::new(&GPU, &[], &strips, 3, 1).unwrap() else {
        return assert!(!GPU.has_long_integers());
    };
    let entry = |column: usize, row: usize| {
        f64::from(((row as f64).sin() + 1e-6 * (column * row) as f64 % 2e-6) as f32)
    };
    let gap: f64 = (0..ROWS).map(|row| (entry(0, row) - entry(1, row)).powi(2)).sum();
    for size in [2f64.powi(-40), 1.0, 2f64.powi(40)] {
        let block = size * Mat::from_fn(2, ROWS, entry);
        let infinite = Mat::from_fn(1, ROWS, |_, row| 1.0 / row as f64);
        gram.give(0, [block.as_ref(), infinite.as_ref()].into_iter());
        let matrix = gram.square().unwrap();
        let found = matrix[(0, 0)] - 2.0 * matrix[(1, 0)] + matrix[(1, 1)];
        assert_close(&[found], &[size * size * gap], 1e-2, "the gap");
        assert!(matrix.row(2).iter().all(|entry| entry.is_nan()));
    }
}

#[test]
fn a_sum_over_several_submits_starts_from_zero_once() {
    let output = GPU.zeros::<u32>("count", 1);
    let increment = Kernel::new("runtime/receipt.wgsl", minijinja::context! {});
    let add = GPU.dispatch(&increment, &[&output], [1, 1]).costing(WORK / 2);
    for count in [25, 3] {
        let sum = GPU.sum(vec![&add; count], &output, <[u32]>::to_vec).unwrap();
        assert_eq!(sum, [count as u32]);
    }
}

#[test]
fn a_self_test_runs_once_for_each_key_and_one_that_errs_runs_again() {
    let gpu = Gpu::open(None).unwrap();
    let failing = || Err(crate::error::Error::Interrupted("overdue".into()));
    assert!(gpu.passes(("kernel", 1), failing).is_err());
    assert!(gpu.passes(("kernel", 1), || Ok(true)).unwrap());
    assert!(!gpu.passes(("kernel", 2), || Ok(false)).unwrap());
    let again = [1, 2].map(|variant| gpu.passes(("kernel", variant), failing).unwrap());
    assert_eq!(again, [true, false]);
}

#[test]
fn the_spread_force_is_the_sum_of_cosine_deltas() {
    use glam::DVec3;
    use num_complex::Complex64 as C;
    let rng = &mut seed::stream(5, seed::Purpose::Probes);
    for dims in [2, 3] {
        let (h, origin) = (0.07e-3, DVec3::new(500.0, -3.0, 0.0));
        let mut point = || {
            origin
                + 1e-3
                    * DVec3::new(
                        rng.random(),
                        rng.random(),
                        (dims - 2) as f64 * rng.random::<f64>(),
                    )
        };
        let markers: Vec<(DVec3, C)> =
            (0..77).map(|ix| (point(), 1e-40 * C::cis(ix.into()))).collect();
        let points: Vec<DVec3> = (0..1001).map(|_| point()).collect();
        let delta = |r: f64| {
            f64::from(r.abs() < 2.0 * h) * (1.0 + (std::f64::consts::PI * r / (2.0 * h)).cos())
                / (4.0 * h)
        };
        let expected = points.iter().map(|&point| {
            markers
                .iter()
                .map(|&(at, force)| {
                    force * (0..dims).map(|axis| delta((point - at)[axis])).product::<f64>()
                })
                .sum::<C>()
        });
        let parts = |values: Vec<C>| {
            values.iter().flat_map(|value| [value.re, value.im]).collect::<Vec<_>>()
        };
        let expected = parts(expected.collect());
        assert_close(
            &parts(GPU.spread([&Smear { dims, h, markers }], &points).unwrap()),
            &expected,
            1e-5,
            "source",
        );
    }
}

/// Lattices and evanescent waves, on counts of rows that fill no workgroup or several dispatches, and
/// with operators far outside the range of an f32.
#[test]
fn layers_match_the_host_in_each_kind_of_number() {
    let rng = &mut seed::stream(5, seed::Purpose::Points);
    for (dims, count, size) in [(2, 1usize, 1.0), (2, 3001, 1e90), (3, 67, 1e-90), (3, 258, 1.0)] {
        let mut vector = |size: f64| {
            size * DVec3::from(
                [0, 1, 2].map(|axis| f64::from(axis < dims) * rng.random_range(-1.0..1.0)),
            )
        };
        let mut layer = SineLayer::lattice(dims, 1, [9.7, 3.1][dims - 2], vector(2.0));
        let points = Vec::from_iter((0..count).map(|_| vector(1.0)));
        let operator = |_| {
            let [a, b] = [vector(1.0), vector(size)];
            let outer = DMat3::from_cols(a.x * b, a.y * b, a.z * b);
            Taylor {
                value: vector(size).x,
                gradient: vector(size),
                hessian: outer + outer.transpose(),
            }
        };
        let operators = Vec::from_iter((0..count).map(operator));
        if count.is_multiple_of(2) || count == 1 {
            layer.runs.iter_mut().for_each(|run| run.growth = vector(9.0));
        }
        let amplitudes = Vec::from_iter((0..layer.neurons()).map(|_| vector(1.0).x));
        let probe = Probe {
            layer: &layer,
            frame: &Frame::IDENTITY,
            points: &points,
            operators: &operators,
        };
        for number in Number::offered(&GPU) {
            let layers =
                Layers::with(&GPU, dims, number).unwrap().expect("it passes its self-test");
            let (tolerance, what) =
                (100.0 * number.rounding(), format!("{number:?} at {count} points"));
            assert_close(
                &flat(&layers.rows(&[probe]).unwrap()[0]),
                &flat(&probe.rows()),
                tolerance,
                &what,
            );
            let values = layers.values(&[(probe, &amplitudes)]).unwrap();
            assert_close(&values[0], &probe.values(&amplitudes), tolerance, &what);
        }
    }
}
