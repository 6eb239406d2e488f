//! The inside or the outline of a shape as maps of the unit cube, so that both are subdivided alike.

use glam::DVec3;

use super::outline::facing;
use super::stretch::Stretch;
use super::{Bounds, Overlap, Region, Shape};
use crate::site::Site;

/// A smooth map of the unit interval, square or cube that keeps measures about in proportion.
pub struct Chart<'a> {
    pub dims: usize,
    /// The length, area or volume of its image.
    pub measure: f64,
    /// Cut into this many pieces along each axis, each piece is nearly flat.
    pub pieces: usize,
    pub at: Box<dyn Fn(DVec3) -> Site + Sync + 'a>,
}

/// Charts that cover a set of points, and may reach beyond it.
pub struct Atlas<'a> {
    pub charts: Vec<Chart<'a>>,
    shape: &'a Shape,
    is_outline: bool,
    /// Only what lies in this box matters.
    window: Bounds,
}

impl<'a> Atlas<'a> {
    pub fn inside(region: &'a Region) -> Self {
        let window = region.bounds;
        let at = Box::new(move |shares| Site::from(window.at(shares)));
        let chart = Chart { dims: window.dims(), measure: window.measure(), pieces: 1, at };
        Self { charts: vec![chart], shape: &region.shape, is_outline: false, window }
    }

    pub fn outline(shape: &'a Shape, window: Bounds) -> Self {
        let charts = |primitive: &Shape| match primitive {
            Shape::Solid(solid) => solid.faces(window),
            _ => Stretch::charts(primitive),
        };
        let charts = shape.primitives().into_iter().flat_map(charts);
        let charts = charts.filter(|chart| chart.measure > 0.0).collect();
        Self { charts, shape, is_outline: true, window }
    }

    /// The part of an open curve that runs through a region.
    pub fn curve(chart: Chart<'a>, region: &'a Region) -> Self {
        Self { charts: vec![chart], ..Self::inside(region) }
    }

    /// The distance within which two points count as one.
    pub fn rounding(&self) -> f64 {
        self.window.rounding()
    }

    /// A site of a chart, if it is in the set. On an outline, its normal points out of the shape.
    pub fn member(&self, site: Site) -> Option<Site> {
        let sign = match self.is_outline {
            true => facing(self.shape, &[], site, self.rounding() / 4.0),
            false => self.shape.contains(site.point).then_some(1.0),
        };
        let sign = sign.filter(|_| self.window.reaches(site.point, self.rounding()))?;
        Some(Site { normal: sign * site.normal, ..site })
    }

    /// False only if no point of the box is in the set.
    pub fn may_meet(&self, bounds: Bounds) -> bool {
        bounds.meets(self.window, self.rounding())
            && match self.shape.overlap(bounds.widened(self.rounding())) {
                Overlap::Outside => false,
                Overlap::Partly => true,
                Overlap::Inside => !self.is_outline,
            }
    }
}
