//! A [`Spec`](spec::Spec) to a checked, immutable [`Problem`]. `check` has the order of the steps.
//! Nothing here parses RON or opens a file: `io` does, behind the trait [`TableReader`].

mod boundary;
mod check;
mod coefficient;
mod curves;
mod data;
mod discontinuities;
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
mod table;
mod unknowns;

use disjoint::DisjointSet;
use glam::DVec3;
use num_complex::Complex64 as C;

use crate::error::{Checked, Source, shown};
use crate::formula::{Face, Program, Site};
use crate::geometry::{Region, Shape, Sides, Spot};
pub use boundary::Border;
pub use check::check;
pub use data::{Data, Measurements};
pub use form::Form;
pub use settings::{Decay, NetworkSettings, Points, Stage};
pub use sources::Smeared;
pub use spec::{Loss, Scaling};
use statement::Condition;
pub use statement::Statement;
pub use table::{Content, RowPlace, Table, TableReader};
pub use unknowns::Unknown;

/// A scenario that has been read and checked.
pub struct Problem {
    /// What spans point into: the scenario's text after `--set`, or the listing of a `Spec`.
    pub(crate) source: Source,
    /// Changes with that text, and with any table that it reads.
    pub(crate) fingerprint: u64,
    pub(crate) dims: usize,
    pub(crate) complex: bool,
    pub(crate) domain: Region,
    pub(crate) regions: Vec<shapes::NamedRegion>,
    pub(crate) sides: Sides,
    /// The region of each side. A connected domain without sharp interfaces is the only one.
    pub(crate) parts: Vec<Region>,
    pub(crate) equation: Condition,
    /// Where the equation has features that evenly spread points would miss.
    pub(crate) spots: Vec<Spot>,
    /// Those of the boundary are none, or a partition of the domain's outline.
    pub(crate) borders: Vec<Border>,
    pub(crate) sources: sources::Sources,
    pub(crate) unknowns: unknowns::Unknowns,
    /// Each with what it measures.
    pub(crate) data: Vec<(Data, Condition)>,
    /// Points and values to score against.
    pub(crate) reference: Option<Measurements>,
    pub(crate) network: NetworkSettings,
    pub(crate) training: settings::Training,
    pub(crate) skipped: Vec<reader::SkippedRows>,
    exact: Option<Exact>,
    scene: scene::Scene,
}

/// Each gives the real part's numbers, then the imaginary part's.
struct Exact {
    value: Program,
    gradient: Program,
}

impl Problem {
    /// What a statement needs to know of a point; see [`Statement::linearise`].
    pub(crate) fn inputs(&self, statement: &Statement, site: Site) -> Checked<Vec<f64>> {
        statement.inputs(site, &self.scene)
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
    pub(crate) fn exact_at(&self, point: DVec3) -> Checked<C> {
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

#[cfg(test)]
mod tests;
