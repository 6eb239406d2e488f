//! The order in which a `Spec` is checked, and becomes a [`Problem`].

use std::collections::BTreeSet;
use std::sync::Arc;

use super::coefficient::Coefficient;
use super::conservation::Conservation;
use super::data::DataTables;
use super::reader::Reader;
use super::scene::Scene;
use super::settings::{NetworkSettings, Training, asks_for_network};
use super::shapes::{Owner, Shapes};
use super::sources::Sources;
use super::spec::Spec;
use super::statement::{self, Statement};
use super::table::TableReader;
use super::unknowns::Unknowns;
use super::{Exact, NamedField, Problem, Scoring, boundary, discontinuities, interfaces};
use crate::error::{Checked, Fault, Source};
use crate::formula::{Context, Given};
use crate::geometry::{Atlas, Outline, Sides};
use crate::survey;

/// The version of the scenario format.
const VERSION: f64 = 1.0;
/// A region is thin below this share of the domain's size.
const THIN: f64 = 0.05;

/// The spans in `spec` point into `source`. u is taken to be real, and the check starts again if a
/// table or a formula shows it to be complex.
pub fn check(spec: &Spec, source: &Source, tables: &mut dyn TableReader) -> Checked<Problem> {
    let reader = &mut Reader::new(spec, source, tables)?;
    let coefficients: Arc<[_]> = Coefficient::read_all(reader)?.into();
    declare_names(reader, &coefficients)?;
    if let Some(version) = &spec.version
        && reader.number(version)? != VERSION
    {
        let message = format!("this gpupinn reads scenarios of version {VERSION} only");
        return Err(version.fault(message));
    }
    let tables = DataTables::read(reader)?;
    if !tables.is_complex() && !reader.scope.wants_complex {
        let real = build(reader, coefficients.clone(), &tables);
        if !reader.scope.wants_complex {
            return real;
        }
    }
    reader.restart_as_complex();
    declare_names(reader, &coefficients)?;
    build(reader, coefficients, &tables)
}

/// Makes known the unknowns and the coefficients, and then the definitions that may use them.
fn declare_names(reader: &mut Reader, coefficients: &[Coefficient]) -> Checked<()> {
    Unknowns::declare(reader)?;
    for (ix, Coefficient { name, splines, .. }) in coefficients.iter().enumerate() {
        reader.scope.give(name, Given::Table(ix), splines.len() == 2)?;
    }
    reader.define()
}

/// Whether the regions that the equation asks `inside` of become interfaces.
#[derive(Clone, Copy, PartialEq)]
enum Regions {
    Cut,
    Plain,
}

/// Cutting along regions may fail where the scenario as it stands does not, as past the limit on sides.
fn build(
    reader: &mut Reader,
    coefficients: Arc<[Coefficient]>,
    tables: &DataTables,
) -> Checked<Problem> {
    let may_cut = !asks_for_network(reader.spec) && !reader.spec.regions.is_empty();
    match may_cut.then(|| build_with(reader, coefficients.clone(), tables, Regions::Cut)) {
        Some(Ok(problem)) => Ok(problem),
        _ => build_with(reader, coefficients, tables, Regions::Plain),
    }
}

fn build_with(
    reader: &mut Reader,
    coefficients: Arc<[Coefficient]>,
    tables: &DataTables,
    treatment: Regions,
) -> Checked<Problem> {
    let (spec, formula) = (reader.spec, reader.spec.equation.formula());
    let residual = reader.scope.equation(&formula, Context::Plain)?;
    if reader.uses_normal(residual) {
        let message = "the normal (`dn`, `nx`, `ny`) exists on the boundary only";
        return Err(Fault::new(formula.span, message));
    }
    let unknowns = Unknowns::read(reader)?;

    let mut shapes = Shapes::new(reader);
    let (domain, regions) = shapes.all_named(reader)?;
    let training = Training::read(reader, &domain)?;
    let network = NetworkSettings::read(reader, &training)?;
    coefficients.iter().try_for_each(|coefficient| coefficient.check_covers(&domain))?;
    let rounding = domain.bounds.rounding();
    let named = regions.iter().map(|region| region.shape.clone()).collect();
    let mut scene = Scene {
        regions: named,
        coefficients,
        resolution: rounding,
        rounding,
        generic: None,
        memberships: [].into(),
        sides: None,
    };
    let exact = reader.optional(&spec.exact, |reader, it| Exact::read(reader, it, &scene))?;
    let generic = scene.with_generic_field(&unknowns);

    let used = reader.scope.graph.program(&Vec::from_iter(residual.parts()));
    let used = BTreeSet::from_iter(used.regions());
    let (cut, uncut): (Vec<_>, Vec<_>) =
        used.iter().map(|&ix| &regions[ix]).partition(|_| treatment == Regions::Cut);
    let thin = uncut.into_iter().filter_map(|region| region.within.as_ref());
    let thin =
        Vec::from_iter(thin.flat_map(|it| survey::thin_parts(it, THIN * domain.bounds.size())));
    let mut interfaces = interfaces::read(reader, &mut shapes, &domain)?;
    interfaces.extend(interfaces::implied(reader, &cut));
    let cuts = interfaces.iter().filter_map(|interface| interface.cutting().cloned()).collect();
    let span = spec.interfaces.key;
    let (sides, parts, seams) = Sides::cut(&domain, cuts)
        .map_err(|cause| Fault::new(span, format!("the interfaces cut the domain into {cause}")))?;
    let side = Owner { title: "a side of the interfaces".into(), span };
    parts.iter().try_for_each(|part| side.check_fill(part))?;
    let is_settled = treatment == Regions::Cut && !used.is_empty();
    if is_settled {
        scene.settle(&parts, &used);
    }
    let selectors = boundary::selectors(reader)?;
    let mut borders = boundary::read(reader, &selectors, &domain, &sides, &generic)?;
    borders.extend(interfaces::borders(reader, &interfaces, seams, &sides, residual, &generic)?);
    // Cells shrink towards a corner, where a gap would be a hole in the wall.
    Outline::join(borders.iter_mut().map(|border| &mut border.outline), rounding);

    let equation = Statement::condition(&mut reader.scope.graph, residual, formula.span)?;
    let mut problem = Problem {
        source: reader.source.clone(),
        fingerprint: 0,
        dims: reader.dims,
        fields: vec![NamedField { name: "u".into(), complex: reader.scope.complex }],
        spots: Vec::new(),
        data: Vec::new(),
        scoring: Scoring { exact: exact.map(Arc::new), reference: tables.reference(&domain)? },
        sources: Sources::default(),
        skipped: reader.skipped.clone(),
        equations: vec![equation],
        continuity: interfaces::continuity(reader)?,
        conservation: None,
        selectors,
        domain,
        regions,
        sides,
        parts,
        borders,
        unknowns,
        network,
        training,
        scene,
    };
    // These three need the geometry and the equation, but not each other.
    let spots =
        |scene: &Scene, region| statement::spots(&problem.equations, scene, &Atlas::inside(region));
    problem.spots = match is_settled {
        // The step at a region's outline is then no feature of either side.
        true => (problem.parts.iter().enumerate())
            .flat_map(|(ix, side)| spots(&problem.scene.between([ix; 2]), side))
            .collect(),
        false => spots(&problem.scene, &problem.domain),
    };
    problem.spots.extend(thin);
    problem.data = tables.data(reader, &problem)?;
    problem.sources = Sources::read(reader, &problem, &interfaces)?;
    discontinuities::check(&reader.scope.graph, &problem.domain, &problem.sides, &generic)?;
    if !(problem.network.is_trained || problem.is_complex() || problem.is_continuation()) {
        problem.conservation = Conservation::of(&mut reader.scope.graph, residual.re, formula.span);
    }
    Ok(Problem { fingerprint: reader.tables.fingerprint(), ..problem })
}
