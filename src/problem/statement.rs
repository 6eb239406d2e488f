//! A statement about the fields: the equation, a condition, a jump, or what data measure.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::form::Form;
use super::reader::{Reader, check_length};
use super::spec::Text;
use super::unknowns::Unknowns;
use crate::error::{Checked, Fault, Span};
use crate::formula::{Complex, Context, Face, Graph, Id, Part, Program, Surroundings, Variable};
use crate::geometry::{Atlas, Spot};
use crate::site::Site;
use crate::survey;

/// A real expression that should vanish.
#[derive(Debug)]
pub struct Statement {
    pub span: Span,
    /// The values and derivatives of fields, and the unknown constants, that it depends on.
    pub variables: Vec<Variable>,
    /// Whether it is nonlinear in the fields, with the unknown constants held fixed.
    pub nonlinear: bool,
    /// Whether the factor of a second derivative changes in training.
    pub(super) principal_varies: bool,
    /// Gives a point's inputs. For a linear statement, those are its linearisation at zero.
    pub(super) fixed: Program,
    /// If the linearisation changes in training: gives it from the inputs and the variables.
    varying: Option<Program>,
}

/// What a user wrote as one formula: its real part, and for a complex one its imaginary part.
pub type Condition = Vec<Arc<Statement>>;

/// Where conditions have features that evenly spread points of the atlas would miss.
pub(super) fn spots(
    conditions: &[Condition],
    around: &dyn Surroundings,
    atlas: &Atlas,
) -> Vec<Spot> {
    conditions.iter().flatten().flat_map(|part| survey::spots(&part.fixed, around, atlas)).collect()
}

impl Statement {
    /// `None` if the expression holds no field. It has the variable `kept` even if it does not use it.
    pub(super) fn new(
        graph: &mut Graph,
        residual: Id,
        span: Span,
        kept: Option<Variable>,
    ) -> Checked<Option<Self>> {
        let (residual, uses) = (graph.unmarked(residual), graph.uses(residual));
        let varies = uses.nonlinear || uses.unknown;
        let (mut variables, mut roots, mut principal_varies) = (Vec::new(), Vec::new(), false);
        for variable in BTreeSet::from_iter(graph.variables(residual).into_iter().chain(kept)) {
            let factor = graph.coefficient(residual, variable)?;
            if varies || kept == Some(variable) || graph.as_number(factor) != Some(0.0) {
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
        let nonlinear = uses.nonlinear;
        Ok(Some(Self { span, variables, nonlinear, principal_varies, fixed, varying }))
    }

    /// The parts of a residual. One that is zero as it stands says nothing, and is left out.
    pub(super) fn condition(
        graph: &mut Graph,
        residual: Complex,
        span: Span,
    ) -> Checked<Condition> {
        let mut parts = Vec::new();
        for part in residual.parts() {
            match Self::new(graph, part, span, None)? {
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

    /// The entries of a `holds`. On an interface, what jumps stands for the mean of its two faces.
    pub(super) fn holds(
        reader: &mut Reader,
        holds: &[Text],
        context: Context,
    ) -> Checked<Vec<Condition>> {
        check_length("holds", holds.iter().map(|text| text.span))?;
        let read = |text: &Text| {
            let mut residual = reader.scope.equation(&text.formula(), context)?;
            if let Context::Interface { .. } = context {
                residual = residual.map(|id| reader.scope.graph.mean(id));
            }
            Self::condition(&mut reader.scope.graph, residual, text.unquoted)
        };
        holds.iter().map(read).collect()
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

    /// All that the statement needs to know of each site. A fault is that of the first to have one.
    pub(super) fn inputs(&self, sites: &[Site], around: &dyn Surroundings) -> Checked<Vec<f64>> {
        let table = self.fixed.table(sites, around);
        // One that is not finite may be in a branch that is never taken.
        match table.iter().position(|input| !input.is_finite()).filter(|_| !self.varies()) {
            Some(ix) => self.fixed.finite_values(sites[ix / self.width()], around),
            None => Ok(table),
        }
    }

    /// The highest order of a field's derivatives that include one along an axis.
    pub fn order_along(&self, axis: usize) -> usize {
        let order = |variable: &Variable| match *variable {
            Variable::Field(_, Part::First(a)) if a == axis => 1,
            Variable::Field(_, Part::Second(a, b)) if a == axis || b == axis => 2,
            _ => 0,
        };
        self.variables.iter().map(order).max().unwrap_or(0)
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
    pub fn check(&self, site: Site, inputs: &[f64], values: &[f64]) -> Checked<()> {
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
    ) -> Checked<([Form; N], f64)> {
        let values: Vec<f64> =
            self.variables.iter().map(|&variable| unknowns.guess(variable)).collect();
        let inputs = match self.varies() {
            true => self.fixed.values(site, around),
            false => self.fixed.finite_values(site, around)?,
        };
        let numbers = self.linearise(&inputs, &values);
        Ok((faces.map(|face| Form::new(&self.variables, &numbers, face)), numbers[values.len()]))
    }
}
