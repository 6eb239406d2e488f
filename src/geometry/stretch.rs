//! The outline of a plane shape: those stretches of its primitives' outlines that have the shape
//! on exactly one side.

use std::f64::consts::{PI, TAU};

use glam::{DVec2, DVec3};

use super::outline::facing;
use super::{Bounds, Chart, Ellipse, Overlap, Polygon, Segment, Shape, Spot};
use crate::site::Site;

/// Paths are scanned for changes in steps of this share of the shape's size, or finer.
const SCAN_STEP: f64 = 1.0 / 4096.0;
/// A long outline, such as a comb's, gets longer steps.
const MOST_SCANS: f64 = 131_072.0;
const LEAST_SCANS: f64 = 8.0;
const BISECTIONS: usize = 48;
/// Changes of label that are sought between two scans.
const MOST_CHANGES: usize = 16;

/// A part of a primitive's outline, with a parameter from 0 to 1.
#[derive(Clone, Debug)]
enum Path {
    Edge(DVec2, DVec2),
    Ellipse(Ellipse),
    Curve(Polygon),
}

impl Path {
    fn all_of(primitive: &Shape) -> Vec<Path> {
        match primitive {
            Shape::Ellipse(ellipse) => vec![Path::Ellipse(*ellipse)],
            Shape::Polygon(curve) if curve.is_curve() && curve.length() > 0.0 => {
                vec![Path::Curve(curve.clone())]
            }
            Shape::Polygon(polygon) => polygon.edges().map(|(a, b)| Path::Edge(a, b)).collect(),
            _ => Vec::new(),
        }
    }

    /// The greatest distance that the point moves per unit of the parameter.
    fn speed(&self) -> f64 {
        match self {
            Path::Edge(a, b) => a.distance(*b),
            Path::Ellipse(ellipse) => TAU * ellipse.radii.max_element(),
            Path::Curve(curve) => curve.length(),
        }
    }
}

/// A path between two values of its parameter.
#[derive(Clone, Debug)]
pub(super) struct Stretch {
    path: Path,
    from: f64,
    to: f64,
    /// 1 if the path's own normal points out of the shape, else -1.
    side: f64,
}

impl Stretch {
    fn whole(path: Path) -> Self {
        Self { path, from: 0.0, to: 1.0, side: 1.0 }
    }

    /// The whole outline of a plane primitive.
    pub fn charts(primitive: &Shape) -> Vec<Chart<'static>> {
        let chart = |path: Path| {
            let pieces = match path {
                Path::Edge(..) => 1,
                Path::Ellipse(_) => 8,
                Path::Curve(_) => 64,
            };
            let (measure, whole) = (path.speed(), Stretch::whole(path));
            Chart { dims: 1, measure, pieces, at: Box::new(move |shares| whole.at(shares.x)) }
        };
        Path::all_of(primitive).into_iter().map(chart).collect()
    }

    pub fn all_of(shape: &Shape) -> Vec<Stretch> {
        let (bounds, primitives) = (shape.rough_bounds(), shape.primitives());
        let near = |primitive: &Shape| primitive.rough_bounds().meets(bounds, bounds.rounding());
        let wholes: Vec<Vec<Stretch>> = (primitives.iter())
            .map(|primitive| if near(primitive) { Path::all_of(primitive) } else { Vec::new() })
            .map(|paths| paths.into_iter().map(Stretch::whole).collect())
            .collect();
        let scan = Scan::new(bounds, wholes.iter().flatten());
        let mut stretches = Vec::new();
        for (ix, wholes) in wholes.iter().enumerate() {
            let near = primitives[ix].rough_bounds().widened(bounds.rounding());
            let local = [shape.restricted(near)];
            let mut earlier = primitives[..ix].to_vec();
            earlier.retain(|earlier| earlier.overlap(near) == Overlap::Partly);
            let side = |site| facing(&local[0], &earlier, site, bounds.rounding() / 4.0);
            let scan = Scan {
                cutters: if local[0].primitives().len() > 1 { &local } else { &[] },
                ..scan
            };
            let pieces = wholes.iter().flat_map(|whole| whole.split(scan, &side));
            stretches
                .extend(pieces.filter_map(|(side, piece)| Some(Stretch { side: side?, ..piece })));
        }
        stretches
    }

    /// The site at this share, with more of them towards the ends, where a fit is least held.
    pub fn crowded(&self, share: f64) -> Site {
        let crowded = 0.25 * share + 0.375 * (1.0 - (PI * share).cos());
        self.at(if self.is_closed() { share } else { crowded })
    }

    pub fn ends(&self, rounding: f64) -> Vec<End> {
        if self.is_closed() {
            return Vec::new();
        }
        let step = (32.0 * rounding / self.reach()).min(0.25);
        let end = |(share, near): (f64, f64)| {
            let (site, beside) = (self.at(share), self.at(near));
            let tangent = site.normal.truncate().perp();
            let direction = tangent * tangent.dot((beside.point - site.point).truncate()).signum();
            // Cutting by labels leaves an end a rounding error short of its vertex.
            let vertex = match self.path {
                Path::Edge(a, b) => [a, b]
                    .map(|vertex| vertex.extend(0.0))
                    .into_iter()
                    .find(|vertex| vertex.distance(site.point) < 16.0 * rounding),
                _ => None,
            };
            End { point: vertex.unwrap_or(site.point), direction, beside }
        };
        [(0.0, step), (1.0, 1.0 - step)].map(end).to_vec()
    }

    fn at(&self, share: f64) -> Site {
        let at = self.from + share * (self.to - self.from);
        let site = match &self.path {
            Path::Edge(a, b) => Site::plane(*a + at * (*b - *a), -(*b - *a).perp().normalize()),
            Path::Ellipse(ellipse) => ellipse.at(at),
            Path::Curve(curve) => curve.at(at),
        };
        Site { normal: self.side * site.normal, ..site }
    }

    fn part(&self, from: f64, to: f64) -> Stretch {
        let at = |share: f64| self.from + share * (self.to - self.from);
        Stretch { from: at(from), to: at(to), ..self.clone() }
    }

    /// An upper bound on the length.
    pub fn reach(&self) -> f64 {
        self.path.speed() * (self.to - self.from)
    }

    pub fn is_closed(&self) -> bool {
        !matches!(self.path, Path::Edge(..)) && self.to - self.from == 1.0
    }

    /// Sites that draw the stretch, both ends included.
    pub fn trace(&self) -> Vec<Site> {
        let pieces = if matches!(self.path, Path::Edge(..)) { 1 } else { 1024 };
        (0..=pieces).map(|ix| self.at(f64::from(ix) / f64::from(pieces))).collect()
    }

    /// Cuts the stretch wherever `label` changes, and drops pieces as short as a rounding error.
    pub fn split<L: PartialEq>(&self, scan: Scan, label: &impl Fn(Site) -> L) -> Vec<(L, Stretch)> {
        let mut pieces = Vec::new();
        let mut scans = self.scans(scan).into_iter();
        let Some(mut last) = scans.next() else { return pieces };
        let (mut start, mut current) = (0.0, label(self.at(last)));
        for share in scans {
            let found = label(self.at(share));
            // A narrow third label may lie between two scans; each round finds one more change.
            for _ in 0..MOST_CHANGES {
                if found == current {
                    break;
                }
                let mut beyond = share;
                for _ in 0..BISECTIONS {
                    let middle = last.midpoint(beyond);
                    if label(self.at(middle)) == current {
                        last = middle;
                    } else {
                        beyond = middle;
                    }
                }
                let ended = std::mem::replace(&mut current, label(self.at(beyond)));
                pieces.push((ended, self.part(start, beyond)));
                (start, last) = (beyond, beyond);
            }
            last = share;
        }
        pieces.push((current, self.part(start, 1.0)));
        pieces.retain(|(_, piece)| piece.reach() > 8.0 * scan.bounds.rounding());
        pieces
    }

    /// Rising shares at which to look: dense near `bounds`, sparse far from it.
    fn scans(&self, Scan { bounds, step, spots, cutters }: Scan) -> Vec<f64> {
        let mut shares = Vec::new();
        let mut open = vec![(0.5, 1.0)];
        while let Some((middle, width)) = open.pop() {
            let (reach, point) = (self.reach() * width, self.at(middle).point);
            let is_coarse = |bounds: Bounds, step: f64| {
                reach > step && width > f64::EPSILON && bounds.reaches(point, reach)
            };
            if width * LEAST_SCANS > 1.0
                || is_coarse(bounds, step)
                || spots.iter().any(|spot| is_coarse(spot.bounds, spot.cell / 2.0))
            {
                open.extend([
                    (middle + width / 4.0, width / 2.0),
                    (middle - width / 4.0, width / 2.0),
                ]);
            } else {
                shares.push(middle);
            }
        }
        if !cutters.is_empty() {
            shares.extend(self.between_crossings(&shares, cutters));
            shares.sort_by(f64::total_cmp);
        }
        shares
    }

    /// A share in each gap that the `cutters` leave between two scans, as a thin slit does.
    fn between_crossings(&self, scans: &[f64], cutters: &[Shape]) -> Vec<f64> {
        let ends = [0.0].iter().chain(scans).chain(&[1.0]);
        let ends: Vec<(f64, DVec3)> = ends.map(|&share| (share, self.at(share).point)).collect();
        let (mut shares, mut cuts) = (Vec::new(), Vec::new());
        for &[(start, from), (end, to)] in ends.array_windows() {
            cuts.clear();
            cuts.extend([0.0, 1.0].into_iter().filter(|&t| start + t * (end - start) == t));
            cutters.iter().for_each(|cutter| cutter.add_crossings(Segment { from, to }, &mut cuts));
            cuts.retain(|t| (0.0..=1.0).contains(t));
            cuts.sort_by(f64::total_cmp);
            let gaps = cuts.array_windows().filter(|[a, b]| b - a > 1e-3);
            shares.extend(gaps.map(|[a, b]| start + a.midpoint(*b) * (end - start)));
        }
        shares
    }
}

/// Where and how finely to look along stretches.
#[derive(Clone, Copy)]
pub(super) struct Scan<'a> {
    pub bounds: Bounds,
    pub step: f64,
    pub spots: &'a [Spot],
    /// Shapes on whose outlines the label may change.
    pub cutters: &'a [Shape],
}

impl Scan<'_> {
    pub fn new<'a>(bounds: Bounds, stretches: impl IntoIterator<Item = &'a Stretch>) -> Self {
        // Of a huge primitive, only what passes the bounds is scanned finely.
        let length: f64 =
            stretches.into_iter().map(|stretch| stretch.reach().min(32.0 * bounds.size())).sum();
        Self {
            bounds,
            step: (SCAN_STEP * bounds.size()).max(length / MOST_SCANS),
            spots: &[],
            cutters: &[],
        }
    }
}

/// Where a stretch of an outline ends.
#[derive(Clone, Copy, Debug)]
pub struct End {
    pub point: DVec3,
    /// The unit vector along which the stretch leaves it.
    pub direction: DVec2,
    /// A site of the stretch, just far enough from the end to tell which side it is on.
    pub beside: Site,
}
