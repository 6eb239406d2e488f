//! The kernels of dense algebra against faer. These need an adapter.

use faer::Mat;
use rand::RngExt;

use crate::backend::algebra::{Algebra, Work};
use crate::backend::device::algebra::self_test;
use crate::backend::device::numbers::Number;
use crate::backend::device::{Device, Fault, Gpu, Plan};
use crate::placement::Place;
use crate::seed;

#[test]
fn each_kernel_matches_faer_on_random_and_awkward_sizes() {
    let (gpu, rng) = (Gpu::open(None).unwrap(), &mut seed::stream(3, seed::Purpose::Points));
    let mut shapes =
        vec![(1, 1), (1, 40), (16, 16), (33, 32), (17, 65), (513, 17), (8200, 3), (70, 131)];
    shapes.extend((0..6).map(|_| (rng.random_range(1..150), rng.random_range(1..100))));
    for number in Number::offered(&gpu) {
        for &(rows, columns) in &shapes {
            let errors = self_test::errors(Device::with(&gpu, number), rows, columns).unwrap();
            let is_right = errors.is_some_and(|all| all.iter().all(|&it| it < 100.0));
            assert!(is_right, "{number:?}, {rows} x {columns}: {errors:?}");
        }
    }
}

#[test]
fn a_matrix_that_is_indefinite_or_not_finite_gives_no_result() {
    let gpu = Gpu::open(None).unwrap();
    let device = Device::new(&gpu).unwrap().expect("it passes its self-test");
    for (last, has_factor) in [(2.0, true), (0.5, false), (f64::NAN, false)] {
        let mut plan = Plan::default();
        let given = plan.given(2, 2);
        let lower = plan.bring_back(given);
        plan.cholesky(lower);
        let matrix = Mat::from_fn(2, 2, |i, j| if i + j == 2 { last } else { 1.0 });
        assert_eq!(device.run(plan, &[matrix.as_ref()]).unwrap().is_some(), has_factor);
    }
}

#[test]
fn the_self_test_finds_a_slip_in_any_kernel() {
    for (file, slip) in [
        ("algebra/product", ["sums[n]", "sums[n & 14u]"]),
        ("algebra/sum", ["n += 64u", "n += 65u"]),
        ("algebra/cholesky", ["var k = 0u", "var k = 1u"]),
        ("algebra/solve", ["k < i;", "k + 1u < i;"]),
        ("algebra/reflect", ["var slice = 0u", "var slice = 1u"]),
        ("algebra/pivot", ["var other = 0u", "var other = 1u"]),
        ("algebra/project", ["task.rows + 1u, own, share", "task.rows + 1u, own, square"]),
    ] {
        let gpu = Gpu::open(None).unwrap();
        gpu.inject(Fault::Miscompiled(file, slip));
        let best = Number::offered(&gpu).next().unwrap();
        assert!(!self_test::passes(Device::with(&gpu, best)).unwrap(), "{file}");
    }
}

#[test]
fn only_large_dense_work_goes_to_a_card_of_its_own_unasked() {
    let (card, integrated) =
        (Gpu::posing_as_hardware(), Gpu::posing_as(wgpu::DeviceType::IntegratedGpu));
    let place =
        |gpu, operations, entries| Algebra::new(gpu, None).place(Work { operations, entries });
    assert_eq!(place(&card, 1e12, 1e8) == Place::Device, card.has_f64());
    for (gpu, operations, entries) in
        [(&card, 1e9, 1e3), (&card, 1e12, 1e10), (&integrated, 1e12, 1e8)]
    {
        assert_eq!(place(gpu, operations, entries), Place::Host);
    }
}
