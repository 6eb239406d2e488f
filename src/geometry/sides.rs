//! The sides of a domain, which are the connected parts that its closed interfaces leave, and the
//! seams between them.

use std::sync::Arc;

use glam::DVec3;
use serde::{Deserialize, Serialize};

use super::shape::directions;
use super::{Components, Outline, Region, Shape};
use crate::limits;
use crate::site::Site;

/// Tells which side a point is on. Model files hold this type as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sides {
    pub interfaces: Vec<Shape>,
    /// For each side, the numbers of the interfaces that it is inside of, rising.
    pub within: Vec<Vec<usize>>,
    /// Sides that are inside the same interfaces follow each other. For each such run: its first
    /// side, and what tells them apart.
    #[serde(default)]
    pub components: Vec<(usize, Arc<Components>)>,
    pub rounding: f64,
}

/// The part of an interface's outline that lies between two sides.
#[derive(Clone, Debug)]
pub struct Seam {
    /// The interfaces that run here. The first gives the normal.
    pub interfaces: Vec<usize>,
    /// The side behind the normal, and the side that it points to.
    pub sides: [usize; 2],
    pub outline: Outline,
}

impl Sides {
    /// How many roundings from an outline a point is clearly on one side of it.
    pub const CLEAR: f64 = 4.0;

    /// The sides, each with its region, and the seams. An error says what they are cut into.
    pub fn cut(
        domain: &Region,
        interfaces: Vec<Shape>,
    ) -> Result<(Self, Vec<Region>, Vec<Seam>), String> {
        let mut sides = Self {
            interfaces,
            within: Vec::new(),
            components: Vec::new(),
            rounding: domain.bounds.rounding(),
        };
        let mut seams = Vec::new();
        for ix in 0..sides.interfaces.len() {
            // Clipping first keeps the scans fine on an interface far larger than the domain.
            let (margin, shape) = (0.01 * domain.bounds.size(), sides.interfaces[ix].clone());
            let window =
                Shape::block(domain.bounds.min - margin, domain.bounds.max + margin, shape.dims());
            let outline = Outline::of(&Shape::Intersection(vec![shape, window]));
            let others =
                sides.interfaces.iter().chain([&domain.shape]).enumerate().filter(|it| it.0 != ix);
            let cutters: Vec<Shape> = others
                .map(|(_, other)| other.restricted(outline.bounds().widened(margin)))
                .collect();
            let parts = outline.partition(outline.bounds(), (&[], &cutters), |site| {
                let points = [-1.0, 1.0].map(|sign| sides.beside(site, sign));
                let inside = points.iter().all(|&point| domain.shape.contains(point));
                inside.then(|| points.map(|point| sides.signature(|shape| shape.contains(point))))
            });
            for (pair, outline) in parts.into_iter().filter_map(|(pair, part)| Some((pair?, part)))
            {
                let differs = |ix: &usize| pair[0].contains(ix) != pair[1].contains(ix);
                let interfaces: Vec<usize> = (0..sides.interfaces.len()).filter(differs).collect();
                if interfaces.first() == Some(&ix) {
                    seams.push(Seam {
                        interfaces,
                        sides: pair.map(|within| sides.number(within)),
                        outline,
                    });
                }
            }
            if sides.within.len() > limits::SIDES {
                return Err(format!("more parts than the limit of {}", limits::SIDES));
            }
        }
        let regions = if seams.is_empty() {
            sides.interfaces.clear();
            sides.within.push(Vec::new());
            Some(vec![domain.clone()])
        } else {
            sides.within.iter().map(|within| Region::new(sides.shape(domain, within))).collect()
        };
        let regions = sides.separate(regions.ok_or("a part that is too thin to find")?);
        let seams = seams.into_iter().flat_map(|seam| sides.divide(seam)).collect();
        Ok((sides, regions, seams))
    }

    /// Gives each connected component of a side a number of its own, and returns their regions.
    /// Past the limit on sides, components stay together.
    fn separate(&mut self, regions: Vec<Region>) -> Vec<Region> {
        let (mut spare, mut separate) = (limits::SIDES - regions.len(), Vec::new());
        for (within, region) in std::mem::take(&mut self.within).into_iter().zip(regions) {
            let components = Components::of(&region).filter(|it| it.count() - 1 <= spare);
            match components.map(Arc::new).and_then(|it| Some((it.regions(&region)?, it))) {
                Some((parts, components)) => {
                    self.components.push((separate.len(), components));
                    spare -= parts.len() - 1;
                    separate.extend(parts);
                }
                None => separate.push(region),
            }
            self.within.resize(separate.len(), within);
        }
        separate
    }

    /// The parts of a seam that lie between the same two components.
    fn divide(&self, seam: Seam) -> Vec<Seam> {
        if self.components.is_empty() {
            return vec![seam];
        }
        let side = |site: Site, sign: f64| self.strictly(self.beside(site, sign));
        let sides = |site: Site| Some([side(site, -1.0)?, side(site, 1.0)?]);
        let parts = seam.outline.partition(seam.outline.bounds(), (&[], &[]), sides).into_iter();
        let part = |(sides, outline): (Option<[usize; 2]>, Outline)| {
            let sides = sides.filter(|[behind, ahead]| behind != ahead)?;
            Some(Seam { interfaces: seam.interfaces.clone(), sides, outline })
        };
        parts.filter_map(part).collect()
    }

    /// The side of a point that is inside just these interfaces.
    fn locate(&self, point: DVec3, within: &[usize]) -> Option<usize> {
        let first = self.find(within)?;
        let run = self.components.iter().find(|run| run.0 == first);
        Some(first + run.map_or(0, |(_, components)| components.at(point)))
    }

    fn strictly(&self, point: DVec3) -> Option<usize> {
        self.locate(point, &self.signature(|shape| shape.contains(point)))
    }

    /// Whether each number that it can give is that of a side, and its shapes are in range.
    pub fn is_sound(&self) -> bool {
        self.interfaces.iter().all(Shape::is_in_range)
            && self.components.iter().all(|(first, components)| {
                components.shape.is_in_range()
                    && first.saturating_add(components.count()) <= self.within.len()
            })
    }

    fn find(&self, within: &[usize]) -> Option<usize> {
        self.within.iter().position(|known| known == within)
    }

    /// The number of the side, which is added if it is new.
    fn number(&mut self, within: Vec<usize>) -> usize {
        self.find(&within).unwrap_or_else(|| {
            self.within.push(within);
            self.within.len() - 1
        })
    }

    fn shape(&self, domain: &Region, within: &[usize]) -> Shape {
        let inside = within.iter().map(|&ix| self.interfaces[ix].clone());
        let common = Shape::Intersection(inside.chain([domain.shape.clone()]).collect());
        let bounds = common.rough_bounds();
        let others = (self.interfaces.iter().enumerate())
            .filter(|(ix, shape)| !within.contains(ix) && shape.rough_bounds().meets(bounds, 0.0));
        Shape::Difference(
            [common].into_iter().chain(others.map(|(_, shape)| shape.clone())).collect(),
        )
    }

    fn signature(&self, holds: impl Fn(&Shape) -> bool) -> Vec<usize> {
        (0..self.interfaces.len()).filter(|&ix| holds(&self.interfaces[ix])).collect()
    }

    /// The point clearly ahead of a site for a `sign` of 1, and behind it for -1.
    pub fn beside(&self, site: Site, sign: f64) -> DVec3 {
        site.point + sign * Self::CLEAR * self.rounding * site.normal
    }

    /// The side of a point of the domain. One that lies on an interface counts as inside it.
    pub fn of(&self, point: DVec3) -> Option<usize> {
        self.locate(point, &self.signature(|shape| shape.covers(point, self.rounding))).or_else(
            || {
                // Where two interfaces touch, no side is inside both.
                let near = directions(self.interfaces.first()?.dims()).take(32);
                near.map(|direction| point + Self::CLEAR * self.rounding * direction)
                    .find_map(|point| self.strictly(point))
            },
        )
    }

    /// Whether the point is so near an interface that a formula may take it for either side.
    pub fn is_doubtful(&self, point: DVec3) -> bool {
        self.interfaces.iter().any(|shape| shape.borders(point, Self::CLEAR * self.rounding))
    }
}
