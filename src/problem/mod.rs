//! A [`Spec`](spec::Spec) to a checked, immutable [`Problem`]. `check` has the order of the steps.
//! Nothing here parses RON or opens a file: `io` does, behind the trait [`TableReader`].

mod boundary;
mod check;
mod coefficient;
mod conservation;
mod curves;
mod data;
mod discontinuities;
mod exact;
mod form;
mod interfaces;
mod markers;
mod reader;
mod scene;
mod settings;
mod shapes;
mod sources;
pub mod spec;
mod statement;
mod switches;
mod table;
mod unknowns;

use std::sync::Arc;

use disjoint::DisjointSet;
use glam::DVec3;
use num_complex::Complex64 as C;

use crate::error::{Checked, Source, Span, shown};
use crate::formula::Face;
use crate::geometry::{Region, Shape, Sides, Spot};
use crate::site::Site;
pub use boundary::Border;
pub use check::check;
pub use data::{Data, Measurements};
pub use exact::Exact;
pub use form::{Elliptic, Form};
use scene::Scene;
pub use settings::{Decay, NetworkSettings, Points, Stage};
pub use sources::Smeared;
pub use spec::{Loss, Scaling};
pub use statement::{Condition, Statement};
pub use table::{Content, RowPlace, Table, TableReader};
pub use unknowns::Unknown;

/// A scenario that has been read and checked.
pub struct Problem {
    /// What spans point into: the scenario's text after `--set`, or the listing of a `Spec`.
    pub(crate) source: Source,
    /// Changes with that text, and with any table that it reads.
    pub(crate) fingerprint: u64,
    pub(crate) dims: usize,
    /// What is solved for, apart from `unknowns`. A scenario has the one field `u`.
    pub(crate) fields: Vec<NamedField>,
    pub(crate) domain: Region,
    pub(crate) regions: Vec<shapes::NamedRegion>,
    pub(crate) sides: Sides,
    /// The region of each side. A connected domain without sharp interfaces is the only one.
    pub(crate) parts: Vec<Region>,
    /// They hold throughout the domain. A scenario has one.
    pub(crate) equations: Vec<Condition>,
    /// Where the equations have features that evenly spread points would miss.
    pub(crate) spots: Vec<Spot>,
    /// Those of the boundary are none, or a partition of the domain's outline.
    pub(crate) borders: Vec<Border>,
    /// What picks each `boundary` entry's part of the outline.
    selectors: Vec<boundary::Selector>,
    /// That u, and that its normal derivative, does not jump. They join the cells of a side.
    pub(crate) continuity: Vec<Condition>,
    /// That of a real problem on cells, if its equation can be written so.
    pub(crate) conservation: Option<conservation::Conservation>,
    pub(crate) sources: sources::Sources,
    pub(crate) unknowns: unknowns::Unknowns,
    /// Each with what it measures.
    pub(crate) data: Vec<(Data, Condition)>,
    pub(crate) scoring: Scoring,
    pub(crate) network: NetworkSettings,
    pub(crate) training: settings::Training,
    pub(crate) skipped: Vec<reader::SkippedRows>,
    scene: Scene,
}

pub struct NamedField {
    pub name: String,
    pub complex: bool,
}

/// What a result is scored against. Only `report` reads it, so it never chooses a fit.
pub struct Scoring {
    pub exact: Option<Arc<Exact>>,
    pub reference: Option<Measurements>,
}

impl Problem {
    pub(crate) fn is_complex(&self) -> bool {
        self.fields.iter().any(|field| field.complex)
    }

    /// Whether an equation is nonlinear in the fields, with the unknown constants held fixed.
    pub(crate) fn is_nonlinear(&self) -> bool {
        self.equations.iter().any(|parts| parts[0].nonlinear)
    }

    /// Whether an equation's factors change in training.
    pub(crate) fn operator_varies(&self) -> bool {
        self.equations.iter().any(|parts| parts[0].varies())
    }

    /// The equation, for code that can handle only one.
    pub(crate) fn sole_equation(&self) -> &Condition {
        assert_eq!(self.equations.len(), 1, "systems of equations do not come here");
        &self.equations[0]
    }

    /// Where to point in a message about the problem as a whole.
    pub(crate) fn equation_span(&self) -> Span {
        self.equations[0][0].span
    }

    /// What a statement needs to know of each site; see [`Statement::linearise`].
    /// `sides` are those behind and ahead of the sites, unless these lie on the domain's outline.
    pub(crate) fn inputs(
        &self,
        statement: &Statement,
        sites: &[Site],
        sides: Option<[usize; 2]>,
    ) -> Checked<Vec<f64>> {
        statement.inputs(sites, &Scene { sides, ..self.scene.clone() })
    }

    /// A condition's operator on each of `faces`, and its residual, for u = 0 and the guesses.
    pub(crate) fn forms_at<const N: usize>(
        &self,
        condition: &Condition,
        site: Site,
        faces: [Face; N],
    ) -> Checked<([Form; N], C)> {
        let part =
            |statement: &Statement| statement.forms(site, &self.scene, &self.unknowns, faces);
        let (forms, re) = part(&condition[0])?;
        Ok((
            forms,
            C::new(re, condition.get(1).map_or(Ok(0.0), |im| part(im).map(|found| found.1))?),
        ))
    }

    pub(crate) fn equation_at(&self, point: DVec3) -> Checked<Form> {
        Ok(self.forms_at(self.sole_equation(), point.into(), [Face::Here])?.0[0])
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
        let point = self.parts[body[0]].outline.sites(1, 1.0, || 0.5)[0].point;
        format!("the separate part of the domain at {}", shown(point, self.dims))
    }

    /// Whether data or Cauchy data hold the field, and not only conditions all round.
    pub(crate) fn is_continuation(&self) -> bool {
        !self.data.is_empty()
            || self.borders.iter().any(|border| !border.is_interface() && border.holds.len() > 1)
    }
}

#[cfg(test)]
mod tests;
