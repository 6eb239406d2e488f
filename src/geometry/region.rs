//! A shape that is known to have an inside, with its measurements.

use glam::DVec3;

use super::{Bounds, Outline, Shape};
use crate::site::Site;

#[derive(Clone, Debug)]
pub struct Region {
    pub shape: Shape,
    pub outline: Outline,
    /// The smallest box around the shape.
    pub bounds: Bounds,
    /// The area, or in space the volume.
    pub measure: f64,
}

impl Region {
    /// `None` if the shape is empty.
    pub fn new(shape: Shape) -> Option<Self> {
        let outline = Outline::of(&shape);
        Self::with_outline(shape, outline)
    }

    pub(super) fn with_outline(shape: Shape, outline: Outline) -> Option<Self> {
        let dims = shape.dims();
        let (mut bounds, measure) = (outline.bounds(), outline.enclosed(dims));
        if dims == 3 {
            // The sites of a surface fall a little short of its extremes.
            let (rough, slack) = (shape.rough_bounds(), 0.02 * bounds.extent());
            let widen = |found: DVec3, rough: DVec3, slack: DVec3| {
                DVec3::select((found - rough).abs().cmple(slack.abs()), rough, found + slack / 4.0)
            };
            bounds = Bounds {
                min: widen(bounds.min, rough.min, -slack),
                max: widen(bounds.max, rough.max, slack),
            };
        }
        let least = bounds.size().powi(dims as i32 - 1) * bounds.rounding() / 4.0;
        (measure > least).then_some(Self { shape, outline, bounds, measure })
    }

    /// The share of its bounding box that the region fills.
    pub fn fill(&self) -> f64 {
        self.measure / self.bounds.measure()
    }

    /// The distance between neighbours among this many evenly spread points.
    pub fn spacing(&self, count: f64) -> f64 {
        (self.measure / count).powf(1.0 / self.bounds.dims() as f64)
    }

    /// Whether all of it lies behind the tangent at each point of its outline.
    pub fn is_convex(&self) -> bool {
        let sites = self.outline.sites_by_piece(256, self.bounds.size()).concat();
        let witnesses: Vec<&Site> = sites.iter().step_by(sites.len().div_ceil(1024)).collect();
        // The normal of a `Curve` is itself right to a rounding only.
        let slack = 8.0 * self.bounds.rounding();
        sites.iter().all(|site| {
            witnesses.iter().all(|other| (other.point - site.point).dot(site.normal) <= slack)
        })
    }

    /// Whether the point is inside, or on the outline to within rounding.
    pub fn covers(&self, point: DVec3) -> bool {
        self.shape.covers(point, self.bounds.rounding())
    }
}
