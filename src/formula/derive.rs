//! Exact derivatives, in space and with respect to variables.

use std::collections::HashMap;
use std::f64::consts::LN_10;

use super::graph::{Graph, Id};
use super::op::{Op, Part, Variable};
use crate::error::Fault;

/// A derivative; `None` is one that is zero by construction, so that it never multiplies a
/// factor that is infinite somewhere.
type Slope = Option<Id>;

impl Graph {
    /// The derivative along an axis. The normal is held fixed.
    pub fn derivative(&mut self, root: Id, axis: usize) -> Result<Id, Fault> {
        self.chain(root, |graph, leaf| {
            let raised = |part: Part, of: &str| match part {
                Part::Value => Ok(Part::First(axis)),
                Part::First(other) => Ok(Part::Second(axis.min(other), axis.max(other))),
                Part::Second(..) => Err(Fault::new(
                    graph.span,
                    format!("derivatives of {of} go up to second order only"),
                )),
            };
            let op = match leaf {
                Op::Coordinate(along) if along == axis => Op::Number(1f64.to_bits()),
                Op::Variable(Variable::Field(slot, part)) => {
                    let of = if slot.field == 0 { "u" } else { "an unknown field" };
                    Op::Variable(Variable::Field(slot, raised(part, of)?))
                }
                Op::Table(ix, output, part) => Op::Table(ix, output, raised(part, "a table")?),
                _ => return Ok(None),
            };
            Ok(Some(graph.make(op, &[])))
        })
    }

    /// The derivative by a variable: its factor, if the expression is linear.
    pub fn coefficient(&mut self, root: Id, variable: Variable) -> Result<Id, Fault> {
        self.partial(root, Op::Variable(variable))
    }

    /// F . n and s for which a residual is div F - s, where F = A grad u and A has the factors of the
    /// second derivatives.
    pub fn conservation(&mut self, residual: Id) -> Result<[Id; 2], Fault> {
        let residual = self.unmarked(residual);
        let (mut flux, mut source) = (self.number(0.0), self.make(Op::Neg, &[residual]));
        for variable in self.variables(residual) {
            let Variable::Field(slot, Part::Second(a, b)) = variable else { continue };
            let (factor, half) = (self.coefficient(residual, variable)?, self.number(0.5));
            let factor = self.make(Op::Mul, &[factor, half]);
            for (across, along) in [(a, b), (b, a)] {
                let slope = self.variable(Variable::Field(slot, Part::First(along)));
                let (component, normal) =
                    (self.make(Op::Mul, &[factor, slope]), self.make(Op::Normal(across), &[]));
                let (through, divergence) =
                    (self.make(Op::Mul, &[component, normal]), self.derivative(component, across)?);
                (flux, source) = (
                    self.make(Op::Add, &[flux, through]),
                    self.make(Op::Add, &[source, divergence]),
                );
            }
        }
        Ok([flux, source])
    }

    /// The derivative along a curve.
    pub fn velocity(&mut self, root: Id) -> Result<Id, Fault> {
        self.partial(root, Op::Parameter)
    }

    /// The derivative with respect to one leaf, all others held fixed.
    pub(super) fn partial(&mut self, root: Id, variable: Op) -> Result<Id, Fault> {
        self.chain(root, |graph, leaf| Ok((leaf == variable).then(|| graph.number(1.0))))
    }

    /// The chain rule, given the derivatives of the leaves.
    fn chain(
        &mut self,
        root: Id,
        of_leaf: impl Fn(&mut Graph, Op) -> Result<Slope, Fault>,
    ) -> Result<Id, Fault> {
        let asked_at = self.span;
        let mut derivatives: HashMap<Id, Slope> = HashMap::new();
        for id in self.reachable(&[root]) {
            let (op, args) = (self.node(id).op, self.node(id).args.clone());
            let derivative = if args.is_empty() {
                of_leaf(self, op)?
            } else {
                let inner: Vec<Slope> = args.iter().map(|arg| derivatives[arg]).collect();
                self.span = self.node(id).span;
                let derivative = self.rule(id, op, &args, &inner);
                self.span = asked_at;
                derivative
            };
            derivatives.insert(
                id,
                derivative.filter(|&derivative| self.as_number(derivative) != Some(0.0)),
            );
            self.check_size()?;
        }
        Ok(self.or_zero(derivatives[&root]))
    }

    fn or_zero(&mut self, derivative: Slope) -> Id {
        derivative.unwrap_or_else(|| self.number(0.0))
    }

    /// The derivative of the node `id`, which is `op(args)`, from those of its arguments.
    fn rule(&mut self, id: Id, op: Op, args: &[Id], inner: &[Slope]) -> Slope {
        if inner.iter().all(Option::is_none) {
            return None;
        }
        let (condition, yes, no) = match op {
            Op::Less | Op::Within => return None,
            Op::Derivative(_) => return inner[0],
            Op::If => (args[0], inner[1], inner[2]),
            Op::Min => (self.make(Op::Less, args), inner[0], inner[1]),
            Op::Max => (self.make(Op::Less, args), inner[1], inner[0]),
            _ => {
                let mut sum = None;
                for (ix, derivative) in inner.iter().enumerate() {
                    let Some(derivative) = *derivative else { continue };
                    let outer = self.outer(id, op, args, ix);
                    let term = self.make(Op::Mul, &[outer, derivative]);
                    sum = Some(sum.map_or(term, |sum| self.make(Op::Add, &[sum, term])));
                }
                return sum;
            }
        };
        let branches = [condition, self.or_zero(yes), self.or_zero(no)];
        Some(self.make(Op::If, &branches))
    }

    /// The derivative of the node `id` with respect to its argument number `ix`.
    fn outer(&mut self, id: Id, op: Op, args: &[Id], ix: usize) -> Id {
        let a = args[0];
        let [zero, one, two, minus_one] = [0.0, 1.0, 2.0, -1.0].map(|value| self.number(value));
        match (op, ix) {
            (Op::Add, _) | (Op::Sub, 0) => one,
            (Op::Neg | Op::Sub, _) => minus_one,
            (Op::Mul, _) => args[1 - ix],
            (Op::Div, 0) => self.make(Op::Div, &[one, args[1]]),
            (Op::Div, _) => {
                let negative = self.make(Op::Neg, &[id]);
                self.make(Op::Div, &[negative, args[1]])
            }
            (Op::Pow, 0) => {
                let lowered = self.make(Op::Sub, &[args[1], one]);
                let power = self.make(Op::Pow, &[a, lowered]);
                self.make(Op::Mul, &[args[1], power])
            }
            (Op::Pow, _) => {
                let log = self.make(Op::Ln, &[a]);
                self.make(Op::Mul, &[id, log])
            }
            (Op::Atan2, _) => {
                let squares = [a, args[1]].map(|side| self.make(Op::Pow, &[side, two]));
                let sum = self.make(Op::Add, &squares);
                let top = if ix == 0 { args[1] } else { self.make(Op::Neg, &[a]) };
                self.make(Op::Div, &[top, sum])
            }
            (Op::Sin, _) => self.make(Op::Cos, &[a]),
            (Op::Cos, _) => {
                let sine = self.make(Op::Sin, &[a]);
                self.make(Op::Neg, &[sine])
            }
            (Op::Tan | Op::Tanh, _) => {
                let square = self.make(Op::Pow, &[id, two]);
                self.make(if op == Op::Tan { Op::Add } else { Op::Sub }, &[one, square])
            }
            (Op::Sinh, _) => self.make(Op::Cosh, &[a]),
            (Op::Cosh, _) => self.make(Op::Sinh, &[a]),
            (Op::Exp, _) => id,
            (Op::Ln, _) => self.make(Op::Div, &[one, a]),
            (Op::Log10 | Op::Sqrt, _) => {
                let (top, bottom) = if op == Op::Sqrt { (0.5, id) } else { (1.0 / LN_10, a) };
                let top = self.number(top);
                self.make(Op::Div, &[top, bottom])
            }
            (Op::Abs, _) => {
                let negative = self.make(Op::Less, &[a, zero]);
                self.make(Op::If, &[negative, minus_one, one])
            }
            (Op::BesselJ(order) | Op::BesselY(order), _) => {
                let kind = if op == Op::BesselJ(order) { Op::BesselJ } else { Op::BesselY };
                let neighbours = [order - 1, order + 1].map(|order| self.make(kind(order), &[a]));
                let difference = self.make(Op::Sub, &neighbours);
                self.make(Op::Div, &[difference, two])
            }
            _ => unreachable!("{op:?} has no smooth argument"),
        }
    }
}
