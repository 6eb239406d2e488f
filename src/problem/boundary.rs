//! `boundary` to parts of the domain's outline, each with its conditions.

use std::sync::OnceLock;

use super::reader::{Reader, check_length};
use super::scene::Scene;
use super::spec;
use super::statement::{self, Condition, Statement};
use crate::error::{Checked, Fault, Span, shown};
use crate::formula::{Context, Program};
use crate::geometry::{Atlas, Outline, Region, Shape, Sides, Spot};
use crate::site::Site;
use crate::{limits, survey};

/// A primitive under this many of the scene's resolutions across could slip through a scan of the
/// outline, so it gets a spot with [`SPOT_POINTS`] boundary points.
const SMALL: f64 = 3e4;
const SPOT_POINTS: usize = 96;

/// A part of the domain's outline or of an interface that has the same sides and conditions.
pub struct Border {
    /// As in the scenario: `boundary.0`, `interfaces.1`.
    pub name: String,
    /// Its place in that list.
    pub(super) entry: usize,
    /// The side behind the normal, and the one ahead. On the domain's outline both are the same.
    pub sides: [usize; 2],
    pub outline: Outline,
    pub holds: Vec<Condition>,
    /// The points of all borders of this name together, if the scenario sets them.
    pub points: Option<usize>,
    /// Where its conditions have features that evenly spread points would miss.
    pub spots: Vec<Spot>,
}

impl Border {
    pub fn is_interface(&self) -> bool {
        self.sides[0] != self.sides[1]
    }

    /// Each with its name.
    pub fn conditions(&self) -> impl Iterator<Item = (String, &Condition)> {
        self.holds.iter().enumerate().map(|(number, condition)| match self.holds.len() {
            1 => (self.name.clone(), condition),
            _ => (format!("{}.holds.{number}", self.name), condition),
        })
    }
}

/// The `on` and `when` of an entry, which pick its points.
pub(super) struct Selector {
    pub on: Option<usize>,
    pub when: Option<Program>,
    span: Span,
}

impl Selector {
    fn read(reader: &mut Reader, entry: &spec::Boundary) -> Checked<Self> {
        let span = entry.on.as_ref().map_or(entry.holds.span, |on| on.span);
        let span = entry.when.as_ref().map_or(span, |when| when.span);
        let when = reader.optional(&entry.when, |reader, it| reader.real(it, Context::Selector))?;
        if when.is_some_and(|when| reader.varies(when.into())) {
            let message = "`when` picks points, so it cannot depend on u or on an unknown";
            return Err(Fault::new(span, message));
        }
        let on = entry.on.as_ref().map(|name| reader.region(name)).transpose()?;
        Ok(Self { on, when: when.map(|when| reader.scope.graph.program(&[when])), span })
    }

    /// Where it picks parts of the outline so small that a scan would miss them.
    fn spots(&self, scene: &Scene, atlas: &Atlas) -> Vec<Spot> {
        let by_formula = self.when.iter().flat_map(|when| survey::spots(when, scene, atlas));
        let primitives = self.on.iter().flat_map(|&ix| scene.regions[ix].primitives());
        let on_primitive = |primitive: &Shape| {
            let region = Region::new(primitive.clone())?;
            let sites = region.outline.sites(SPOT_POINTS, region.bounds.size(), || 0.5);
            Some(Spot {
                bounds: region.bounds.widened(scene.resolution),
                sites: sites.into_iter().filter_map(|site| atlas.member(site)).collect(),
                cell: region.outline.measure() / SPOT_POINTS as f64,
            })
        };
        let is_small =
            |primitive: &&Shape| primitive.rough_bounds().size() < SMALL * scene.resolution;
        by_formula.chain(primitives.filter(is_small).filter_map(on_primitive)).collect()
    }

    pub fn matches(&self, site: Site, scene: &Scene) -> Checked<bool> {
        if self.on.is_some_and(|ix| !scene.regions[ix].borders(site.point, scene.resolution)) {
            return Ok(false);
        }
        let Some(when) = &self.when else { return Ok(true) };
        Ok(when.finite_values(site, scene)?[0] != 0.0)
    }
}

/// Tells which entry a point of the outline belongs to.
struct Matcher<'a> {
    selectors: &'a [Selector],
    scene: &'a Scene,
    strict: Scene,
    /// Of a `when` that was not finite. Labelling a point cannot fail, so it is reported after.
    first_fault: OnceLock<Fault>,
}

impl Matcher<'_> {
    fn first_match(&self, site: Site, scene: &Scene) -> Option<usize> {
        self.selectors.iter().position(|selector| {
            selector.matches(site, scene).unwrap_or_else(|fault| {
                self.first_fault.get_or_init(|| fault);
                true
            })
        })
    }

    /// The allowance for rounding would move the point where two parts meet, and with it the
    /// singularity there. So beside such a point, the strict comparison decides.
    fn entry(&self, site: Site) -> Option<usize> {
        let [loose, strict] = [self.scene, &self.strict].map(|scene| self.first_match(site, scene));
        let step = 6.0 * self.scene.resolution * site.normal.truncate().perp().extend(0.0);
        let at = |step| self.first_match(Site { point: site.point + step, ..site }, self.scene);
        let is_beside = || at(step) == strict || at(-step) == strict;
        if strict != loose && strict.is_some() && is_beside() { strict } else { loose }
    }
}

pub(super) fn selectors(reader: &mut Reader) -> Checked<Vec<Selector>> {
    let entries = &reader.spec.boundary.value;
    check_length("boundary", entries.iter().map(|entry| entry.holds.span))?;
    entries.iter().map(|entry| Selector::read(reader, entry)).collect()
}

/// A border for each entry and each side that the entry touches.
pub(super) fn read(
    reader: &mut Reader,
    selectors: &[Selector],
    domain: &Region,
    sides: &Sides,
    scene: &Scene,
) -> Checked<Vec<Border>> {
    let entries = &reader.spec.boundary.value;
    if entries.is_empty() {
        return Ok(Vec::new());
    }
    let matcher =
        Matcher { selectors, scene, strict: scene.strict(), first_fault: OnceLock::new() };
    let label = |site| (matcher.entry(site), sides.of(sides.beside(site, -1.0)).unwrap_or(0));
    let atlas = Atlas::outline(&domain.shape, domain.bounds);
    let spots: Vec<Spot> = selectors.iter().flat_map(|it| it.spots(scene, &atlas)).collect();
    let outlines = domain.outline.partition(domain.bounds, (&spots, &sides.interfaces), label);
    matcher.first_fault.get().cloned().map_or(Ok(()), Err)?;

    let mut borders = Vec::new();
    for (ix, entry) in entries.iter().enumerate() {
        let holds = Statement::holds(reader, &entry.holds.value, Context::Plain)?;
        let points = reader.optional_count(&entry.points, limits::ROWS)?;
        let mut matched = outlines.range((Some(ix), 0)..(Some(ix + 1), 0)).peekable();
        if matched.peek().is_none() {
            let message = "this `boundary` entry matches no part of the domain's outline";
            let help =
                "the first entry that matches a point applies, and a single point is not a part";
            return Err(Fault::new(selectors[ix].span, message).help(help));
        }
        let spots = statement::spots(&holds, scene, &atlas);
        borders.extend(matched.map(|(&(_, side), outline)| Border {
            spots: Spot::keeping(&spots, |site| label(site) == (Some(ix), side)),
            name: format!("boundary.{ix}"),
            entry: ix,
            sides: [side; 2],
            outline: outline.clone(),
            holds: holds.clone(),
            points,
        }));
    }
    if let Some(((None, _), unmatched)) = outlines.first_key_value() {
        let near = shown(unmatched.sites(1, domain.bounds.size(), || 0.47)[0].point, reader.dims);
        let message = format!("no `boundary` entry matches the part of the outline at {near}");
        return Err(Fault::new(reader.spec.boundary.key, message).help(
            "end the list with an entry that has only `holds`; `holds: []` leaves a part free",
        ));
    }
    Ok(borders)
}
