//! Where a problem's formulas and conditions change in a step. Cells are cut there.

use glam::DVec3;

use super::Problem;
use super::boundary::Border;
use super::statement::Condition;
use crate::formula::Program;
use crate::geometry::{Bounds, Outline};
use crate::line;
use crate::site::Site;

/// Steps in which each axis is scanned.
const SCANS: u32 = 1024;

fn programs(conditions: &[Condition]) -> impl Iterator<Item = &Program> {
    conditions.iter().flatten().map(|statement| &statement.fixed)
}

impl Problem {
    /// The planes across the axes on which the equation switches, each as a flat box. In space also
    /// those at which a condition does, or gives way to another.
    pub(crate) fn switch_planes(&self) -> Vec<Bounds> {
        let mut all: Vec<&Program> = programs(&self.equations).collect();
        if self.dims == 3 {
            all.extend(self.borders.iter().flat_map(|border| programs(&border.holds)));
            all.extend(self.selectors.iter().filter_map(|selector| selector.when.as_ref()));
        }
        let (bounds, mut planes) = (self.domain.bounds, Vec::new());
        // The rounding that a selector allows for would move its planes.
        let scene = self.scene.strict();
        for (program, axis) in all.iter().flat_map(|it| (0..self.dims).map(move |axis| (it, axis)))
        {
            let Some(switches) = program.switches(Some(axis)) else { continue };
            let scans = (0..=SCANS)
                .map(|ix| bounds.at(DVec3::splat(f64::from(ix) / f64::from(SCANS)))[axis]);
            let signs = |at: f64| switches.signs(bounds.slice(axis, at).center().into(), &scene);
            planes.extend(
                line::labels(scans, signs).iter().skip(1).map(|it| bounds.slice(axis, it.0)),
            );
        }
        planes
    }

    /// A plane border's outline, broken where its conditions switch, and those points.
    pub(crate) fn broken_outline(&self, border: &Border) -> (Outline, Vec<DVec3>) {
        let switches: Vec<Program> =
            programs(&border.holds).filter_map(|it| it.switches(None)).collect();
        if switches.is_empty() {
            return (border.outline.clone(), Vec::new());
        }
        let signs =
            |site: Site| Vec::from_iter(switches.iter().map(|it| it.signs(site, &self.scene)));
        border.outline.broken(&border.spots, signs)
    }

    /// The regions that the `on` of a `boundary` entry names.
    pub(crate) fn selecting_regions(&self) -> impl Iterator<Item = &crate::geometry::Shape> {
        self.selectors.iter().filter_map(|selector| Some(&self.regions[selector.on?].shape))
    }

    /// The number of the border at a site of a side's outline. The normal points out of the side.
    /// On an interface, only the side behind has it.
    pub(crate) fn border_at(&self, site: Site, side: usize) -> Option<usize> {
        let ahead = self.sides.beside(site, 1.0);
        if self.parts.len() > 1 && self.domain.shape.contains(ahead) {
            let sides = [side, self.sides.of(ahead)?];
            return self.borders.iter().position(|it| it.is_interface() && it.sides == sides);
        }
        let matches = |selector: &super::boundary::Selector| selector.matches(site, &self.scene);
        let entry = self.selectors.iter().position(|selector| matches(selector).unwrap_or(true))?;
        self.borders.iter().position(|border| border.entry == entry && border.sides == [side; 2])
    }
}
