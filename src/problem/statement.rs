//! A statement about the fields: the equation, a condition, a jump, or what data measure.

use std::sync::Arc;

use super::form::Form;
use super::reader::{Reader, check_entries};
use super::syntax::Raw;
use super::unknowns::Unknowns;
use crate::error::{Fault, Span};
use crate::formula::{
    Complex, Context, Face, Graph, Id, Part, Program, Site, Surroundings, Variable,
};
use crate::geometry::{Atlas, Spot};
use crate::survey;

/// A real expression that should vanish.
#[derive(Debug)]
pub struct Statement {
    pub span: Span,
    /// Those that it depends on, in their order.
    pub variables: Vec<Variable>,
    /// Whether it is nonlinear in the fields, with the unknown constants held fixed.
    pub nonlinear: bool,
    /// Whether the factor of a second derivative changes in training.
    pub(super) principal_varies: bool,
    /// Gives a point's inputs. For a linear statement, those are its linearisation at zero.
    fixed: Program,
    varying: Option<Program>,
}

/// What a user wrote as one formula: its real part, and for a complex one its imaginary part.
pub type Condition = Vec<Arc<Statement>>;

impl Statement {
    /// `None` if the expression holds no field.
    fn new(graph: &mut Graph, residual: Id, span: Span) -> Result<Option<Self>, Fault> {
        let (residual, uses) = (graph.unmarked(residual), graph.uses(residual));
        let varies = uses.nonlinear || uses.unknown;
        let (mut variables, mut roots, mut principal_varies) = (Vec::new(), Vec::new(), false);
        for variable in graph.variables(residual) {
            let factor = graph.coefficient(residual, variable)?;
            if varies || graph.as_number(factor) != Some(0.0) {
                principal_varies |= matches!(variable, Variable::Field(_, Part::Second(..)))
                    && graph.uses(factor).varies();
                variables.push(variable);
                roots.push(factor);
            }
        }
        if !variables.iter().any(|variable| matches!(variable, Variable::Field(..))) {
            return Ok(None);
        }
        roots.push(residual);
        let (fixed, varying) = if varies {
            let [fixed, varying] = graph.staged(&roots, &variables);
            (fixed, Some(varying))
        } else {
            (graph.program(&roots), None)
        };
        Ok(Some(Self {
            span,
            variables,
            nonlinear: uses.nonlinear,
            principal_varies,
            fixed,
            varying,
        }))
    }

    /// The parts of a residual. One that is zero as it stands says nothing, and is left out.
    pub(super) fn condition(
        graph: &mut Graph,
        residual: Complex,
        span: Span,
    ) -> Result<Condition, Fault> {
        let mut parts = Vec::new();
        for part in residual.parts() {
            match Self::new(graph, part, span)? {
                Some(statement) => parts.push(Arc::new(statement)),
                None if !parts.is_empty() && graph.as_number(part) == Some(0.0) => {}
                None if !parts.is_empty() => {
                    return Err(Fault::new(span, "this sets something real to a complex value"));
                }
                None => {
                    let message = "this does not depend on `u`, so it says nothing about the field";
                    return Err(Fault::new(span, message));
                }
            }
        }
        Ok(parts)
    }

    /// The entries of a `holds`, which is one formula or a list.
    pub(super) fn holds(
        reader: &mut Reader,
        holds: Raw,
        context: Context,
    ) -> Result<Vec<Condition>, Fault> {
        let list = holds.into_rust::<Vec<Raw>>().unwrap_or_else(|_| vec![holds]);
        check_entries("holds", list.iter().map(|raw| reader.span(raw)))?;
        let read = |raw: Raw| {
            let formula = reader.string(raw)?;
            let (residual, graph) =
                (reader.scope.equation(&formula, context)?, &mut reader.scope.graph);
            let residual = match context {
                Context::Interface { .. } => residual.map(|id| graph.mean(id)),
                _ => residual,
            };
            Self::condition(graph, residual, formula.span)
        };
        list.into_iter().map(read).collect()
    }

    /// Whether its factors change in training.
    pub fn varies(&self) -> bool {
        self.varying.is_some()
    }

    pub fn has_derivatives(&self) -> bool {
        self.variables
            .iter()
            .any(|variable| matches!(variable, Variable::Field(_, part) if *part != Part::Value))
    }

    /// How many inputs a point has.
    pub fn width(&self) -> usize {
        self.fixed.outputs()
    }

    /// All that the statement needs to know of a point.
    pub(super) fn inputs(&self, site: Site, around: &dyn Surroundings) -> Result<Vec<f64>, Fault> {
        match self.varying {
            // One that is not finite may be in a branch that is never taken.
            Some(_) => Ok(self.fixed.values(site, around)),
            None => self.fixed.finite_values(site, around),
        }
    }

    /// The spots of those inputs on a set of points.
    pub(super) fn spots(&self, around: &dyn Surroundings, atlas: &Atlas) -> Vec<Spot> {
        survey::spots(&self.fixed, around, atlas)
    }

    /// The regions that it asks `inside` of.
    pub(super) fn regions(&self) -> impl Iterator<Item = usize> {
        self.fixed.regions()
    }

    /// The derivative by each variable at their `values`, and then the residual there.
    pub fn linearise(&self, inputs: &[f64], values: &[f64]) -> Vec<f64> {
        let Some(varying) = &self.varying else {
            let mut numbers = inputs.to_vec();
            numbers[values.len()] += inputs.iter().zip(values).map(|(a, b)| a * b).sum::<f64>();
            return numbers;
        };
        varying.values(Site::default(), &[inputs, values])
    }

    /// Names the part of the formula that is not finite at these `values`, if there is one.
    pub fn check(&self, site: Site, inputs: &[f64], values: &[f64]) -> Result<(), Fault> {
        self.varying
            .iter()
            .try_for_each(|varying| varying.finite_values(site, &[inputs, values]).map(drop))
    }

    /// Its operator on each of `faces` before training, and its residual then.
    pub(super) fn forms<const N: usize>(
        &self,
        site: Site,
        around: &dyn Surroundings,
        unknowns: &Unknowns,
        faces: [Face; N],
    ) -> Result<([Form; N], f64), Fault> {
        let values: Vec<f64> =
            self.variables.iter().map(|&variable| unknowns.guess(variable)).collect();
        let numbers = self.linearise(&self.inputs(site, around)?, &values);
        Ok((faces.map(|face| Form::new(&self.variables, &numbers, face)), numbers[values.len()]))
    }
}
