//! Function calls: the plain ones, conditions, and the differential operators.

use super::{CURVE_RULE, Context, Parsed, Parser, Value};
use crate::error::{Fault, Span};
use crate::formula::complex::Complex;
use crate::formula::graph::Id;
use crate::formula::lex::Token;
use crate::formula::names::{self, PARTS, PLAIN_FUNCTIONS};
use crate::formula::op::{Face, Op};
use crate::limits;

impl Parser<'_> {
    /// Reads a call whose name and opening bracket are already read.
    pub(super) fn call(&mut self, name: &str, name_span: Span) -> Parsed {
        if let Some(&(_, op, count)) = PLAIN_FUNCTIONS.iter().find(|function| function.0 == name) {
            let args = self.scalar_arguments(name, count)?;
            if count == 1 {
                return Ok(Value::Scalar(self.scope.graph.function(op, args[0])));
            }
            let args = [self.real(args[0], name)?, self.real(args[1], name)?];
            return Ok(Value::Scalar(self.make(op, &args).into()));
        }
        let id = match name {
            "if" => return self.choice(),
            "inside" => self.inside()?.into(),
            "besselj" | "bessely" => self.bessel(name)?.into(),
            "dx" | "dy" | "dz" => {
                let axis = self.axis(name, name_span)?;
                let of = self.scalar_arguments(name, 1)?[0];
                self.derivative(of, axis)?
            }
            "grad" => return self.gradient_of_argument(name).map(Value::Vector),
            "lap" => {
                let gradient = self.gradient_of_argument(name)?;
                self.divergence(&gradient)?
            }
            "dn" => {
                let mut sum = self.number(0.0).into();
                for (axis, derivative) in self.gradient_of_argument(name)?.into_iter().enumerate() {
                    let normal = self.make(Op::Normal(axis), &[]);
                    let term = self.scope.graph.multiply(normal.into(), derivative);
                    sum = self.scope.graph.add(sum, term);
                }
                sum
            }
            "div" => match self.arguments(name, 1)?.remove(0) {
                Value::Vector(components) => self.divergence(&components)?,
                Value::Scalar(_) => {
                    let message = "div takes a vector, as in div(a * grad(u))";
                    return Err(Fault::new(self.scope.graph.span, message));
                }
            },
            "jump" if matches!(self.context, Context::Interface { .. }) => {
                let of = self.scalar_arguments(name, 1)?[0];
                of.map(|id| self.scope.graph.jump(id))
            }
            "jump" => {
                return Err(Fault::new(
                    name_span,
                    "`jump` has a meaning only in an entry of `interfaces`",
                ));
            }
            _ if PARTS.contains(&name) => {
                let of = self.scalar_arguments(name, 1)?[0];
                let im = of.im.unwrap_or(self.number(0.0));
                match name {
                    "re" => of.re.into(),
                    "im" => im.into(),
                    "arg" => self.make(Op::Atan2, &[im, of.re]).into(),
                    _ => self.scope.graph.conjugate(of),
                }
            }
            _ if self.scope.values.contains_key(name) || names::VALUES.contains(&name) => {
                let fault = Fault::new(name_span, format!("`{name}` is not a function"));
                return Err(fault.help(format!("a product needs `*`, as in {name}*(...)")));
            }
            _ => {
                return Err(Fault::unknown(
                    name_span,
                    "function",
                    name,
                    names::functions().chain(PARTS),
                ));
            }
        };
        Ok(Value::Scalar(id))
    }

    fn arguments(&mut self, name: &str, count: usize) -> Parsed<Vec<Value>> {
        let name_at = self.at - 2;
        let mut values = vec![self.binary(0)?];
        while self.take(&[","]).is_some() {
            values.push(self.binary(0)?);
        }
        self.expect(")")?;
        self.scope.graph.span = self.since(name_at);
        if values.len() != count {
            let plural = if count == 1 { "" } else { "s" };
            let message = format!("`{name}` takes {count} argument{plural}, not {}", values.len());
            return Err(Fault::new(self.scope.graph.span, message));
        }
        Ok(values)
    }

    fn scalar_arguments(&mut self, name: &str, count: usize) -> Parsed<Vec<Complex>> {
        self.arguments(name, count)?.into_iter().map(|value| self.scalar(value)).collect()
    }

    fn choice(&mut self) -> Parsed {
        let mut values = self.arguments("if", 3)?;
        let condition = self.real(self.scalar(values.remove(0))?, "if")?;
        match (values.remove(0), values.remove(0)) {
            (Value::Vector(yes), Value::Vector(no)) => {
                let pairs = yes.into_iter().zip(no);
                Ok(Value::Vector(
                    pairs.map(|(yes, no)| self.scope.graph.choose(condition, yes, no)).collect(),
                ))
            }
            (yes, no) => {
                let (yes, no) = (self.scalar(yes)?, self.scalar(no)?);
                Ok(Value::Scalar(self.scope.graph.choose(condition, yes, no)))
            }
        }
    }

    fn inside(&mut self) -> Parsed<Id> {
        let (Token::Name(name), span) = self.peek() else {
            return Err(Fault::new(self.peek().1, "`inside` takes the name of a region"));
        };
        if self.context == Context::Curve {
            return Err(Fault::new(span, CURVE_RULE));
        }
        let regions = &self.scope.regions;
        let ix = regions.iter().position(|region| region == name).ok_or_else(|| {
            Fault::unknown(span, "region", name, regions.iter().map(String::as_str))
        })?;
        self.at += 1;
        self.expect(")")?;
        Ok(self.make(Op::Inside(ix, Face::Here), &[]))
    }

    fn bessel(&mut self, name: &str) -> Parsed<Id> {
        let args = self.scalar_arguments(name, 2)?;
        let args = [self.real(args[0], name)?, self.real(args[1], name)?];
        let order = self.scope.graph.as_number(args[0]);
        let Some(order) = order.filter(|n| n.fract() == 0.0 && n.abs() <= limits::BESSEL_ORDER)
        else {
            let message = format!(
                "the order of `{name}` must be a constant whole number, within the limit of {}",
                limits::BESSEL_ORDER
            );
            return Err(Fault::new(self.scope.graph.span, message));
        };
        let kind = if name == "besselj" { Op::BesselJ } else { Op::BesselY };
        Ok(self.make(kind(order as i32), &args[1..]))
    }

    fn gradient_of_argument(&mut self, name: &str) -> Parsed<Vec<Complex>> {
        let of = self.scalar_arguments(name, 1)?[0];
        (0..self.scope.graph.dims).map(|axis| self.derivative(of, axis)).collect()
    }

    fn divergence(&mut self, components: &[Complex]) -> Parsed<Complex> {
        let mut sum = self.number(0.0).into();
        for (axis, &component) in components.iter().enumerate() {
            let derivative = self.derivative(component, axis)?;
            sum = self.scope.graph.add(sum, derivative);
        }
        Ok(sum)
    }

    fn derivative(&mut self, of: Complex, axis: usize) -> Parsed<Complex> {
        let im = of.im.map(|im| self.real_slope(im, axis)).transpose()?;
        Ok(Complex { re: self.real_slope(of.re, axis)?, im })
    }

    fn real_slope(&mut self, of: Id, axis: usize) -> Parsed<Id> {
        let graph = &mut self.scope.graph;
        let (uses, derivative) = (graph.uses(of), graph.derivative(of, axis)?);
        // A jump can hide in any formula, as in sqrt(x^2)/x. Those of u are worth the search.
        let suspect = uses.switch || (uses.field && uses.position);
        if suspect && !graph.differentiated.iter().rev().take(2).any(|last| last.0 == of) {
            graph.differentiated.push((of, graph.span));
        }
        Ok(if uses.field {
            graph.make(Op::Derivative(axis), &[derivative, of])
        } else {
            derivative
        })
    }
}
