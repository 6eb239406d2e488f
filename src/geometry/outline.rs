//! The outline of a shape: curves in the plane, and a surface in space. It is found by looking at
//! both sides of each primitive's outline, which also gives each normal its direction.

use std::collections::BTreeMap;

use glam::DVec3;
use rstar::RTree;
use rstar::primitives::GeomWithData;

use super::stretch::{End, Scan, Stretch};
use super::surface::Cloud;
use super::{Bounds, Rule, Shape};
use crate::gauss::Nodes;
use crate::site::Site;

/// A small place that evenly spread points would miss.
#[derive(Clone, Debug)]
pub struct Spot {
    pub bounds: Bounds,
    /// Spread evenly over it.
    pub sites: Vec<Site>,
    /// The length, area or volume that each site stands for.
    pub cell: f64,
}

impl Spot {
    /// The spots with only the sites that `keep` accepts, and without those that have none.
    pub fn keeping(spots: &[Spot], keep: impl Fn(Site) -> bool) -> Vec<Spot> {
        let kept = |spot: &Spot| {
            let sites = spot.sites.iter().copied().filter(|&site| keep(site)).collect();
            Spot { sites, ..*spot }
        };
        spots.iter().map(kept).filter(|spot| !spot.sites.is_empty()).collect()
    }
}

/// 1 if the site's normal points out of the shape, -1 if into it, and `None` if the site is not
/// on its outline. Where outlines coincide, the first primitive speaks for all.
pub(super) fn facing(shape: &Shape, earlier: &[&Shape], site: Site, probe: f64) -> Option<f64> {
    let behind = shape.contains(site.point - probe * site.normal);
    let counts = behind != shape.contains(site.point + probe * site.normal)
        && !earlier.iter().any(|earlier| earlier.borders(site.point, probe));
    counts.then_some(if behind { 1.0 } else { -1.0 })
}

/// All or part of a shape's outline. One of its two lists is empty.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    pub(super) stretches: Vec<Stretch>,
    clouds: Vec<Cloud>,
}

impl Outline {
    pub fn of(shape: &Shape) -> Self {
        let bounds = shape.rough_bounds();
        let extent = bounds.extent().to_array();
        if extent[..shape.dims()].contains(&0.0) || !bounds.size().is_finite() {
            return Self::default();
        }
        Self { stretches: Stretch::all_of(shape), clouds: Cloud::all_of(shape) }
    }

    /// Shares the outline out by the label of each site. It is looked at closely near `window`,
    /// and more closely still at its `spots` and where the outlines of `cutters` cross it.
    pub fn partition<L: Ord + Send>(
        &self,
        window: Bounds,
        (spots, cutters): (&[Spot], &[Shape]),
        label: impl Fn(Site) -> L + Sync,
    ) -> BTreeMap<L, Outline> {
        let scan = Scan { spots, cutters, ..Scan::new(window, &self.stretches) };
        let mut parts = BTreeMap::<L, Outline>::new();
        for (label, piece) in
            self.stretches.iter().flat_map(|stretch| stretch.share_out(scan, &label))
        {
            parts.entry(label).or_default().stretches.push(piece);
        }
        for (label, piece) in self.clouds.iter().flat_map(|cloud| cloud.split(&label)) {
            parts.entry(label).or_default().clouds.push(piece);
        }
        for spot in spots.iter().filter(|_| !self.clouds.is_empty()) {
            for (label, piece) in
                (Cloud { sites: spot.sites.clone(), cell: spot.cell }).split(&label)
            {
                let clouds = &mut parts.entry(label).or_default().clouds;
                // A cloud that has a site there already stands for the spot.
                let mut sites = clouds.iter().flat_map(|cloud| &cloud.sites);
                if !sites.any(|site| spot.bounds.reaches(site.point, 0.0)) {
                    clouds.push(piece);
                }
            }
        }
        parts
    }

    /// A plane outline broken wherever `label` changes, and the points at which it does.
    pub fn broken<L: PartialEq>(
        &self,
        spots: &[Spot],
        label: impl Fn(Site) -> L,
    ) -> (Self, Vec<DVec3>) {
        let scan = Scan { spots, ..Scan::new(self.bounds(), &self.stretches) };
        let (mut broken, mut points) = (Self::default(), Vec::new());
        for pieces in self.stretches.iter().map(|stretch| stretch.broken(scan, &label)) {
            points.extend(pieces.iter().skip(1).map(|(_, piece)| piece.corners()[0].point));
            broken.stretches.extend(pieces.into_iter().map(|(_, piece)| piece));
        }
        (broken, points)
    }

    /// A plane outline in stretches along which neither coordinate turns back. [`Outline::halves`]
    /// and [`Outline::rule`] need that.
    pub fn monotone(&self, window: Bounds) -> Self {
        let scan = Scan::new(window, &self.stretches);
        let stretches = self.stretches.iter().flat_map(|it| it.monotone(scan)).collect();
        Self { stretches, clouds: Vec::new() }
    }

    /// Its parts below and above a line across an axis; see [`Stretch::halves`].
    pub fn halves(&self, axis: usize, at: f64, slack: f64) -> [Self; 2] {
        let mut halves = [Self::default(), Self::default()];
        for stretch in &self.stretches {
            for (half, part) in halves.iter_mut().zip(stretch.halves(axis, at, slack)) {
                half.stretches.extend(part);
            }
        }
        halves
    }

    pub fn is_empty(&self) -> bool {
        self.stretches.is_empty() && self.clouds.is_empty()
    }

    /// Quadrature on a plane outline, where a line across `extent` needs `count` nodes.
    pub fn rule(&self, extent: DVec3, count: Nodes) -> Rule {
        self.stretches.iter().flat_map(|stretch| stretch.nodes(extent, count)).collect()
    }

    /// The two ends of each stretch.
    pub fn stretch_ends(&self) -> impl Iterator<Item = Site> {
        self.stretches.iter().flat_map(Stretch::corners)
    }

    /// The box round each straight stretch.
    pub fn edges(&self) -> impl Iterator<Item = Bounds> {
        let straight = self.stretches.iter().filter(|stretch| stretch.is_straight());
        straight.map(|edge| Bounds::around(edge.corners().map(|site| site.point)))
    }

    /// Polylines that draw a plane outline.
    pub fn lines(&self) -> impl Iterator<Item = Vec<DVec3>> {
        self.stretches.iter().map(|stretch| stretch.trace().iter().map(|site| site.point).collect())
    }

    /// The ends of the smooth stretches of a plane outline.
    pub fn ends(&self, rounding: f64) -> impl Iterator<Item = End> {
        self.stretches.iter().flat_map(move |stretch| stretch.ends(rounding))
    }

    /// The numbers of each two stretches that end at one point, where no other does.
    pub(super) fn corners(&self, rounding: f64) -> Vec<[usize; 2]> {
        let ends = self.stretches.iter().enumerate().flat_map(|(ix, stretch)| {
            stretch
                .ends(rounding)
                .into_iter()
                .map(move |end| GeomWithData::new(end.point.to_array(), ix))
        });
        let tree = RTree::bulk_load(ends.collect());
        let corner = |end: &GeomWithData<[f64; 3], usize>| {
            let near = tree.locate_within_distance(*end.geom(), (rounding / 4.0).powi(2));
            near.map(|other| other.data).collect::<Vec<_>>().try_into().ok()
        };
        tree.iter().filter_map(corner).collect()
    }

    pub fn bounds(&self) -> Bounds {
        let sites = self.clouds.iter().flat_map(|cloud| &cloud.sites);
        Bounds::around(self.lines().flatten().chain(sites.map(|site| site.point)))
    }

    /// The length, or in space the area.
    pub fn measure(&self) -> f64 {
        self.integral(|_| 1.0)
    }

    /// The area or the volume within a whole outline, by the divergence theorem.
    pub(super) fn enclosed(&self, dims: usize) -> f64 {
        let origin = self.bounds().center();
        self.integral(|site| (site.point - origin).dot(site.normal)) / dims as f64
    }

    fn integral(&self, integrand: impl Fn(Site) -> f64) -> f64 {
        let piece = |pair: &[Site]| {
            let across = (pair[1].point - pair[0].point).truncate().perp().extend(0.0);
            let normal =
                across.normalize_or_zero() * across.dot(pair[0].normal + pair[1].normal).signum();
            across.length() * integrand(Site { normal, ..pair[0] })
        };
        let along = |stretch: &Stretch| stretch.trace().windows(2).map(piece).sum::<f64>();
        let over = |cloud: &Cloud| {
            cloud.cell * cloud.sites.iter().map(|&site| integrand(site)).sum::<f64>()
        };
        self.stretches.iter().map(along).chain(self.clouds.iter().map(over)).sum()
    }

    /// How large a share of a boundary's points each piece deserves. Length counts in units of
    /// `size`. A small piece gets a share too, since the field varies as fast as it is small.
    fn demands(&self, size: f64) -> Vec<f64> {
        let demand = |measure: f64, bonus: f64| measure + bonus * measure.min(1.0).sqrt();
        let stretch = |stretch: &Stretch| {
            demand(stretch.reach() / size, if stretch.is_closed() { 1.0 } else { 0.25 })
        };
        let cloud = |cloud: &Cloud| demand(cloud.area() / (size * size), 0.5);
        self.stretches.iter().map(stretch).chain(self.clouds.iter().map(cloud)).collect()
    }

    /// The sum of the pieces' claims to points, on a domain of this size.
    pub fn demand(&self, size: f64) -> f64 {
        self.demands(size).iter().sum()
    }

    /// About `count` sites, and a few on each piece however small it is.
    pub fn sites_by_piece(&self, count: usize, size: f64) -> Vec<Vec<Site>> {
        let demands = self.demands(size);
        let each = count as f64 / demands.iter().sum::<f64>();
        let sites = |(ix, demand): (usize, &f64)| {
            let count = (each * demand) as usize;
            match self.clouds.get(ix) {
                Some(cloud) => cloud.sites.iter().copied().take(count.max(8)).collect(),
                None => {
                    let share = |step: usize| (step as f64 + 0.5) / (count + 1) as f64;
                    (0..=count).map(|step| self.stretches[ix].crowded(share(step))).collect()
                }
            }
        };
        demands.iter().enumerate().map(sites).collect()
    }

    /// One site in each of `count` strata, at the share of it that `offset` gives. On a surface,
    /// the first offset picks where each face's run of sites starts.
    pub fn sites(&self, count: usize, size: f64, mut offset: impl FnMut() -> f64) -> Vec<Site> {
        let demands = self.demands(size);
        let stratum = demands.iter().sum::<f64>() / count as f64;
        let (mut ix, mut passed, mut start) = (0, 0.0, None);
        let site = |number: usize| {
            let offset = offset();
            let (at, start) = ((number as f64 + offset) * stratum, *start.get_or_insert(offset));
            while ix + 1 < demands.len() && at > passed + demands[ix] {
                passed += demands[ix];
                ix += 1;
            }
            match self.clouds.get(ix) {
                Some(Cloud { sites, .. }) => {
                    sites[((start * sites.len() as f64) as usize + number) % sites.len()]
                }
                None => self.stretches[ix].crowded((at - passed) / demands[ix]),
            }
        };
        (0..count).map(site).collect()
    }
}
