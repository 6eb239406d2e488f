//! Points inside a region.

use glam::{DVec2, DVec3, IVec2, U64Vec3, UVec3};
use rand::seq::SliceRandom;
use rand::{Rng, RngExt};
use serde::Deserialize;

use super::Region;

/// How points are spread over a region.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Sampler {
    /// The centres of nearly square cells. The count is the nearest that a grid can give.
    Grid,
    Random,
    LatinHypercube,
    /// An Owen-scrambled Sobol sequence.
    #[default]
    Sobol,
}

/// The length of one scrambled sequence in `sobol_burley`.
const SOBOL_LENGTH: u64 = 1 << 16;

/// Point number `ix` of a Sobol sequence in the unit cube.
pub fn sobol(ix: u64, seed: u32) -> DVec3 {
    DVec3::from_slice(&sobol_4d(ix, seed))
}

pub fn sobol_4d(ix: u64, seed: u32) -> [f64; 4] {
    let scramble = seed.wrapping_add((ix / SOBOL_LENGTH) as u32);
    let shares = sobol_burley::sample_4d((ix % SOBOL_LENGTH) as u32, 0, scramble);
    // Half a step of the sequence keeps points off lines such as x = 0.
    shares.map(|share| f64::from(share) + 0.5 / f64::from(1 << 23))
}

/// Unit vectors spread evenly over the sphere on a golden spiral, from z = 1 down.
pub fn sphere_points(count: usize) -> impl Iterator<Item = DVec3> {
    (0..count).map(move |ix| sphere_point(ix, count))
}

pub(super) fn sphere_point(ix: usize, count: usize) -> DVec3 {
    let z = 1.0 - (2 * ix + 1) as f64 / count as f64;
    let angle = ix as f64 * std::f64::consts::PI * (3.0 - 5f64.sqrt());
    ((1.0 - z * z).sqrt() * DVec2::from_angle(angle)).extend(z)
}

impl Region {
    /// Points inside. All samplers draw in the bounding box and drop what falls outside, so the
    /// time grows with the inverse of [`Region::fill`].
    pub fn sample(&self, sampler: Sampler, count: usize, rng: &mut impl Rng) -> Vec<DVec3> {
        match sampler {
            Sampler::Grid => self.grid(count),
            Sampler::Random => {
                self.keep_inside(std::iter::repeat_with(|| self.random(rng))).take(count).collect()
            }
            Sampler::LatinHypercube => self.latin_hypercube(count, rng),
            Sampler::Sobol => {
                let seed: u32 = rng.random();
                self.keep_inside((0..).map(|ix| sobol(ix, seed))).take(count).collect()
            }
        }
    }

    fn random(&self, rng: &mut impl Rng) -> DVec3 {
        let dims = self.bounds.dims();
        DVec3::from_array(std::array::from_fn(|axis| if axis < dims { rng.random() } else { 0.0 }))
    }

    fn keep_inside(&self, shares: impl Iterator<Item = DVec3>) -> impl Iterator<Item = DVec3> {
        shares.map(|shares| self.bounds.at(shares)).filter(|&point| self.shape.contains(point))
    }

    /// The centres of about `count` equal cells inside: the points of the midpoint rule.
    pub fn cell_centers(&self, count: f64) -> Vec<DVec3> {
        self.centers(self.cells(count)).collect()
    }

    /// Nearly square cells along each axis of the bounding box, about `count` of them inside.
    fn cells(&self, count: f64) -> DVec3 {
        let mut cells = self.bounds.extent() / self.spacing(count);
        // A box narrower than a cell has one layer of them, and fewer along the other axes.
        let mut axes: Vec<usize> = (0..self.bounds.dims()).collect();
        axes.sort_by(|&a, &b| cells[b].total_cmp(&cells[a]));
        while let Some(thinnest) = axes.pop().filter(|&axis| cells[axis] < 1.0 && !axes.is_empty())
        {
            cells *= cells[thinnest].powf(1.0 / axes.len() as f64);
        }
        cells.round().max(DVec3::ONE)
    }

    fn centers(&self, cells: DVec3) -> impl Iterator<Item = DVec3> {
        let [columns, rows, layers] = cells.as_u64vec3().to_array();
        let center = move |ix: u64| {
            let cell = U64Vec3::new(ix % columns, ix / columns % rows, ix / (columns * rows));
            (cell.as_dvec3() + 0.5) / cells
        };
        self.keep_inside((0..columns * rows * layers).map(center))
    }

    fn grid(&self, count: usize) -> Vec<DVec3> {
        let square = self.cells(count as f64);
        // Cells a few percent off square often give the very count. A large grid is near enough.
        let reach = if square.element_product() > 1e6 {
            0
        } else {
            (0.08 * square.truncate().min_element()).ceil().min(6.0) as i32
        };
        let mut changes: Vec<IVec2> = (-reach..=reach)
            .flat_map(|x| (-reach..=reach).map(move |y| IVec2::new(x, y)))
            .collect();
        changes.sort_by_key(|change| change.length_squared());
        let nearby = changes.into_iter().map(|change| square + change.as_dvec2().extend(0.0));
        let counted = nearby.map(|cells| (cells, self.centers(cells).count()));
        match counted
            .filter(|&(_, found)| found > 0)
            .min_by_key(|&(_, found)| found.abs_diff(count))
        {
            Some((cells, _)) => self.centers(cells).collect(),
            // A grid of a few cells can miss the region altogether.
            None => self.grid(2 * count),
        }
    }

    fn latin_hypercube(&self, count: usize, rng: &mut impl Rng) -> Vec<DVec3> {
        let mut points = Vec::new();
        while points.len() < count {
            let strata =
                ((count - points.len()) as f64 / self.fill()).round().clamp(1.0, 1e7) as u32;
            let [rows, layers] = [(); 2].map(|()| {
                let mut order: Vec<u32> = (0..strata).collect();
                order.shuffle(rng);
                order
            });
            let draws = (0..strata).zip(rows).zip(layers).map(|((column, row), layer)| {
                (UVec3::new(column, row, layer).as_dvec3() + self.random(rng)) / f64::from(strata)
            });
            points.extend(self.keep_inside(draws));
        }
        points.shuffle(rng);
        points.truncate(count);
        points
    }
}
