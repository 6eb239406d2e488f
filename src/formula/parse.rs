//! The grammar of formulas. The parser builds graph nodes as it reads.

mod calls;

use super::complex::Complex;
use super::graph::{Graph, Id};
use super::lex::{self, Token};
use super::names::{self, Formula, Scope};
use super::op::Op;
use crate::error::{Fault, Span};
use crate::limits;

/// Where a formula stands, as far as that changes its meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    Plain,
    /// A boundary entry's `when`: inequalities allow for rounding, as `==` does everywhere.
    Selector,
    /// A curve's coordinate, which depends on its parameter `t` alone.
    Curve,
    /// A condition or a force on an interface: it may use `jump`, and on a curve `t`.
    Interface {
        is_curve: bool,
    },
}

#[derive(Clone, Debug)]
pub(super) enum Value {
    Scalar(Complex),
    Vector(Vec<Complex>),
}

/// Operators that group to the left, loosest first. `^` and signs bind tighter than all.
const LEVELS: [&[&str]; 5] =
    [&["||"], &["&&"], &["<", "<=", ">", ">=", "==", "!="], &["+", "-"], &["*", "/"]];
const COMPARISON_LEVEL: usize = 2;

/// Two numbers that differ by this share of their size count as equal.
const RELATIVE_ROUNDING: f64 = 1e-12;
/// The error allowed in a component of the normal.
const NORMAL_ROUNDING: f64 = 1e-6;

const CURVE_RULE: &str = "a curve depends on `t` and on constants only";

pub(super) struct Parser<'a> {
    scope: &'a mut Scope,
    tokens: Vec<(Token<'a>, Span)>,
    at: usize,
    depth: usize,
    context: Context,
}

type Parsed<T = Value> = Result<T, Fault>;

impl<'a> Parser<'a> {
    pub fn new(scope: &'a mut Scope, formula: &'a Formula, context: Context) -> Parsed<Self> {
        Ok(Self { scope, tokens: lex::tokens(formula)?, at: 0, depth: 0, context })
    }

    pub fn whole_value(mut self) -> Parsed {
        let value = self.binary(0)?;
        self.end()?;
        Ok(value)
    }

    pub fn whole_scalar(mut self) -> Parsed<Complex> {
        let id = self.scalar_expression()?;
        self.end()?;
        Ok(id)
    }

    pub fn whole_equation(mut self) -> Parsed<Complex> {
        let left = self.scalar_expression()?;
        if self.peek().0 == Token::End {
            let fault = Fault::new(self.since(0), "an equation needs `=` between its two sides");
            return Err(fault.help("for example \"u = 0\"; `==` is a comparison"));
        }
        self.expect("=")?;
        let right = self.scalar_expression()?;
        self.end()?;
        self.scope.graph.span = self.since(0);
        Ok(self.scope.graph.subtract(left, right))
    }

    fn peek(&self) -> (Token<'a>, Span) {
        self.tokens[self.at]
    }

    /// The place from token number `first` to the last one read.
    fn since(&self, first: usize) -> Span {
        self.tokens[first].1.to(self.tokens[self.at - 1].1)
    }

    fn take(&mut self, symbols: &[&str]) -> Option<&'static str> {
        let Token::Symbol(symbol) = self.peek().0 else { return None };
        symbols.contains(&symbol).then(|| {
            self.at += 1;
            symbol
        })
    }

    fn expect(&mut self, symbol: &str) -> Parsed<()> {
        self.take(&[symbol]).map(drop).ok_or_else(|| self.misplaced(&format!("`{symbol}`")))
    }

    fn end(&self) -> Parsed<()> {
        match self.peek().0 {
            Token::End => self.scope.graph.check_size(),
            _ => Err(self.misplaced("an operator or the end of the formula")),
        }
    }

    fn misplaced(&self, expected: &str) -> Fault {
        let (token, span) = self.peek();
        let fault = |found: String| Fault::new(span, format!("expected {expected}, found {found}"));
        let product = "a product needs `*`, as in 2*x";
        match token {
            Token::End => fault("the end of the formula".into()),
            Token::Symbol("=") => {
                fault("`=`".into()).help("an equation has one `=`; a comparison is `==`")
            }
            Token::Symbol("(") => fault("`(`".into()).help(product),
            Token::Symbol(symbol) => fault(format!("`{symbol}`")),
            Token::Name(name) => fault(format!("`{name}`")).help(product),
            Token::Number(value) => fault(format!("`{value}`")).help(product),
        }
    }

    fn make(&mut self, op: Op, args: &[Id]) -> Id {
        self.scope.graph.make(op, args)
    }

    fn number(&mut self, value: f64) -> Id {
        self.scope.graph.number(value)
    }

    fn scalar(&self, value: Value) -> Parsed<Complex> {
        match value {
            Value::Scalar(id) => Ok(id),
            Value::Vector(_) => {
                Err(Fault::new(self.scope.graph.span, "a vector stands where a number is needed")
                    .help("a gradient can be scaled, added to another, and passed to div(...)"))
            }
        }
    }

    /// `what` is the operation that needs a real number.
    fn real(&self, value: Complex, what: &str) -> Parsed<Id> {
        value.im.map_or(Ok(value.re), |_| {
            Err(Fault::new(
                self.scope.graph.span,
                format!("`{what}` takes real numbers, and this is complex"),
            )
            .help("use re(...), im(...) or abs(...)"))
        })
    }

    fn scalar_expression(&mut self) -> Parsed<Complex> {
        let value = self.binary(0)?;
        self.scalar(value)
    }

    fn binary(&mut self, level: usize) -> Parsed {
        let Some(symbols) = LEVELS.get(level) else { return self.signed() };
        let first = self.at;
        let mut left = self.binary(level + 1)?;
        while let Some(symbol) = self.take(symbols) {
            let right = self.binary(level + 1)?;
            self.scope.graph.span = self.since(first);
            left = self.combine(symbol, left, right)?;
            self.scope.graph.check_size()?;
            if level == COMPARISON_LEVEL && self.take(symbols).is_some() {
                let fault = Fault::new(self.since(first), "comparisons cannot be chained");
                return Err(fault.help("write 0 < x && x < 1"));
            }
        }
        Ok(left)
    }

    /// Signs, then a power. Every recursion of the grammar passes through here.
    fn signed(&mut self) -> Parsed {
        if self.depth > limits::NESTING {
            let message =
                format!("the formula is nested past the limit of {} levels", limits::NESTING);
            return Err(Fault::new(self.peek().1, message).help("name its parts in `define`"));
        }
        self.depth += 1;
        let first = self.at;
        let value = if let Some(sign) = self.take(&["+", "-"]) {
            let operand = self.signed()?;
            self.scope.graph.span = self.since(first);
            if sign == "-" {
                self.each(operand, |graph, value| graph.negate(value))
            } else {
                operand
            }
        } else {
            let base = self.atom()?;
            if self.take(&["^"]).is_some() {
                let exponent = self.signed()?;
                self.scope.graph.span = self.since(first);
                self.combine("^", base, exponent)?
            } else {
                base
            }
        };
        self.depth -= 1;
        Ok(value)
    }

    fn atom(&mut self) -> Parsed {
        let (token, span) = self.peek();
        if !matches!(token, Token::Number(_) | Token::Name(_) | Token::Symbol("(")) {
            return Err(self.misplaced("a number, a name or `(`"));
        }
        self.at += 1;
        self.scope.graph.span = span;
        match token {
            Token::Number(value) => Ok(Value::Scalar(self.number(value).into())),
            Token::Name(name) if self.take(&["("]).is_some() => self.call(name, span),
            Token::Name(name) => self.named(name, span),
            _ => {
                let value = self.binary(0)?;
                self.expect(")")?;
                Ok(value)
            }
        }
    }

    fn named(&mut self, name: &str, span: Span) -> Parsed {
        let refuse = |message: &str| Err(Fault::new(span, message));
        let op = match name {
            "t" if self.context == Context::Curve => Op::Parameter,
            _ if self.scope.values.contains_key(name) => {
                let value = self.scope.values[name].clone();
                if self.context == Context::Curve && !self.is_constant(&value) {
                    return refuse(CURVE_RULE);
                }
                return Ok(value);
            }
            "pi" => Op::Number(std::f64::consts::PI.to_bits()),
            "exact" => return refuse("`exact` is used here, but the scenario has no `exact`"),
            "t" if self.context == (Context::Interface { is_curve: true }) => Op::Parameter,
            "i" => {
                self.scope.wants_complex |= !self.scope.complex;
                return Ok(Value::Scalar(Complex {
                    re: self.number(0.0),
                    im: Some(self.number(1.0)),
                }));
            }
            "x" | "y" | "z" | "nx" | "ny" | "nz" | "u" if self.context == Context::Curve => {
                return refuse(CURVE_RULE);
            }
            "x" | "y" | "z" => Op::Coordinate(self.axis(name, span)?),
            "nx" | "ny" | "nz" => Op::Normal(self.axis(name, span)?),
            "u" => {
                let u = self.scope.graph.leaves(self.scope.complex, |output| Op::field(0, output));
                return Ok(Value::Scalar(u));
            }
            _ if names::functions().any(|function| function == name) => {
                return refuse(&format!("`{name}` is a function: write {name}(...)"));
            }
            _ => {
                let known = self.scope.values.keys().map(String::as_str).chain(names::VALUES);
                return Err(Fault::unknown(span, "name", name, known));
            }
        };
        Ok(Value::Scalar(self.make(op, &[]).into()))
    }

    fn is_constant(&self, value: &Value) -> bool {
        let Value::Scalar(value) = value else { return false };
        value.parts().all(|id| self.scope.graph.uses(id).is_constant())
    }

    /// The axis that the last letter of `name` stands for.
    fn axis(&self, name: &str, span: Span) -> Parsed<usize> {
        let dims = self.scope.graph.dims;
        ["x", "y", "z"][..dims].iter().position(|axis| name.ends_with(axis)).ok_or_else(|| {
            Fault::new(
                span,
                format!("`{name}` has no meaning here: the domain has {dims} dimensions"),
            )
        })
    }

    /// Applies an operation to a scalar, or to each component of a vector.
    fn each(&mut self, value: Value, operation: impl Fn(&mut Graph, Complex) -> Complex) -> Value {
        let mut apply = |value| operation(&mut self.scope.graph, value);
        match value {
            Value::Scalar(id) => Value::Scalar(apply(id)),
            Value::Vector(ids) => Value::Vector(ids.into_iter().map(apply).collect()),
        }
    }

    fn combine(&mut self, symbol: &str, left: Value, right: Value) -> Parsed {
        use Value::{Scalar, Vector};
        match (symbol, left, right) {
            ("*", Scalar(factor), other) | ("*", other, Scalar(factor)) => {
                Ok(self.each(other, |graph, value| graph.multiply(factor, value)))
            }
            ("/", top, Scalar(bottom)) => {
                Ok(self.each(top, |graph, value| graph.divide(value, bottom)))
            }
            ("+" | "-", Vector(left), Vector(right)) => {
                let pairs = left.into_iter().zip(right);
                pairs.map(|(a, b)| self.operator(symbol, a, b)).collect::<Parsed<_>>().map(Vector)
            }
            (_, left, right) => {
                let (a, b) = (self.scalar(left)?, self.scalar(right)?);
                self.operator(symbol, a, b).map(Scalar)
            }
        }
    }

    fn operator(&mut self, symbol: &str, a: Complex, b: Complex) -> Parsed<Complex> {
        Ok(match symbol {
            "+" => self.scope.graph.add(a, b),
            "-" => self.scope.graph.subtract(a, b),
            "^" => self.scope.graph.power(a, b),
            _ => self.condition(symbol, self.real(a, symbol)?, self.real(b, symbol)?)?.into(),
        })
    }

    fn condition(&mut self, symbol: &str, a: Id, b: Id) -> Parsed<Id> {
        let (no, yes) = (self.number(0.0), self.number(1.0));
        let not = |parser: &mut Self, truth| parser.make(Op::If, &[truth, no, yes]);
        Ok(match symbol {
            "&&" | "||" => {
                let b = self.make(Op::If, &[b, yes, no]);
                self.make(Op::If, &if symbol == "&&" { [a, b, no] } else { [a, yes, b] })
            }
            "==" => self.equal(a, b)?,
            "<" => self.less(a, b)?,
            ">" => self.less(b, a)?,
            "!=" => self.equal(a, b).map(|truth| not(self, truth))?,
            ">=" => self.less(a, b).map(|truth| not(self, truth))?,
            "<=" => self.less(b, a).map(|truth| not(self, truth))?,
            _ => unreachable!("`{symbol}` is not an operator on two scalars"),
        })
    }

    fn less(&mut self, a: Id, b: Id) -> Parsed<Id> {
        let less = self.make(Op::Less, &[a, b]);
        if self.context != Context::Selector {
            return Ok(less);
        }
        let (equal, no) = (self.equal(a, b)?, self.number(0.0));
        Ok(self.make(Op::If, &[equal, no, less]))
    }

    /// True where moving the point, or turning the normal, by a rounding error makes a = b.
    fn equal(&mut self, a: Id, b: Id) -> Parsed<Id> {
        let difference = self.make(Op::Sub, &[a, b]);
        let mut terms = vec![(self.number(RELATIVE_ROUNDING), b)];
        for axis in 0..self.scope.graph.dims {
            let by_position = self.scope.graph.partial(difference, Op::Coordinate(axis))?;
            let by_normal = self.scope.graph.partial(difference, Op::Normal(axis))?;
            terms.push((self.make(Op::Rounding, &[]), by_position));
            terms.push((self.number(NORMAL_ROUNDING), by_normal));
        }
        let mut slack = self.number(0.0);
        for (error, effect) in terms {
            if self.scope.graph.as_number(effect) != Some(0.0) {
                let size = self.make(Op::Abs, &[effect]);
                let term = self.make(Op::Mul, &[error, size]);
                slack = self.make(Op::Add, &[slack, term]);
            }
        }
        Ok(self.make(Op::Within, &[difference, slack]))
    }
}
