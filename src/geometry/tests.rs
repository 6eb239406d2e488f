use std::f64::consts::{PI, TAU};

use glam::{DVec2, DVec3, dvec2, dvec3};
use proptest::prelude::*;

use super::{Ellipse, Region, Sampler, Shape, Sides, Solid, Track};
use crate::seed::{self, Purpose, property_config};

fn at(x: f64, y: f64) -> DVec3 {
    dvec3(x, y, 0.0)
}

fn rectangle(x: (f64, f64), y: (f64, f64)) -> Shape {
    Shape::block(at(x.0, y.0), at(x.1, y.1), 2)
}

fn square() -> Shape {
    rectangle((0.0, 1.0), (0.0, 1.0))
}

fn polygon(vertices: &[(f64, f64)]) -> Shape {
    Shape::Polygon(vertices.iter().map(|&(x, y)| dvec2(x, y)).collect::<Vec<_>>().into())
}

fn disc(x: f64, y: f64, radius: f64) -> Shape {
    Shape::Ellipse(Ellipse::disc(dvec2(x, y), radius))
}

/// r = 1 + 0.3 cos(5 t), anticlockwise if `turn` is positive.
fn star(turn: f64) -> Shape {
    let curve = |share: f64| {
        let (t, unit) = (turn * share, DVec2::from_angle(turn * share));
        let radius = 1.0 + 0.3 * (5.0 * t).cos();
        Ok::<_, ()>((radius * unit, turn * (radius * unit.perp() - 1.5 * (5.0 * t).sin() * unit)))
    };
    Shape::Polygon(Track::along([0.0, 1.0], curve).unwrap().unwrap().closed().unwrap())
}

fn omega() -> Region {
    Region::new(Shape::Difference(vec![square(), rectangle((0.0, 0.875), (0.125, 0.875))])).unwrap()
}

#[test]
fn areas_and_lengths_are_right_where_outlines_coincide() {
    let l_shape = [
        (0.0, 0.0),
        (2.0, 0.0),
        (2.0, 1.0),
        (2.0, 1.0),
        (1.0, 1.0),
        (1.0, 2.0),
        (0.0, 2.0),
        (0.0, 0.0),
    ];
    for (shape, area, length) in [
        (omega().shape, 0.34375, 5.75),
        (Shape::Union(vec![square(), rectangle((1.0, 2.0), (0.0, 1.0))]), 2.0, 6.0),
        (Shape::Union(vec![square(), rectangle((0.5, 2.0), (0.0, 1.0)), square()]), 2.0, 6.0),
        (
            Shape::Intersection(vec![disc(0.0, 0.0, 1.0), rectangle((0.0, 1e6), (-1e6, 1e6))]),
            PI / 2.0,
            PI + 2.0,
        ),
        (
            Shape::Difference(vec![square(), disc(0.5, 0.5, 0.01)]),
            1.0 - PI * 1e-4,
            4.0 + TAU * 0.01,
        ),
        (polygon(&l_shape), 3.0, 8.0),
        (polygon(&l_shape.into_iter().rev().collect::<Vec<_>>()), 3.0, 8.0),
    ] {
        let region = Region::new(shape).unwrap();
        assert!((region.measure - area).abs() < 2e-5, "area {} for {area}", region.measure);
        assert!(
            (region.outline.measure() - length).abs() < 2e-5,
            "length {} for {length}",
            region.outline.measure()
        );
    }
}

#[test]
fn empty_shapes_are_no_regions() {
    for shape in [
        Shape::Difference(vec![square(), square()]),
        Shape::Intersection(vec![square(), rectangle((1.0, 2.0), (0.0, 1.0))]),
        Shape::Intersection(vec![disc(0.0, 0.0, 1.0), disc(1.5, 1.5, 1.0)]),
        polygon(&[(0.0, 0.0), (1.0, 1.0), (2.0, 2.0)]),
        polygon(&[(1.0, 1.0), (1.0, 1.0), (1.0, 1.0)]),
        polygon(&[]),
    ] {
        assert!(Region::new(shape.clone()).is_none(), "{shape:?}");
    }
}

#[test]
fn a_point_level_with_a_vertex_is_judged_rightly() {
    let triangle = polygon(&[(0.0, 0.0), (1.0, 1.0), (1.0, -1.0)]);
    assert!(!triangle.contains(at(-1.0, 0.0)) && triangle.contains(at(0.5, 0.0)));
    let arrow = polygon(&[(0.0, 1.0), (2.0, 0.0), (0.0, -1.0), (1.0, 0.0)]);
    assert!(!arrow.contains(at(0.5, 0.0)) && arrow.contains(at(1.5, 0.0)));
}

#[test]
fn the_outline_is_covered_but_an_edge_that_was_cut_away_is_not() {
    for (x, y) in [(0.0, 0.0), (1.0, 1.0), (0.0, 0.125), (0.875, 0.5), (1.0 + 1e-9, 0.3)] {
        assert!(omega().covers(at(x, y)), "({x}, {y})");
    }
    for (x, y) in [(0.0, 0.5), (0.5, 0.5), (1.0 + 1e-5, 0.3)] {
        assert!(!omega().covers(at(x, y)), "({x}, {y})");
    }
}

#[test]
fn a_curve_has_exact_points_and_normals_in_either_direction() {
    for turn in [TAU, -TAU] {
        let region = Region::new(star(turn)).unwrap();
        for site in region.outline.sites(500, 2.0, || 0.3) {
            let (t, radius, unit) = (
                site.point.truncate().to_angle(),
                site.point.length(),
                site.point.truncate().normalize(),
            );
            assert!((radius - 1.0 - 0.3 * (5.0 * t).cos()).abs() < 1e-7);
            assert!(
                site.normal
                    .truncate()
                    .distance((radius * unit + 1.5 * (5.0 * t).sin() * unit.perp()).normalize())
                    < 1e-6
            );
        }
    }
}

#[test]
fn samplers_fill_a_region_evenly() {
    let rng = &mut seed::stream(1, Purpose::Points);
    for (sampler, slack) in [
        (Sampler::Grid, 0.02),
        (Sampler::Random, 0.04),
        (Sampler::LatinHypercube, 0.03),
        (Sampler::Sobol, 0.005),
    ] {
        let points = omega().sample(sampler, 1600, rng);
        assert_eq!(points.len(), 1600, "{sampler:?}");
        assert!(points.iter().all(|&point| omega().shape.contains(point)));
        let share = points.iter().filter(|point| point.y < 0.125).count() as f64 / 1600.0;
        assert!((share - 0.125 / 0.34375).abs() < slack, "{sampler:?}: {share}");
    }
}

#[test]
fn samplers_have_their_structure_on_a_box() {
    let (region, rng) = (Region::new(square()).unwrap(), &mut seed::stream(1, Purpose::Points));
    let distinct = |points: &[DVec3], key: fn(DVec3) -> f64| {
        points
            .iter()
            .map(|&point| key(point) as u64)
            .collect::<std::collections::HashSet<_>>()
            .len()
    };
    let latin = region.sample(Sampler::LatinHypercube, 100, rng);
    assert_eq!(
        [distinct(&latin, |point| 100.0 * point.x), distinct(&latin, |point| 100.0 * point.y)],
        [100; 2]
    );
    let grid = region.sample(Sampler::Grid, 1600, rng);
    assert_eq!((grid.len(), grid[0]), (1600, at(0.0125, 0.0125)));
    assert_eq!(
        distinct(&region.sample(Sampler::Sobol, 256, rng), |point| (16.0 * point.x).floor() * 16.0
            + 16.0 * point.y),
        256
    );
    // Longer than one sequence of the crate.
    assert_eq!(
        distinct(&region.sample(Sampler::Sobol, 70_000, rng), |point| 1e15 * point.x
            + 1e7 * point.y),
        70_000
    );
}

#[test]
fn solids_and_their_combinations_have_their_volumes_and_areas() {
    let ball = Shape::Solid(Solid::Ball { center: DVec3::ZERO, radius: 1.0 });
    let cube = Shape::block(-DVec3::ONE, DVec3::ONE, 3);
    let rod = |to: DVec3| Shape::Solid(Solid::Cylinder { from: -to, to, radius: 0.5 });
    let upper = Shape::block(dvec3(-1e3, -1e3, 0.0), DVec3::splat(1e3), 3);
    for (shape, volume, area) in [
        (ball.clone(), 4.0 * PI / 3.0, 4.0 * PI),
        (rod(dvec3(1.0, 2.0, 2.0)), 1.5 * PI, 6.5 * PI),
        (Shape::Intersection(vec![ball, upper]), 2.0 * PI / 3.0, 3.0 * PI),
        (Shape::Difference(vec![cube.clone(), rod(DVec3::Z)]), 8.0 - PI / 2.0, 24.0 + 1.5 * PI),
        (
            Shape::Union(vec![cube, Shape::block(dvec3(1.0, -1.0, -1.0), dvec3(2.0, 1.0, 1.0), 3)]),
            12.0,
            32.0,
        ),
    ] {
        let region = Region::new(shape).unwrap();
        assert!((region.measure / volume - 1.0).abs() < 2e-3, "{} for {volume}", region.measure);
        assert!((region.outline.measure() / area - 1.0).abs() < 2e-3, "{area}");
        for site in region.outline.sites(300, 2.0, || 0.3) {
            let step = 1e-6 * site.normal;
            assert!(
                region.shape.contains(site.point - step)
                    && !region.shape.contains(site.point + step)
            );
            assert!(region.bounds.reaches(site.point, 1e-12));
        }
        let cells = region.cell_centers(5000.0).len() as f64;
        assert!((cells / 5000.0 - 1.0).abs() < 0.15, "{cells}");
    }
}

#[test]
fn interfaces_that_nest_cross_touch_and_leave_the_domain_cut_it_into_sides() {
    let domain = Region::new(square()).unwrap();
    let across = Track::through(vec![dvec2(0.25, 0.0), dvec2(0.25, 1.0)]).left_in(&domain).unwrap();
    let (left, right) = (rectangle((0.0, 0.5), (0.0, 1.0)), rectangle((0.5, 1.0), (0.0, 1.0)));
    for (interfaces, mut areas, length) in [
        (
            vec![disc(0.5, 0.5, 0.4), disc(0.5, 0.5, 0.2)],
            vec![1.0 - 0.16 * PI, 0.12 * PI, 0.04 * PI],
            1.2 * PI,
        ),
        (vec![disc(0.0, 0.0, 0.5)], vec![1.0 - PI / 16.0, PI / 16.0], PI / 4.0),
        (vec![left.clone(), right], vec![0.5, 0.5], 1.0),
        (vec![left, rectangle((-1e5, 1e5), (0.75, 1e5))], vec![0.375, 0.375, 0.125, 0.125], 2.0),
        (vec![across.clone()], vec![0.25, 0.75], 1.0),
    ] {
        let (sides, parts, seams) = Sides::cut(&domain, interfaces).unwrap();
        let mut found: Vec<f64> = parts.iter().map(|part| part.measure).collect();
        found.sort_by(f64::total_cmp);
        areas.sort_by(f64::total_cmp);
        assert!(
            found.len() == areas.len()
                && found.iter().zip(&areas).all(|(a, b)| (a - b).abs() < 1e-4),
            "{found:?}"
        );
        assert!(
            (seams.iter().map(|seam| seam.outline.measure()).sum::<f64>() - length).abs() < 1e-4
        );
        for seam in &seams {
            for site in seam.outline.sites(9, 1.0, || 0.4) {
                assert_eq!(
                    [-2.0, 2.0].map(|sign| sides.of(sides.beside(site, sign))),
                    seam.sides.map(Some)
                );
                assert!(sides.of(site.point).is_some());
            }
        }
    }
    assert!(across.contains(at(0.1, 0.5)) && !across.contains(at(0.9, 0.5)));
    assert!(Track::through(vec![dvec2(0.25, 0.0), dvec2(0.25, 0.9)]).left_in(&domain).is_none());
}

/// Coordinates in eighths, so that edges and vertices often coincide.
fn any_shape() -> impl Strategy<Value = Shape> {
    let eighths = |range: std::ops::Range<i32>| range.prop_map(|count| f64::from(count) / 8.0);
    let point = move || (eighths(-8..8), eighths(-8..8));
    let primitive = prop_oneof![
        (point(), eighths(1..12), eighths(1..12))
            .prop_map(|((x, y), w, h)| rectangle((x, x + w), (y, y + h))),
        (point(), eighths(1..12), eighths(1..12), eighths(0..8)).prop_map(
            |((x, y), a, b, turn)| {
                Shape::Ellipse(Ellipse {
                    center: dvec2(x, y),
                    radii: dvec2(a, b),
                    axis: DVec2::from_angle(PI * turn),
                })
            }
        ),
        prop::collection::vec(point(), 3..6).prop_map(|vertices| polygon(&vertices)),
    ];
    primitive.prop_recursive(2, 6, 3, |inner| {
        (0..3usize, prop::collection::vec(inner, 2..4)).prop_map(|(kind, parts)| {
            [Shape::Union, Shape::Intersection, Shape::Difference][kind](parts)
        })
    })
}

proptest! {
    #![proptest_config(property_config(100))]

    /// The area comes from the outline and its normals, so it is wrong if a stretch is missing,
    /// doubled or turned round.
    #[test]
    fn the_outline_encloses_what_the_shape_contains(shape in any_shape()) {
        let rough = shape.rough_bounds();
        let draws = (0..20_000).map(|ix| (f64::from(ix) * dvec2(0.7548776662466927, 0.5698402909980532) + 0.3).fract());
        let counted = draws.filter(|&shares| shape.contains(rough.at(shares.extend(0.0)))).count() as f64 / 20_000.0;
        let (region, whole) = (Region::new(shape), rough.measure());
        prop_assert!((region.as_ref().map_or(0.0, |region| region.measure) - counted * whole).abs() <= 0.004 * whole);
        for region in region.iter() {
            for site in region.outline.sites(50, 1.0, || 0.37) {
                let step = 1e-7 * site.normal;
                prop_assert!((site.normal.length() - 1.0).abs() < 1e-12 && region.covers(site.point));
                prop_assert!(region.shape.contains(site.point - step) && !region.shape.contains(site.point + step));
            }
        }
    }
}

fn cuboid(min: [f64; 3], max: [f64; 3]) -> Shape {
    Shape::block(min.into(), max.into(), 3)
}

fn ball(center: [f64; 3], radius: f64) -> Shape {
    Shape::Solid(Solid::Ball { center: center.into(), radius })
}

#[test]
fn components_are_never_bridged_and_necks_are_never_cut() {
    let cube = || cuboid([0.0; 3], [1.0; 3]);
    let pipe = Shape::Solid(Solid::Cylinder {
        from: dvec3(0.9, 0.3, 0.4),
        to: dvec3(3.1, 0.8, 0.5),
        radius: 1e-3,
    });
    let far = || cuboid([3.0, 0.0, 0.0], [4.0, 1.0, 1.0]);
    let slit = |to: f64| polygon(&[(0.2, -0.1), (0.2001, -0.1), (0.7001, to), (0.7, to)]);
    let ring = Shape::Difference(vec![disc(0.5, 0.5, 0.3), disc(0.5, 0.5, 0.2999)]);
    let shell = Shape::Difference(vec![ball([0.5; 3], 0.3), ball([0.5; 3], 0.299)]);
    for (ix, (shape, count)) in [
        (Shape::Difference(vec![square(), slit(1.1)]), 2),
        (Shape::Difference(vec![square(), slit(0.9999)]), 1),
        (Shape::Difference(vec![square(), ring.clone()]), 2),
        (ring, 1),
        (Shape::Union(vec![disc(0.0, 0.0, 1.0), disc(1.2, 0.9, 0.50001)]), 1),
        (Shape::Union(vec![disc(0.0, 0.0, 1.0), disc(1.2, 0.9, 0.4999), disc(9.0, 0.0, 1e-3)]), 3),
        (Shape::Difference(vec![square(), disc(0.5, 0.5, 1e-3), disc(0.1, 0.8, 0.05)]), 1),
        (Shape::Union(vec![cube(), far()]), 2),
        (Shape::Union(vec![cube(), far(), pipe]), 1),
        (Shape::Union(vec![cube(), cuboid([0.999; 3], [2.0; 3])]), 1),
        (Shape::Union(vec![ball([0.0; 3], 1.0), ball([1.0, 1.0, 0.5], 0.5001)]), 1),
        (Shape::Difference(vec![cube(), shell.clone()]), 2),
        (shell, 1),
        (Shape::Difference(vec![cube(), ball([0.5; 3], 0.01)]), 1),
    ]
    .into_iter()
    .enumerate()
    {
        let domain = Region::new(shape).unwrap();
        let (sides, regions, _) = Sides::cut(&domain, Vec::new()).unwrap();
        assert_eq!(regions.len(), count, "case {ix}");
        let total: f64 = regions.iter().map(|region| region.measure).sum();
        assert!((total / domain.measure - 1.0).abs() < 1e-2, "case {ix}");
        for (side, region) in regions.iter().enumerate() {
            let sites = region.outline.sites(50, 1.0, || 0.37);
            assert!(sites.iter().all(|site| sides.of(site.point) == Some(side)), "case {ix}");
        }
    }
}

#[test]
fn a_small_hole_or_a_dent_makes_a_region_not_convex() {
    let cube = || cuboid([0.0; 3], [1.0; 3]);
    let is_convex = |shape: Shape| Region::new(shape).unwrap().is_convex();
    assert!(is_convex(cube()) && is_convex(ball([1.0; 3], 2.0)) && is_convex(disc(0.0, 1.0, 3.0)));
    assert!(!is_convex(Shape::Difference(vec![cube(), ball([0.85; 3], 0.01)])));
    assert!(
        !is_convex(Shape::Difference(vec![square(), disc(1.0, 0.5, 1e-3)]))
            && !is_convex(star(TAU))
    );
}
