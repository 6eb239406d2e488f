//! Expressions on an interface: their values on its two faces, their jumps, and the delta that
//! an equation's derivatives make of those.

use super::graph::{Graph, Id};
use super::op::{Face, Op, Slot, Variable};
use crate::error::Fault;

impl Graph {
    /// The expression as one face sees it. Conditions are decided just off the interface, and
    /// all else is evaluated on it, so a smooth part loses no digits.
    fn seen_from(&mut self, root: Id, face: Face) -> Id {
        self.rebuild(root, |graph, id, args| match graph.node(id).op {
            Op::Variable(Variable::Field(slot @ Slot { field: 0, face: Face::Here, .. }, part)) => {
                Some(graph.variable(Variable::Field(Slot { face, ..slot }, part)))
            }
            Op::Inside(region, Face::Here) => Some(graph.make(Op::Inside(region, face), &[])),
            op @ (Op::Less | Op::Within) => {
                let moved = [args[0], args[1]].map(|arg| {
                    graph.rebuild(arg, |graph, id, _| match graph.node(id).op {
                        Op::Coordinate(axis) => Some(graph.make(Op::Beside(axis, face), &[])),
                        _ => None,
                    })
                });
                Some(graph.make(op, &moved))
            }
            _ => None,
        })
    }

    fn faces(&mut self, root: Id) -> [Id; 2] {
        [Face::Ahead, Face::Behind].map(|face| self.seen_from(root, face))
    }

    /// Its value ahead, less its value behind.
    pub fn jump(&mut self, root: Id) -> Id {
        let faces = self.faces(root);
        self.make(Op::Sub, &faces)
    }

    /// The mean of its values on the two faces.
    pub fn mean(&mut self, root: Id) -> Id {
        let faces = self.faces(root);
        if faces[0] == faces[1] {
            return faces[0];
        }
        let (sum, two) = (self.make(Op::Add, &faces), self.number(2.0));
        self.make(Op::Div, &[sum, two])
    }

    /// The expression without the marks that the parser leaves on derivatives of u.
    pub fn unmarked(&mut self, root: Id) -> Id {
        self.rebuild(root, |graph, id, args| graph.is_marked(id).then(|| args[0]))
    }

    fn is_marked(&self, id: Id) -> bool {
        matches!(self.node(id).op, Op::Derivative(_))
    }

    /// The density of the delta that an expression has on an interface: each outermost marked
    /// derivative d/dx F holds nx jump(F). A factor outside it counts with its harmonic mean,
    /// which is the limit of a smeared delta.
    ///
    /// Also gives each F that is differentiated twice. This holds only if none of those jumps.
    pub fn delta(&mut self, root: Id) -> Result<(Id, Vec<Id>), Fault> {
        let marked = |graph: &Graph, root: Id| -> Vec<Id> {
            graph.reachable(&[root]).into_iter().filter(|&id| graph.is_marked(id)).collect()
        };
        let (mut sum, mut twice) = (self.number(0.0), Vec::new());
        for derivative in marked(self, root) {
            let (Op::Derivative(axis), of) =
                (self.node(derivative).op, self.node(derivative).args[1])
            else {
                continue;
            };
            // The root with this derivative as a leaf, wherever it is outermost.
            let leaf = self.make(Op::Input(0), &[]);
            let opened = self.rebuild(root, |graph, id, _| match graph.is_marked(id) {
                true => Some(if id == derivative { leaf } else { graph.unmarked(id) }),
                false => None,
            });
            let (factor, value) = (self.partial(opened, Op::Input(0))?, self.unmarked(derivative));
            if self.as_number(factor) == Some(0.0) {
                continue;
            }
            let factor = self.rebuild(factor, |_, id, _| (id == leaf).then_some(value));
            twice.extend(marked(self, of).into_iter().map(|inner| self.node(inner).args[1]));
            let (of, normal) = (self.unmarked(of), self.make(Op::Normal(axis), &[]));
            let factors = [self.harmonic_mean(factor), self.jump(of)];
            let term = factors
                .into_iter()
                .fold(normal, |term, factor| self.make(Op::Mul, &[term, factor]));
            sum = self.make(Op::Add, &[sum, term]);
        }
        self.check_size()?;
        Ok((sum, twice.into_iter().map(|id| self.unmarked(id)).collect()))
    }

    fn harmonic_mean(&mut self, root: Id) -> Id {
        let (faces, mean) = (self.faces(root), self.mean(root));
        if faces[0] == faces[1] {
            return mean;
        }
        let product = self.make(Op::Mul, &faces);
        let ratio = self.make(Op::Div, &[product, mean]);
        self.make(Op::If, &[mean, ratio, mean])
    }
}
