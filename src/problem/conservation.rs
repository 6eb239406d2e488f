//! The equation as a conservation law, div F = s.

use std::sync::Arc;

use super::statement::Statement;
use crate::error::Span;
use crate::formula::{Graph, Id, Part, Variable};

/// F = A grad u, where A has the factors of the equation's second derivatives. All that the equation
/// has beside div F counts as s.
pub struct Conservation {
    /// F . n.
    pub flux: Arc<Statement>,
    pub source: Arc<Statement>,
}

impl Conservation {
    /// `None` if the equation is not of second order, or not linear in its second derivatives.
    pub(super) fn of(graph: &mut Graph, residual: Id, span: Span) -> Option<Self> {
        let is_second = |it: &Variable| matches!(it, Variable::Field(_, Part::Second(..)));
        let Variable::Field(slot, _) = graph.variables(residual).into_iter().find(is_second)?
        else {
            return None;
        };
        let (field, [flux, source]) =
            (Some(Variable::Field(slot, Part::Value)), graph.conservation(residual).ok()?);
        let [flux, source] = [flux, source]
            .map(|it| Statement::new(graph, it, span, field).ok().flatten().map(Arc::new));
        Some(Self { flux: flux?, source: source? })
    }
}
