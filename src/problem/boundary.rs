//! `boundary` to parts of the domain's outline, each with its conditions.

use std::sync::OnceLock;

use super::reader::{Reader, check_entries};
use super::scene::AnyField;
use super::statement::{Condition, Statement};
use super::syntax;
use crate::error::{Fault, Span};
use crate::formula::{Context, Program};
use crate::geometry::{Atlas, Mark, Outline, Region, Shape, Sides, Spot};
use crate::{limits, survey};

/// A region's shape under this many roundings across is a spot, with this many marks.
const SMALL: f64 = 3e4;
const SPOT_MARKS: usize = 96;

/// A part of the domain's outline or of an interface that has the same sides and conditions.
pub struct Border {
    /// As in the scenario: `boundary.0`, `interfaces.1`.
    pub name: String,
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
}

/// What picks an entry's points.
struct Selector {
    on: Option<usize>,
    when: Option<Program>,
    span: Span,
}

impl Selector {
    fn read(reader: &mut Reader, entry: &syntax::Boundary) -> Result<Self, Fault> {
        let span = reader.span(entry.when.or(entry.on).unwrap_or(entry.holds));
        let when = entry.when.map(|raw| reader.real(raw, Context::Selector)).transpose()?;
        if when.is_some_and(|when| reader.scope.graph.uses(when).varies()) {
            return Err(Fault::new(
                span,
                "`when` picks points, so it cannot depend on u or on an unknown",
            ));
        }
        let on = entry.on.map(|raw| reader.region(raw)).transpose()?;
        Ok(Self { on, when: when.map(|when| reader.scope.graph.program(&[when])), span })
    }

    /// Where it picks parts of the outline so small that a scan would miss them.
    fn spots(&self, any: AnyField, atlas: &Atlas) -> Vec<Spot> {
        let by_formula = self.when.iter().flat_map(|when| survey::spots(when, &any, atlas));
        let primitives = self.on.iter().flat_map(|&ix| any.scene.regions[ix].primitives());
        let on_primitive = |primitive: &Shape| {
            let region = Region::new(primitive.clone())?;
            let marks = region.outline.marks(SPOT_MARKS, region.bounds.size(), || 0.5);
            Some(Spot {
                bounds: region.bounds.widened(any.rounding),
                marks: marks.into_iter().filter_map(|mark| atlas.member(mark)).collect(),
                cell: region.outline.measure() / SPOT_MARKS as f64,
            })
        };
        let is_small = |primitive: &&Shape| primitive.rough_bounds().size() < SMALL * any.rounding;
        by_formula.chain(primitives.filter(is_small).filter_map(on_primitive)).collect()
    }

    fn matches(&self, mark: Mark, any: AnyField) -> Result<bool, Fault> {
        if self.on.is_some_and(|ix| !any.scene.regions[ix].borders(mark.point, any.scene.rounding))
        {
            return Ok(false);
        }
        let Some(when) = &self.when else { return Ok(true) };
        Ok(when.finite_values(mark.into(), &any)?[0] != 0.0)
    }
}

pub(super) fn read(
    reader: &mut Reader,
    entries: &[syntax::Boundary],
    domain: &Region,
    sides: &Sides,
    any: AnyField,
) -> Result<Vec<Border>, Fault> {
    if entries.is_empty() {
        return Ok(Vec::new());
    }
    check_entries("boundary", entries.iter().map(|entry| reader.span(entry.holds)))?;
    let selectors =
        entries.iter().map(|entry| Selector::read(reader, entry)).collect::<Result<Vec<_>, _>>()?;
    let first_fault = OnceLock::new();
    let first_match = |mark: Mark, any: AnyField| {
        let matches = |selector: &Selector| {
            selector.matches(mark, any).unwrap_or_else(|fault| {
                first_fault.get_or_init(|| fault);
                true
            })
        };
        selectors.iter().position(matches)
    };
    let label = |mark: Mark| {
        // The allowance for rounding would move the point where two parts meet, and with it the
        // singularity there. So beside such a point, the strict comparison decides.
        let (entry, strict) = (
            first_match(mark, any),
            first_match(mark, AnyField { rounding: 1e-6 * any.rounding, ..any }),
        );
        let step = 6.0 * any.rounding * mark.normal.truncate().perp().extend(0.0);
        let is_beside = || {
            [step, -step]
                .iter()
                .any(|step| first_match(Mark { point: mark.point + step, ..mark }, any) == strict)
        };
        let entry = if strict != entry && strict.is_some() && is_beside() { strict } else { entry };
        (entry, sides.of(sides.beside(mark, -1.0)).unwrap_or(0))
    };
    let atlas = Atlas::outline(&domain.shape, domain.bounds);
    let spots: Vec<Spot> = selectors.iter().flat_map(|it| it.spots(any, &atlas)).collect();
    let outlines = domain.outline.partition(domain.bounds, (&spots, &sides.interfaces), label);
    first_fault.get().cloned().map_or(Ok(()), Err)?;

    let mut borders = Vec::new();
    for (ix, (entry, selector)) in entries.iter().zip(&selectors).enumerate() {
        let holds = Statement::holds(reader, entry.holds, Context::Plain)?;
        let points =
            entry.points.map(|raw| reader.count(raw, "points", 1, limits::ROWS)).transpose()?;
        let mut matched = outlines.range((Some(ix), 0)..(Some(ix + 1), 0)).peekable();
        if matched.peek().is_none() {
            let message = "this `boundary` entry matches no part of the domain's outline";
            let help =
                "the first entry that matches a point applies, and a single point is not a part";
            return Err(Fault::new(selector.span, message).help(help));
        }
        let spots: Vec<Spot> =
            holds.iter().flatten().flat_map(|it| it.spots(&any, &atlas)).collect();
        borders.extend(matched.map(|(&(_, side), outline)| Border {
            spots: Spot::keeping(&spots, |mark| label(mark) == (Some(ix), side)),
            name: format!("boundary.{ix}"),
            sides: [side; 2],
            outline: outline.clone(),
            holds: holds.clone(),
            points,
        }));
    }
    if let Some(((None, _), unmatched)) = outlines.first_key_value() {
        let near = reader.shown(unmatched.marks(1, domain.bounds.size(), || 0.47)[0].point);
        let message = format!("no `boundary` entry matches the part of the outline at {near}");
        return Err(Fault::new(reader.field_span("boundary"), message).help(
            "end the list with an entry that has only `holds`; `holds: []` leaves a part free",
        ));
    }
    Ok(borders)
}
