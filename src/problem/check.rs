//! The order in which a `Spec` is checked, and becomes a [`Problem`].

use std::collections::BTreeSet;
use std::sync::Arc;

use super::coefficient::Coefficient;
use super::data::DataTables;
use super::reader::Reader;
use super::scene::Scene;
use super::settings::{NetworkSettings, Training};
use super::shapes::{Owner, Shapes};
use super::sources::Sources;
use super::spec::Spec;
use super::statement::{self, Statement};
use super::table::TableReader;
use super::unknowns::Unknowns;
use super::{Exact, NamedField, Problem, Scoring, boundary, discontinuities, interfaces};
use crate::error::{Checked, Fault, Source};
use crate::formula::{Context, Given};
use crate::geometry::{Atlas, Sides, Spot};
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

fn build(
    reader: &mut Reader,
    coefficients: Arc<[Coefficient]>,
    tables: &DataTables,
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
    let scene =
        Scene { regions: named, coefficients, resolution: rounding, rounding, generic: None };
    let exact = reader.optional(&spec.exact, |reader, it| Exact::read(reader, it, &scene))?;
    let generic = scene.with_generic_field(&unknowns);

    let interfaces = interfaces::read(reader, &mut shapes, &domain)?;
    let cuts = interfaces.iter().filter_map(|interface| interface.cutting().cloned()).collect();
    let span = spec.interfaces.key;
    let (sides, parts, seams) = Sides::cut(&domain, cuts)
        .map_err(|cause| Fault::new(span, format!("the interfaces cut the domain into {cause}")))?;
    let side = Owner { title: "a side of the interfaces".into(), span };
    parts.iter().try_for_each(|part| side.check_fill(part))?;
    let mut borders = boundary::read(reader, &domain, &sides, &generic)?;
    borders.extend(interfaces::borders(reader, &interfaces, seams, &sides, residual, &generic)?);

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
    problem.spots = equation_spots(&problem);
    problem.data = tables.data(reader, &problem)?;
    problem.sources = Sources::read(reader, &problem, &interfaces)?;
    discontinuities::check(&reader.scope.graph, &problem.domain, &problem.sides, &generic)?;
    Ok(Problem { fingerprint: reader.tables.fingerprint(), ..problem })
}

/// The spots that a survey finds, and the thin parts of each region that an equation uses.
fn equation_spots(Problem { equations, domain, regions, scene, .. }: &Problem) -> Vec<Spot> {
    let used: BTreeSet<usize> =
        equations.iter().flatten().flat_map(|part| part.regions()).collect();
    let used = used.into_iter().filter_map(|ix| regions[ix].within.as_ref());
    let thin = used.flat_map(|region| survey::thin_parts(region, THIN * domain.bounds.size()));
    let surveyed = statement::spots(equations, scene, &Atlas::inside(domain));
    surveyed.into_iter().chain(thin).collect()
}
