//! The expression graph. Equal expressions are one node, and a node comes after its arguments,
//! so every pass is a loop and shared definitions are never written out twice.

use std::collections::{BTreeSet, HashMap};

use super::op::{Op, Variable};
use crate::error::{Fault, Span};
use crate::limits;

/// A node of a [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub(super) u32);

/// What an expression depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Uses {
    pub position: bool,
    /// The normal, or the parameter of an interface.
    pub normal: bool,
    /// u or an unknown field.
    pub field: bool,
    /// An unknown constant.
    pub unknown: bool,
    /// It is not of the form c . (the fields and their derivatives) + d.
    pub nonlinear: bool,
    /// It holds a condition, a kink or a branch cut that depends on position.
    pub switch: bool,
}

impl Uses {
    pub(super) fn is_constant(self) -> bool {
        self == Self::default()
    }

    /// Whether it changes in training.
    pub fn varies(self) -> bool {
        self.field || self.unknown
    }
}

pub(super) struct Node {
    pub op: Op,
    pub args: Vec<Id>,
    pub uses: Uses,
    /// Where the expression was first written.
    pub span: Span,
}

/// All the expressions of one scenario.
pub struct Graph {
    pub(super) nodes: Vec<Node>,
    known: HashMap<(Op, Vec<Id>), Id>,
    /// The place that new nodes are attributed to.
    pub(super) span: Span,
    pub(super) dims: usize,
    pub(super) differentiated: Vec<(Id, Span)>,
}

impl Graph {
    pub fn new(dims: usize) -> Self {
        Self {
            nodes: Vec::new(),
            known: HashMap::new(),
            span: Span::default(),
            dims,
            differentiated: Vec::new(),
        }
    }

    pub(super) fn node(&self, id: Id) -> &Node {
        &self.nodes[id.0 as usize]
    }

    pub fn uses(&self, id: Id) -> Uses {
        self.node(id).uses
    }

    /// The value, if the expression is a finite constant.
    pub fn as_number(&self, id: Id) -> Option<f64> {
        match self.node(id).op {
            Op::Number(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    pub fn number(&mut self, value: f64) -> Id {
        self.intern(Op::Number(value.to_bits()), &[])
    }

    pub fn variable(&mut self, variable: Variable) -> Id {
        self.intern(Op::Variable(variable), &[])
    }

    /// The variables that an expression holds, in their order.
    pub fn variables(&self, root: Id) -> Vec<Variable> {
        let leaves = self.reachable(&[root]).into_iter().filter_map(|id| match self.node(id).op {
            Op::Variable(variable) => Some(variable),
            _ => None,
        });
        leaves.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The expression built anew from its leaves up. `replace` gets each old node with its new
    /// arguments, and may give what stands for it.
    pub(super) fn rebuild(
        &mut self,
        root: Id,
        mut replace: impl FnMut(&mut Graph, Id, &[Id]) -> Option<Id>,
    ) -> Id {
        let (asked_at, mut rebuilt) = (self.span, HashMap::new());
        for id in self.reachable(&[root]) {
            let args: Vec<Id> = self.node(id).args.iter().map(|arg| rebuilt[arg]).collect();
            self.span = self.node(id).span;
            let new =
                replace(self, id, &args).unwrap_or_else(|| self.make(self.node(id).op, &args));
            rebuilt.insert(id, new);
        }
        self.span = asked_at;
        rebuilt[&root]
    }

    /// The expressions that a user differentiated and that might jump, with their places.
    pub fn differentiated(&self) -> &[(Id, Span)] {
        &self.differentiated
    }

    /// The roots and all that they are made of, arguments first.
    pub(super) fn reachable(&self, roots: &[Id]) -> Vec<Id> {
        let mut seen = BTreeSet::new();
        let mut open = roots.to_vec();
        while let Some(id) = open.pop() {
            if seen.insert(id) {
                open.extend(&self.node(id).args);
            }
        }
        seen.into_iter().collect()
    }

    pub(super) fn check_size(&self) -> Result<(), Fault> {
        if self.nodes.len() <= limits::OPERATIONS {
            return Ok(());
        }
        let message = format!(
            "the formulas and their derivatives pass the limit of {} operations",
            limits::OPERATIONS
        );
        Err(Fault::new(self.span, message))
    }

    /// The node for `op(args)`, simplified. A constant that is not finite stays as written, so
    /// that a message can point at its cause.
    pub(super) fn make(&mut self, op: Op, args: &[Id]) -> Id {
        let mut numbers = [None; 3];
        for (number, &arg) in numbers.iter_mut().zip(args) {
            *number = self.as_number(arg);
        }
        if !args.is_empty() && numbers[..args.len()].iter().all(Option::is_some) {
            let value = op.apply(numbers.map(Option::unwrap_or_default));
            return if value.is_finite() { self.number(value) } else { self.intern(op, args) };
        }
        match (op, numbers[0], numbers[1]) {
            (Op::Add | Op::Sub, _, Some(0.0)) | (Op::Mul | Op::Div | Op::Pow, _, Some(1.0)) => {
                args[0]
            }
            (Op::Add, Some(0.0), _) | (Op::Mul, Some(1.0), _) => args[1],
            (Op::Sub, Some(0.0), _) => self.make(Op::Neg, &args[1..]),
            (Op::Pow, _, Some(0.0)) => self.number(1.0),
            (Op::If, Some(0.0), _) => args[2],
            (Op::If, Some(_), _) => args[1],
            (Op::If, ..) if args[1] == args[2] => args[1],
            _ => self.intern(op, args),
        }
    }

    fn intern(&mut self, op: Op, args: &[Id]) -> Id {
        let key = (op, args.to_vec());
        if let Some(&id) = self.known.get(&key) {
            return id;
        }
        let id = Id(self.nodes.len() as u32);
        let uses = self.uses_of(op, args);
        self.nodes.push(Node { op, args: args.to_vec(), uses, span: self.span });
        self.known.insert(key, id);
        id
    }

    fn uses_of(&self, op: Op, args: &[Id]) -> Uses {
        let any = |flag: fn(Uses) -> bool| args.iter().any(|&arg| flag(self.uses(arg)));
        let field = |ix: usize| self.uses(args[ix]).field;
        let bends = match op {
            Op::Add | Op::Sub | Op::Neg | Op::Derivative(_) => false,
            Op::Mul => field(0) && field(1),
            Op::Div => field(1),
            Op::If => field(0),
            _ => any(|uses| uses.field),
        };
        let position = any(|uses| uses.position)
            || matches!(
                op,
                Op::Coordinate(_) | Op::Beside(..) | Op::Inside(..) | Op::Table(..) | Op::Rounding
            );
        Uses {
            position,
            normal: any(|uses| uses.normal) || matches!(op, Op::Normal(_) | Op::Parameter),
            field: any(|uses| uses.field) || matches!(op, Op::Variable(Variable::Field(..))),
            unknown: any(|uses| uses.unknown) || matches!(op, Op::Variable(Variable::Constant(_))),
            nonlinear: any(|uses| uses.nonlinear) || bends,
            switch: any(|uses| uses.switch) || (op.is_switch() && position),
        }
    }
}
