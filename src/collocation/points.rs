//! The points of a problem's statements.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use glam::DVec3;
use num_complex::Complex64 as C;
use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::block::{Block, Cover, Role, TableRow};
use crate::backend::device::Gpu;
use crate::error::{Fault, Result};
use crate::geometry::{Region, Sampler, Spot};
use crate::limits;
use crate::problem::{Border, Data, Measurements, Points, Problem};
use crate::seed::{self, Purpose, Stream, golden};
use crate::site::Site;
use crate::space::{Patch, Space, Terms};

/// How many points to use inside each side, where the scenario does not say. Those of its outline
/// follow from that.
#[derive(Clone, Debug)]
pub struct Counts {
    pub interior: Vec<usize>,
    /// A factor on the points of outlines.
    pub outline: usize,
    /// The terms of each side, whose poles need points of their own; or none.
    pub terms: Vec<Arc<[Terms]>>,
}

impl Counts {
    /// Enough points to pin down what is `free` of each side's patch.
    pub fn pinning(space: &Space, free: fn(&Patch) -> usize) -> Self {
        let patches = space.patches()[..space.sides].iter();
        let count = |parameters: usize| (2 * parameters).clamp(512.min(4 * parameters), 16_384);
        let terms = patches.clone().map(|patch| patch.terms.families.clone()).collect();
        Self { interior: patches.map(free).map(count).collect(), outline: 1, terms }
    }

    /// More sites of a border, wherever `sites` are too few to pin down the terms of a pole.
    fn near_poles(&self, border: &Border, sites: &[Site], size: f64) -> Vec<Site> {
        const PER_TERM: usize = 3;
        let fine = LazyCell::new(|| border.outline.sites(64 * sites.len(), size, || OFF_CENTER));
        let sides = border.sides.iter().filter_map(|&side| self.terms.get(side));
        let mut added = Vec::new();
        for terms in sides.flat_map(|terms| terms.iter()).filter(|terms| terms.is_pole()) {
            let is_near = |site: &&Site| terms.reaches(site.point);
            let near: Vec<&Site> = fine.iter().filter(is_near).collect();
            let present = sites.iter().chain(&added).filter(is_near).count();
            let lacking = (PER_TERM * terms.count()).saturating_sub(present).min(near.len());
            added.extend((0..lacking).map(|ix| near[(2 * ix + 1) * near.len() / (2 * lacking)]));
        }
        added
    }

    /// Points for each unit of [`crate::geometry::Outline::demand`] on a side's outline.
    fn density(&self, side: usize, region: &Region) -> f64 {
        let (interior, dims) = (self.interior[side] as f64, region.bounds.dims() as f64);
        let usual = if dims == 2.0 { 2.5 } else { 1.2 } * interior.powf(1.0 - 1.0 / dims);
        self.outline as f64 * usual.min(interior / region.outline.demand(region.bounds.size()))
    }
}

/// The equation's blocks, then those of the boundary and the interfaces, then the data's.
#[derive(Clone, Debug)]
pub struct Collocation {
    pub blocks: Vec<Arc<Block>>,
    seed: u64,
}

/// A part of an outline gets at least this many points, however short it is.
const LEAST_PER_PART: usize = 8;
/// Keeps points off the very middle of an edge, where a formula may be 0/0.
const OFF_CENTER: f64 = 0.49;

impl Collocation {
    /// The points to train on. Smeared sources are not yet in their rows.
    pub fn new(problem: &Problem, counts: &Counts, seed: u64) -> Result<Self> {
        check_count(problem)?;
        let mut blocks = Vec::new();
        for (ix, (data, _)) in problem.data.iter().enumerate() {
            let found = data_blocks(problem, ix, data, &mut seed::stream(seed, Purpose::Data(ix)));
            blocks.extend(
                found.map_err(|fault| problem.source.error(fault))?.into_iter().map(Arc::new),
            );
        }
        Self { blocks, seed }.resampled(problem, counts)
    }

    /// The same data, with other counts of points for the equation and the conditions.
    pub fn resampled(&self, problem: &Problem, counts: &Counts) -> Result<Self> {
        Ok(self
            .elsewhere(problem, counts, Purpose::Points)?
            .with_data(self.with_role(Role::Data).cloned()))
    }

    /// The equation and the conditions at other points, which `purpose` decides.
    pub fn elsewhere(&self, problem: &Problem, counts: &Counts, purpose: Purpose) -> Result<Self> {
        let rng = &mut seed::stream(self.seed, purpose);
        let blocks = equation_blocks(problem, counts, purpose, rng)
            .and_then(|inside| Ok([inside, border_blocks(problem, counts, purpose, rng)?]))
            .map_err(|fault| problem.source.error(fault))?;
        Ok(Self { blocks: blocks.into_iter().flatten().map(Arc::new).collect(), seed: self.seed })
    }

    /// Exact values, without noise, at other points of the regions that the data sample.
    pub fn fresh_data(problem: &Problem, count: usize, seed: u64) -> Vec<Block> {
        let blocks = |(ix, (data, _)): (usize, &(Data, _))| {
            let Data::Sample { exact, region, .. } = data else { return None };
            let data = Data::Sample {
                exact: exact.clone(),
                region: region.clone(),
                points: count,
                noise: 0.0,
                sampler: Sampler::Sobol,
            };
            data_blocks(problem, ix, &data, &mut seed::stream(seed, Purpose::FreshPoints)).ok()
        };
        problem.data.iter().enumerate().filter_map(blocks).flatten().collect()
    }

    /// Puts the smeared sources into the equation's rows.
    pub fn smeared(mut self, problem: &Problem, gpu: &Gpu) -> Result<Self> {
        let smeared = self.blocks.iter_mut().filter(|_| !problem.sources.smeared.is_empty());
        for block in smeared.filter(|block| block.role == Role::Equation).map(Arc::make_mut) {
            let source = gpu.spread(problem.sources.smears(), &block.points)?;
            block.targets = source.iter().map(|value| [value.re, value.im][block.part]).collect();
        }
        Ok(self)
    }

    /// Nearly the same loss, from `most` rows of each block that the scenario has made over twice
    /// as large. `None` if there is no such block.
    pub fn abridged(&self, most: usize) -> Option<Self> {
        let is_large = |block: &Arc<Block>| block.fixed && block.points.len() > 2 * most;
        let mut few = self.clone();
        for block in few.blocks.iter_mut().filter(|block| is_large(block)) {
            let mut thinned = block.thinned(most);
            thinned
                .shares
                .iter_mut()
                .for_each(|share| *share *= block.points.len() as f64 / most as f64);
            *block = Arc::new(thinned);
        }
        self.blocks.iter().any(is_large).then_some(few)
    }

    /// The blocks that `keep` accepts.
    pub fn only(&self, keep: impl Fn(&Block) -> bool) -> Self {
        Self { blocks: self.blocks.iter().filter(|block| keep(block)).cloned().collect(), ..*self }
    }

    /// The same with other data.
    pub fn with_data(&self, data: impl IntoIterator<Item = Arc<Block>>) -> Self {
        let mut points = self.only(|block| block.role != Role::Data);
        points.blocks.extend(data);
        points
    }

    /// The same without some rows of its tables, which come in order.
    pub fn without(&self, rows: &[TableRow]) -> Self {
        let rest = |block: &Arc<Block>| {
            let is_kept = |&row: &usize| {
                block.origins.get(row).is_none_or(|it| rows.binary_search(it).is_err())
            };
            let kept = Vec::from_iter((0..block.points.len()).filter(is_kept));
            if kept.len() == block.points.len() {
                block.clone()
            } else {
                block.subset(&kept).into()
            }
        };
        self.with_data(self.with_role(Role::Data).map(rest).filter(|it| !it.points.is_empty()))
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Arc<Block>> + Clone {
        self.blocks.iter().filter(move |block| block.role == role)
    }

    pub fn count(&self, role: Role) -> usize {
        self.with_role(role).map(|block| block.points.len()).sum()
    }

    /// The block of the equation's real part on one side, unless that has no point.
    pub fn equation(&self, side: usize) -> Option<&Arc<Block>> {
        self.with_role(Role::Equation).find(|block| block.sides[0] == side)
    }
}

/// Refuses a scenario that asks for too many points.
fn check_count(problem: &Problem) -> Result<()> {
    let in_data = problem.data.iter().map(|(data, _)| match data {
        Data::Sample { points, .. } => *points,
        Data::Measured(rows) => rows.points.len(),
    });
    let on_borders: BTreeMap<_, _> = (problem.borders.iter())
        .map(|border| (&border.name, border.points.unwrap_or(0) * border.holds.len()))
        .collect();
    let inside = problem.training.points.iter().map(|points| match points {
        Points::Count(count) => *count,
        Points::Listed(points) => points.len(),
    });
    let asked: usize = in_data.chain(on_borders.into_values()).chain(inside).sum();
    if asked > limits::ROWS {
        return Err(problem.source.general_error(format!(
            "the scenario asks for {asked} points in all, past the limit of {}",
            limits::ROWS
        )));
    }
    Ok(())
}

/// The numbers of the points on each side.
fn by_side(problem: &Problem, points: &[DVec3]) -> BTreeMap<usize, Vec<usize>> {
    let sides: Vec<usize> =
        points.par_iter().map(|&point| problem.sides.of(point).unwrap_or(0)).collect();
    let mut rows = BTreeMap::<usize, Vec<usize>>::new();
    sides.into_iter().enumerate().for_each(|(row, side)| rows.entry(side).or_default().push(row));
    rows
}

fn equation_blocks(
    problem: &Problem,
    counts: &Counts,
    purpose: Purpose,
    rng: &mut Stream,
) -> Result<Vec<Block>, Fault> {
    let fresh = !matches!(purpose, Purpose::Points);
    let sampler = if fresh { Sampler::Sobol } else { problem.training.sampler };
    let mut points = match problem.training.points.as_ref().filter(|_| !fresh) {
        Some(Points::Listed(points)) => points.clone(),
        Some(&Points::Count(count)) => problem.domain.sample(sampler, count, rng),
        None => {
            let each = problem.parts.iter().zip(&counts.interior);
            each.flat_map(|(part, &count)| part.sample(sampler, count, rng)).collect()
        }
    };
    let is_fixed = problem.training.points.is_some();
    let clustered = if is_fixed { Vec::new() } else { near_markers(problem, points.len(), rng) };
    points.retain(|&point| !problem.sides.is_doubtful(point));
    let even = points.len();
    points.extend(clustered.into_iter().filter(|&point| !problem.sides.is_doubtful(point)));
    let mut blocks = Vec::new();
    for (side, rows) in by_side(problem, &points) {
        let points_on_side = rows.partition_point(|&row| row < even);
        let cover = Cover { points: points_on_side, measure: problem.parts[side].measure };
        let mut sites: Vec<Site> = rows.into_iter().map(|row| points[row].into()).collect();
        let is_here = |site: Site| {
            !problem.sides.is_doubtful(site.point) && problem.sides.of(site.point) == Some(side)
        };
        let spots = Spot::keeping(&problem.spots, |site| (fresh || !is_fixed) && is_here(site));
        let shares = add_spots(&mut sites, &spots, cover, purpose);
        for mut block in Block::all(
            problem,
            (Role::Equation, "equation"),
            problem.sole_equation(),
            [side; 2],
            &sites,
        )? {
            (block.fixed, block.cover) = (is_fixed, (cover.points > 0).then_some(cover));
            block.shares.clone_from(&shares);
            blocks.push(block);
        }
    }
    Ok(blocks)
}

/// Adds points of the spots that the `cover` is too coarse for, and returns each site's share.
/// Training and the fresh points each get half of a spot's sites.
fn add_spots(sites: &mut Vec<Site>, spots: &[Spot], cover: Cover, purpose: Purpose) -> Vec<f64> {
    /// A spot counts if its sites are this many times as dense as the others.
    const DENSER: f64 = 8.0;
    const MOST: usize = 1024;
    let cell = cover.measure / cover.points as f64;
    let small = spots.iter().filter(|spot| DENSER * spot.cell < cell);
    let dense: Vec<(Site, f64)> =
        small.flat_map(|spot| spot.sites.iter().map(|&site| (site, spot.cell / cell))).collect();
    let kept = 0.5f64.min(MOST as f64 / dense.len() as f64);
    let range = match purpose {
        Purpose::Points => 0.0..kept,
        Purpose::FreshPoints => kept..2.0 * kept,
        _ => 0.0..0.0,
    };
    let mut shares = vec![1.0; sites.len()];
    for (_, &(site, share)) in dense.iter().enumerate().filter(|it| range.contains(&golden(it.0))) {
        sites.push(site);
        shares.push((share / kept).min(0.5));
    }
    shares
}

/// About `count` more points, within reach of the markers of smeared sources.
fn near_markers(problem: &Problem, count: usize, rng: &mut Stream) -> Vec<DVec3> {
    let mut points = Vec::new();
    for smear in problem.sources.smears() {
        let (count, around) = (count / problem.sources.smeared.len(), smear.support(rng));
        let offsets = around.take(count).enumerate();
        points.extend(
            offsets.map(|(ix, offset)| smear.markers[ix * smear.markers.len() / count].0 + offset),
        );
    }
    points.retain(|&point| problem.domain.shape.contains(point));
    points
}

fn border_blocks(
    problem: &Problem,
    counts: &Counts,
    purpose: Purpose,
    rng: &mut Stream,
) -> Result<Vec<Block>, Fault> {
    let fresh = !matches!(purpose, Purpose::Points);
    let mut blocks = Vec::new();
    for border in &problem.borders {
        let size = |side: usize| problem.parts[side].bounds.size();
        let usual = |side: usize| {
            counts.density(side, &problem.parts[side]) * border.outline.demand(size(side))
        };
        let count = match border.points.filter(|_| !fresh) {
            Some(count) => {
                let namesakes = problem.borders.iter().filter(|other| other.name == border.name);
                let whole: f64 = namesakes.map(|other| other.outline.measure()).sum();
                ((count as f64 * border.outline.measure() / whole).round() as usize).max(1)
            }
            None => {
                (usual(border.sides[0]).max(usual(border.sides[1])) as usize).max(LEAST_PER_PART)
            }
        };
        let offset = || if fresh { rng.random_range(0.01..0.99) } else { OFF_CENTER };
        let sites = border.outline.sites(count, size(border.sides[0]), offset);
        let added = match border.points {
            Some(_) => Vec::new(),
            None => counts.near_poles(border, &sites, size(border.sides[0])),
        };
        let cover = Cover { points: sites.len(), measure: border.outline.measure() };
        let mut sites = [sites, added].concat();
        let spots = if fresh || border.points.is_none() { &border.spots[..] } else { &[] };
        let shares = add_spots(&mut sites, spots, cover, purpose);
        for (name, condition) in border.conditions() {
            for mut block in
                Block::all(problem, (Role::Boundary, &name), condition, border.sides, &sites)?
            {
                (block.fixed, block.cover) = (border.points.is_some(), Some(cover));
                block.shares.clone_from(&shares);
                blocks.push(block);
            }
        }
    }
    Ok(blocks)
}

fn data_blocks(
    problem: &Problem,
    ix: usize,
    data: &Data,
    rng: &mut Stream,
) -> Result<Vec<Block>, Fault> {
    let (measure, drawn);
    let rows = match data {
        Data::Measured(rows) => {
            measure = None;
            rows
        }
        Data::Sample { exact, region, points, noise, sampler } => {
            let mut points = region.sample(*sampler, *points, rng);
            points.retain(|&point| !problem.sides.is_doubtful(point));
            let exact: Vec<_> = points.par_iter().map(|&point| exact.at(point)).collect();
            let mut draw = |wanted: bool| {
                if wanted { noise * rng.sample::<f64, _>(StandardNormal) } else { 0.0 }
            };
            let values = exact
                .into_iter()
                .map(|exact| Ok(exact? + C::new(draw(true), draw(problem.is_complex()))));
            drawn = Measurements {
                values: values.collect::<Result<_, Fault>>()?,
                points,
                ..Measurements::default()
            };
            measure = Some(region.measure / drawn.points.len() as f64);
            &drawn
        }
    };
    let mut blocks = Vec::new();
    for (side, numbers) in by_side(problem, &rows.points) {
        let sites: Vec<Site> = numbers.iter().map(|&row| rows.points[row].into()).collect();
        for mut block in Block::all(
            problem,
            (Role::Data, &format!("data.{ix}")),
            &problem.data[ix].1,
            [side; 2],
            &sites,
        )? {
            block.cover = measure
                .map(|each| Cover { points: sites.len(), measure: each * sites.len() as f64 });
            block.targets = numbers
                .iter()
                .map(|&row| [rows.values[row].re, rows.values[row].im][block.part])
                .collect();
            block.sigmas =
                numbers.iter().filter_map(|&row| rows.sigmas.get(row).copied()).collect();
            let origin = |&row: &usize| TableRow { entry: ix as u32, row: row as u32 };
            block.origins = numbers.iter().filter(|_| measure.is_none()).map(origin).collect();
            blocks.push(block);
        }
    }
    Ok(blocks)
}
