//! The checked problem, and the order in which a scenario is read into it.

use std::collections::BTreeSet;
use std::hash::Hasher;
use std::path::Path;

use disjoint::DisjointSet;
use glam::DVec3;
use num_complex::Complex64 as C;

use super::boundary::{self, Border};
use super::data::{Data, Measurements, Tables};
use super::form::Form;
use super::measured::Measured;
use super::reader::{Reader, SkippedRows};
use super::scene::Scene;
use super::settings::{self, NetworkSettings, Training};
use super::shapes::{Shapes, check_fill};
use super::sources::Sources;
use super::statement::{Condition, Statement};
use super::syntax::{self, Scenario};
use super::unknowns::{self, Unknowns};
use super::{interfaces, overrides, steps};
use crate::error::{Fault, Result, Source, Span, shown};
use crate::formula::{Context, Face, Formula, Program, Site};
use crate::geometry::{Atlas, Region, Shape, Sides, Spot};
use crate::{files, limits, survey};

/// The version of the scenario format.
const VERSION: f64 = 1.0;

/// A scenario that has been read and checked.
pub struct Problem {
    /// The scenario's text, after `--set`.
    pub(crate) source: Source,
    /// Changes with that text, and with any file that it reads.
    pub(crate) fingerprint: u64,
    pub(crate) dims: usize,
    pub(crate) complex: bool,
    pub(crate) domain: Region,
    pub(crate) regions: Vec<NamedRegion>,
    pub(crate) sides: Sides,
    /// The region of each side. A connected domain without sharp interfaces is the only one.
    pub(crate) parts: Vec<Region>,
    pub(crate) equation: Condition,
    /// Where the equation has features that evenly spread points would miss.
    pub(crate) spots: Vec<Spot>,
    /// Those of the boundary are none, or a partition of the domain's outline.
    pub(crate) borders: Vec<Border>,
    pub(crate) sources: Sources,
    pub(crate) unknowns: Unknowns,
    /// Each with what it measures.
    pub(crate) data: Vec<(Data, Condition)>,
    /// Points and values to score against.
    pub(crate) reference: Option<Measurements>,
    pub(crate) network: NetworkSettings,
    pub(crate) training: Training,
    pub(crate) skipped: Vec<SkippedRows>,
    /// Where the text names files.
    paths: Vec<Span>,
    exact: Option<Exact>,
    pub(super) scene: Scene,
}

pub struct NamedRegion {
    pub name: String,
    pub shape: Shape,
    /// Its part within the domain; a hole has none.
    pub within: Option<Region>,
}

/// Each gives the real part's numbers, then the imaginary part's.
struct Exact {
    value: Program,
    gradient: Program,
}

impl Problem {
    /// Reads a scenario file. `assignments` are the `NAME=VALUE` of `--set`.
    pub fn load(path: &Path, assignments: &[String]) -> Result<Self> {
        let (name, bytes) = files::read_named(path, limits::SCENARIO_BYTES)?;
        let source = super::text::decode(name, &bytes, "save the scenario as text in UTF-8")?;
        Self::parse(source, path.parent().unwrap_or(Path::new("")), assignments)
    }

    /// Reads a scenario's text. The paths in it are relative to the working folder.
    pub fn from_text(text: &str) -> Result<Self> {
        Self::parse(super::text::with_lf("scenario".into(), text), Path::new(""), &[])
    }

    /// The paths in the text are relative to `folder`.
    pub(crate) fn parse(mut source: Source, folder: &Path, assignments: &[String]) -> Result<Self> {
        for assignment in assignments {
            source = overrides::apply(&source, assignment)?;
        }
        Self::read(&source, folder).map_err(|fault| source.error(fault))
    }

    /// Reads the field as real, and starts again if anything shows it to be complex.
    fn read(source: &Source, folder: &Path) -> Result<Self, Fault> {
        let scenario = syntax::parse(&source.text)?;
        let start = |complex: bool| {
            let mut reader = Reader::new(&source.text, folder, &scenario, complex)?;
            unknowns::declare(&mut reader, &scenario)?;
            let measured = Measured::read_all(&mut reader, &scenario)?;
            reader.define(&scenario).map(|()| (reader, measured))
        };
        let (mut reader, measured) = start(false)?;
        if let Some(raw) = scenario.version
            && reader.number(raw)? != VERSION
        {
            let message = format!("this gpupinn reads scenarios of version {VERSION} only");
            return Err(Fault::new(reader.span(raw), message));
        }
        let tables = Tables::read(&mut reader, &scenario)?;
        if !tables.is_complex() && !reader.scope.wants_complex {
            let real = Self::build(source, &mut reader, &scenario, measured, &tables);
            if !reader.scope.wants_complex {
                return real;
            }
        }
        let (Reader { hasher, paths, skipped, .. }, (mut reader, measured)) =
            (reader, start(true)?);
        (reader.hasher, reader.paths, reader.skipped) = (hasher, paths, skipped);
        Self::build(source, &mut reader, &scenario, measured, &tables)
    }

    fn build<'a>(
        source: &Source,
        reader: &mut Reader,
        scenario: &'a Scenario<'a>,
        measured: Vec<Measured>,
        tables: &Tables,
    ) -> Result<Self, Fault> {
        let formula = reader.string(scenario.equation)?;
        let equation = reader.scope.equation(&formula, Context::Plain)?;
        if equation.parts().any(|id| reader.scope.graph.uses(id).normal) {
            return Err(Fault::new(
                formula.span,
                "the normal (`dn`, `nx`, `ny`) exists on the boundary only",
            ));
        }
        let exact = scenario.exact.map(|raw| Exact::read(reader, raw)).transpose()?;
        let unknowns = Unknowns::read(reader, scenario)?;

        let mut shapes = Shapes::new(reader, scenario);
        let (domain, named) = shapes.named(reader)?;
        let (network, training) = settings::read(reader, scenario, &domain)?;
        measured.iter().try_for_each(|table| table.check_covers(&domain))?;
        let region = |(name, shape): (&Formula, &Shape)| NamedRegion {
            name: name.text.clone(),
            shape: shape.clone(),
            within: Region::new(Shape::Intersection(vec![shape.clone(), domain.shape.clone()])),
        };
        let regions: Vec<NamedRegion> = reader.regions.iter().zip(&named).map(region).collect();
        let scene = Scene { regions: named, tables: measured, rounding: domain.bounds.rounding() };

        let interfaces = interfaces::read(reader, scenario, &mut shapes, &domain)?;
        let sharp: Vec<_> =
            interfaces.iter().filter(|interface| interface.cutting().is_some()).collect();
        let span = reader.field_span("interfaces");
        let cuts = sharp.iter().filter_map(|interface| interface.cutting().cloned());
        let (sides, parts, seams) = Sides::cut(&domain, cuts.collect()).map_err(|cause| {
            Fault::new(span, format!("the interfaces cut the domain into {cause}"))
        })?;
        parts.iter().try_for_each(|part| check_fill(part, "a side of the interfaces", span))?;
        let any = scene.with_any_field(&unknowns);
        let mut borders = boundary::read(reader, &scenario.boundary, &domain, &sides, any)?;
        borders.extend(interfaces::borders(reader, &sharp, seams, &sides, equation, &any)?);

        let equation = Statement::condition(&mut reader.scope.graph, equation, formula.span)?;
        let mut problem = Self {
            spots: equation_spots(&equation, &domain, &regions, &scene),
            equation,
            source: source.clone(),
            fingerprint: 0,
            paths: Vec::new(),
            skipped: Vec::new(),
            dims: reader.dims,
            complex: reader.scope.complex,
            data: tables.data(reader, scenario, &domain, &regions)?,
            reference: tables.reference(&domain)?,
            sources: Sources::default(),
            domain,
            regions,
            sides,
            parts,
            borders,
            unknowns,
            network,
            training,
            exact,
            scene,
        };
        problem.sources = Sources::read(reader, &problem, &interfaces, &scenario.point_sources)?;
        let any = problem.scene.with_any_field(&problem.unknowns);
        steps::check(&reader.scope.graph, &problem.domain, &problem.sides, &any)?;
        reader.hasher.write(source.text.as_bytes());
        problem.skipped.clone_from(&reader.skipped);
        Ok(Self { fingerprint: reader.hasher.finish(), paths: reader.paths.clone(), ..problem })
    }

    /// The text with its paths, which are relative to `folder`, made absolute.
    pub(crate) fn text_for_any_folder(&self, folder: &Path) -> String {
        let (mut text, mut spans) = (self.source.text.clone(), self.paths.clone());
        spans.sort_by_key(|span| std::cmp::Reverse(span.start));
        spans.dedup();
        for Span { start, end } in spans {
            let path = ron::from_str::<String>(&text[start..end])
                .ok()
                .and_then(|path| std::path::absolute(folder.join(path)).ok());
            if let Some(quoted) = path.and_then(|path| ron::to_string(&path).ok()) {
                text.replace_range(start..end, &quoted);
            }
        }
        text
    }

    /// What a statement needs to know of a point; see [`Statement::linearise`].
    pub(crate) fn inputs(&self, statement: &Statement, site: Site) -> Result<Vec<f64>, Fault> {
        statement.inputs(site, &self.scene)
    }

    /// A condition's operator on each of `faces`, and its residual, for u = 0 and the guesses.
    pub(crate) fn forms_at<const N: usize>(
        &self,
        condition: &Condition,
        site: Site,
        faces: [Face; N],
    ) -> Result<([Form; N], C), Fault> {
        let part =
            |statement: &Statement| statement.forms(site, &self.scene, &self.unknowns, faces);
        let (forms, re) = part(&condition[0])?;
        Ok((
            forms,
            C::new(re, condition.get(1).map_or(Ok(0.0), |im| part(im).map(|found| found.1))?),
        ))
    }

    pub(crate) fn equation_at(&self, point: DVec3) -> Result<Form, Fault> {
        Ok(self.forms_at(&self.equation, point.into(), [Face::Here])?.0[0])
    }

    /// The regions that reach into the domain. Holes are drawn by the domain's own outline.
    pub(crate) fn outlined_regions(&self) -> Vec<(String, Shape)> {
        let reaching = self.regions.iter().filter(|region| region.within.is_some());
        reaching.map(|region| (region.name.clone(), region.shape.clone())).collect()
    }

    /// The sides of each connected part of the domain.
    pub(crate) fn bodies(&self) -> Vec<Vec<usize>> {
        let mut sets = DisjointSet::with_len(self.parts.len());
        for &Border { sides: [behind, ahead], .. } in &self.borders {
            sets.join(behind, ahead);
        }
        sets.sets()
    }

    /// What to call one of [`Problem::bodies`] in a message.
    pub(crate) fn name_of(&self, body: &[usize]) -> String {
        if body.len() == self.parts.len() {
            return "the scenario".into();
        }
        let point = self.parts[body[0]].outline.marks(1, 1.0, || 0.5)[0].point;
        format!("the separate part of the domain at {}", shown(point, self.dims))
    }

    /// Whether data or Cauchy data hold the field, and not only conditions all round.
    pub(crate) fn is_continuation(&self) -> bool {
        !self.data.is_empty()
            || self.borders.iter().any(|border| !border.is_interface() && border.holds.len() > 1)
    }

    pub(crate) fn has_exact(&self) -> bool {
        self.exact.is_some()
    }

    /// The exact solution. It gives sampled data and scores the result; it never chooses a fit.
    ///
    /// # Panics
    /// If the problem has none.
    pub(crate) fn exact_at(&self, point: DVec3) -> Result<C, Fault> {
        let parts = self.exact().value.finite_values(point.into(), &self.scene)?;
        Ok(C::new(parts[0], parts[1]))
    }

    /// The gradients of the real and the imaginary part of [`Problem::exact_at`], finite or not.
    pub(crate) fn exact_gradient_at(&self, point: DVec3) -> [DVec3; 2] {
        let components = self.exact().gradient.values(point.into(), &self.scene);
        [0, 3].map(|start| DVec3::from_slice(&components[start..]))
    }

    fn exact(&self) -> &Exact {
        self.exact.as_ref().expect("the caller has checked that there is an exact solution")
    }
}

/// Those that a survey finds, and the thin parts of each region that the equation uses.
fn equation_spots(
    equation: &Condition,
    domain: &Region,
    regions: &[NamedRegion],
    scene: &Scene,
) -> Vec<Spot> {
    /// A region is thin below this share of the domain's size.
    const THIN: f64 = 0.05;
    let atlas = Atlas::inside(domain);
    let used: BTreeSet<usize> = equation.iter().flat_map(|part| part.regions()).collect();
    let used = used.into_iter().filter_map(|ix| regions[ix].within.as_ref());
    let thin = used.flat_map(|region| survey::thin_parts(region, THIN * domain.bounds.size()));
    equation.iter().flat_map(|part| part.spots(scene, &atlas)).chain(thin).collect()
}

impl Exact {
    fn read(reader: &mut Reader, raw: syntax::Raw) -> Result<Self, Fault> {
        let (span, value) = (reader.span(raw), reader.expression(raw, Context::Plain)?);
        let graph = &mut reader.scope.graph;
        if value.parts().any(|id| graph.uses(id).varies() || graph.uses(id).normal) {
            let message =
                "`exact` is a formula of position: it cannot use u, an unknown or the normal";
            return Err(Fault::new(span, message));
        }
        let parts = graph.both(value);
        let slopes = (0..6).map(|ix| graph.derivative(parts[ix / 3], ix % 3));
        let gradient = slopes.collect::<Result<Vec<_>, _>>()?;
        Ok(Self { value: graph.program(&parts), gradient: graph.program(&gradient) })
    }
}
