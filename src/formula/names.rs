//! The names that a formula may use: those built in, and a scenario's definitions.

use std::collections::{BTreeMap, HashMap};

use super::complex::Complex;
use super::graph::{Graph, Id};
use super::lex::{self, Token};
use super::op::{Op, Part, Variable};
use super::parse::{Context, Parser, Value};
use crate::error::{Fault, Span};

/// A formula as the user wrote it.
#[derive(Clone, Debug)]
pub struct Formula {
    pub text: String,
    /// Where it stands in its file.
    pub span: Span,
}

impl Formula {
    /// Whether it holds the imaginary unit itself, not through a definition.
    pub fn has_i(&self) -> bool {
        lex::tokens(self).is_ok_and(|tokens| tokens.iter().any(|token| token.0 == Token::Name("i")))
    }

    /// The place of some bytes of the text. Escapes shift them, and then it is the whole formula.
    pub(super) fn place(&self, start: usize, end: usize) -> Span {
        if self.span.end - self.span.start != self.text.len() {
            return self.span;
        }
        Span { start: self.span.start + start, end: self.span.start + end }
    }
}

pub(super) const VALUES: [&str; 10] = ["x", "y", "z", "pi", "i", "u", "exact", "nx", "ny", "nz"];

/// Functions that are one operation of the graph, with the number of their arguments.
pub(super) const PLAIN_FUNCTIONS: [(&str, Op, usize); 15] = [
    ("sin", Op::Sin, 1),
    ("cos", Op::Cos, 1),
    ("tan", Op::Tan, 1),
    ("sinh", Op::Sinh, 1),
    ("cosh", Op::Cosh, 1),
    ("tanh", Op::Tanh, 1),
    ("exp", Op::Exp, 1),
    ("ln", Op::Ln, 1),
    ("log", Op::Ln, 1),
    ("log10", Op::Log10, 1),
    ("sqrt", Op::Sqrt, 1),
    ("abs", Op::Abs, 1),
    ("min", Op::Min, 2),
    ("max", Op::Max, 2),
    ("atan2", Op::Atan2, 2),
];

const OTHER_FUNCTIONS: [&str; 12] =
    ["if", "inside", "besselj", "bessely", "dx", "dy", "dz", "dn", "lap", "grad", "div", "jump"];

/// Functions of complex numbers. Their names are common, so `define` may use them too.
pub(super) const PARTS: [&str; 4] = ["re", "im", "conj", "arg"];

pub(super) fn functions<'a>() -> impl Iterator<Item = &'a str> {
    PLAIN_FUNCTIONS.iter().map(|function| function.0).chain(OTHER_FUNCTIONS)
}

/// A name that stands for something other than a formula.
#[derive(Clone, Copy, Debug)]
pub enum Given {
    /// An unknown constant, by its number. An imaginary part has the next.
    Constant(usize),
    /// An unknown field, counted from 1.
    Field(usize),
    Table(usize),
}

/// A scenario's definitions and region names, over the graph that its formulas go into.
pub struct Scope {
    pub graph: Graph,
    /// Whether u is complex.
    pub complex: bool,
    /// Whether a formula has used `i` although u is real. The scenario is then to be read again.
    pub wants_complex: bool,
    pub(super) values: BTreeMap<String, Value>,
    pub(super) regions: Vec<String>,
}

impl Scope {
    pub fn new(dims: usize, complex: bool, regions: Vec<String>) -> Self {
        Self {
            graph: Graph::new(dims),
            complex,
            wants_complex: false,
            values: BTreeMap::new(),
            regions,
        }
    }

    pub fn dims(&self) -> usize {
        self.graph.dims
    }

    pub fn give(&mut self, name: &Formula, given: Given, complex: bool) -> Result<(), Fault> {
        self.check_free(name)?;
        let leaf = |output: usize| match given {
            Given::Constant(ix) => Op::Variable(Variable::Constant(ix + output)),
            Given::Field(field) => Op::field(field, output),
            Given::Table(ix) => Op::Table(ix, output, Part::Value),
        };
        self.wants_complex |= complex && !self.complex;
        self.graph.span = name.span;
        let value = self.graph.leaves(complex, leaf);
        self.values.insert(name.text.clone(), Value::Scalar(value));
        Ok(())
    }

    /// Reads the definitions and `exact`, which may use each other in any order.
    pub fn define(
        &mut self,
        definitions: &[(Formula, Formula)],
        exact: Option<&Formula>,
    ) -> Result<(), Fault> {
        let mut entries = Vec::new();
        for (name, formula) in definitions {
            self.check_free(name)?;
            entries.push((name.text.as_str(), formula));
        }
        entries.extend(exact.map(|formula| ("exact", formula)));

        // Every name is known from the start, so that a typo is offered any of them.
        let pending = Value::Scalar(self.graph.number(0.0).into());
        self.values.extend(entries.iter().map(|(name, _)| (name.to_string(), pending.clone())));
        for ix in dependency_order(&entries)? {
            let (name, formula) = entries[ix];
            let value = Parser::new(self, formula, Context::Plain)?.whole_value()?;
            self.values.insert(name.to_string(), value);
        }
        Ok(())
    }

    /// An expression with one value.
    pub fn expression(&mut self, formula: &Formula, context: Context) -> Result<Complex, Fault> {
        let marked = Parser::new(self, formula, context)?.whole_scalar()?;
        Ok(marked.map(|id| self.graph.unmarked(id)))
    }

    /// An expression with one real value.
    pub fn real(&mut self, formula: &Formula, context: Context) -> Result<Id, Fault> {
        match self.expression(formula, context)? {
            Complex { re, im: None } => Ok(re),
            _ => Err(Fault::new(formula.span, "this must be real").help("use re(...) or abs(...)")),
        }
    }

    /// `left = right`, as left - right. Its derivatives of u stay marked, for [`Graph::delta`].
    pub fn equation(&mut self, formula: &Formula, context: Context) -> Result<Complex, Fault> {
        Parser::new(self, formula, context)?.whole_equation()
    }

    /// The value of an expression that depends on nothing.
    pub fn constant(&self, id: Id, formula: &Formula) -> Result<f64, Fault> {
        self.graph.as_number(id).ok_or_else(|| {
            if self.graph.uses(id).is_constant() {
                let cause = self.graph.constant_cause(id);
                Fault::new(cause, format!("this is not finite, so `{}` has no value", formula.text))
            } else {
                Fault::new(
                    formula.span,
                    "this must be a constant: it cannot depend on position, on u or on an unknown",
                )
            }
        })
    }

    fn check_free(&self, name: &Formula) -> Result<(), Fault> {
        if self.values.contains_key(&name.text) {
            return Err(Fault::new(name.span, format!("`{}` is defined twice", name.text)));
        }
        check_name(name)
    }
}

fn check_name(name: &Formula) -> Result<(), Fault> {
    let text = name.text.as_str();
    if VALUES.contains(&text) || functions().any(|function| function == text) {
        let message = format!("`{text}` is a reserved name, so it cannot be defined");
        return Err(Fault::new(name.span, message).help("choose another name"));
    }
    if !text.starts_with(lex::starts_name) || !text.chars().all(lex::continues_name) {
        let fault = Fault::new(name.span, format!("`{text}` cannot be a name in a formula"));
        return Err(fault.help("use letters, digits and `_`, and start with a letter"));
    }
    Ok(())
}

/// The entries' indices, each after those that it uses.
fn dependency_order(entries: &[(&str, &Formula)]) -> Result<Vec<usize>, Fault> {
    let index: HashMap<&str, usize> =
        entries.iter().enumerate().map(|(ix, entry)| (entry.0, ix)).collect();
    let mut needs = Vec::new();
    for (_, formula) in entries {
        let tokens = lex::tokens(formula)?;
        let names_region = |at: usize| at >= 2 && tokens[at - 2].0 == Token::Name("inside");
        let used = tokens.iter().enumerate().filter_map(|(at, &(token, span))| match token {
            Token::Name(name) if !names_region(at) => index.get(name).map(|&ix| (ix, span)),
            _ => None,
        });
        needs.push(used.collect::<Vec<_>>());
    }

    let mut order = Vec::new();
    let (mut started, mut done) = (vec![false; entries.len()], vec![false; entries.len()]);
    let mut path: Vec<usize> = (0..entries.len()).rev().collect();
    while let Some(&ix) = path.last() {
        started[ix] = true;
        match needs[ix].pop() {
            Some((needed, _)) if done[needed] => {}
            Some((needed, span)) if started[needed] => {
                let message = format!(
                    "`{}` depends on itself: the definitions form a cycle",
                    entries[needed].0
                );
                return Err(Fault::new(span, message));
            }
            Some((needed, _)) => path.push(needed),
            None => {
                path.pop();
                if !std::mem::replace(&mut done[ix], true) {
                    order.push(ix);
                }
            }
        }
    }
    Ok(order)
}
