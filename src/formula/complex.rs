//! Complex arithmetic, written out in the real operations of the graph.

use super::graph::{Graph, Id};
use super::op::Op;

/// An expression that may be complex. One that is real by construction has no `im`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Complex {
    pub re: Id,
    pub im: Option<Id>,
}

impl From<Id> for Complex {
    fn from(re: Id) -> Self {
        Self { re, im: None }
    }
}

impl Complex {
    pub fn parts(self) -> impl Iterator<Item = Id> {
        [self.re].into_iter().chain(self.im)
    }

    pub fn map(self, mut change: impl FnMut(Id) -> Id) -> Self {
        Self { re: change(self.re), im: self.im.map(change) }
    }
}

/// Whole powers up to this are products, which have a value and a derivative at zero too.
const MOST_PRODUCTS: f64 = 64.0;

impl Graph {
    /// The value whose real and imaginary parts are the leaves for 0 and 1.
    pub(super) fn leaves(&mut self, complex: bool, leaf: impl Fn(usize) -> Op) -> Complex {
        Complex { re: self.make(leaf(0), &[]), im: complex.then(|| self.make(leaf(1), &[])) }
    }

    /// Both parts, the imaginary one 0 if there is none.
    pub fn both(&mut self, value: Complex) -> [Id; 2] {
        [value.re, value.im.unwrap_or_else(|| self.number(0.0))]
    }

    fn by_parts(
        &mut self,
        a: Complex,
        b: Complex,
        join: impl Fn(&mut Self, Id, Id) -> Id,
    ) -> Complex {
        let im = a.im.or(b.im).map(|_| {
            let (a, b) = (self.both(a)[1], self.both(b)[1]);
            join(self, a, b)
        });
        Complex { re: join(self, a.re, b.re), im }
    }

    pub fn add(&mut self, a: Complex, b: Complex) -> Complex {
        self.by_parts(a, b, |graph, a, b| graph.make(Op::Add, &[a, b]))
    }

    pub fn subtract(&mut self, a: Complex, b: Complex) -> Complex {
        self.by_parts(a, b, |graph, a, b| graph.make(Op::Sub, &[a, b]))
    }

    pub(super) fn choose(&mut self, condition: Id, yes: Complex, no: Complex) -> Complex {
        self.by_parts(yes, no, |graph, yes, no| graph.make(Op::If, &[condition, yes, no]))
    }

    pub(super) fn negate(&mut self, value: Complex) -> Complex {
        value.map(|id| self.make(Op::Neg, &[id]))
    }

    pub(super) fn conjugate(&mut self, value: Complex) -> Complex {
        Complex { im: value.im.map(|im| self.make(Op::Neg, &[im])), ..value }
    }

    pub(super) fn multiply(&mut self, a: Complex, b: Complex) -> Complex {
        if a.im.is_none() && b.im.is_none() {
            return self.make(Op::Mul, &[a.re, b.re]).into();
        }
        let ([a, i], [b, j]) = (self.both(a), self.both(b));
        let [ab, ij, aj, ib] = [[a, b], [i, j], [a, j], [i, b]].map(|pair| {
            // A part that is absent must not tie the product to the other factor.
            let absent = pair.into_iter().find(|&id| self.as_number(id) == Some(0.0));
            absent.unwrap_or_else(|| self.make(Op::Mul, &pair))
        });
        Complex { re: self.make(Op::Sub, &[ab, ij]), im: Some(self.make(Op::Add, &[aj, ib])) }
    }

    pub(super) fn divide(&mut self, top: Complex, bottom: Complex) -> Complex {
        if bottom.im.is_none() {
            return top.map(|id| self.make(Op::Div, &[id, bottom.re]));
        }
        let conjugate = self.conjugate(bottom);
        let (top, bottom) = (self.multiply(top, conjugate), self.squared_size(bottom));
        self.divide(top, bottom.into())
    }

    fn squared_size(&mut self, value: Complex) -> Id {
        let two = self.number(2.0);
        let squares = self.both(value).map(|id| self.make(Op::Pow, &[id, two]));
        self.make(Op::Add, &squares)
    }

    /// On the principal branch.
    pub(super) fn power(&mut self, base: Complex, exponent: Complex) -> Complex {
        if base.im.or(exponent.im).is_none() {
            return self.make(Op::Pow, &[base.re, exponent.re]).into();
        }
        let whole = self.as_number(exponent.re).filter(|_| exponent.im.is_none());
        if let Some(count) = whole.filter(|n| n.fract() == 0.0 && n.abs() <= MOST_PRODUCTS) {
            let one = Complex::from(self.number(1.0));
            let product =
                (0..count.abs() as usize).fold(one, |product, _| self.multiply(product, base));
            return if count < 0.0 { self.divide(one, product) } else { product };
        }
        let [re, im] = self.both(base);
        let log = self.function(Op::Ln, Complex { re, im: Some(im) });
        let product = self.multiply(exponent, log);
        self.function(Op::Exp, product)
    }

    /// One of the functions of one argument, on the principal branch.
    pub(super) fn function(&mut self, op: Op, of: Complex) -> Complex {
        let Complex { re: a, im: Some(b) } = of else { return self.make(op, &[of.re]).into() };
        // f(a) g(b) + i sign h(a) k(b).
        let mut products = |[f, g, h, k]: [Op; 4], sign: f64| {
            let [f, g, h, k] =
                [(f, a), (g, b), (h, a), (k, b)].map(|(op, id)| self.make(op, &[id]));
            let (sign, im) = (self.number(sign), self.make(Op::Mul, &[h, k]));
            Complex { re: self.make(Op::Mul, &[f, g]), im: Some(self.make(Op::Mul, &[sign, im])) }
        };
        match op {
            Op::Exp => products([Op::Exp, Op::Cos, Op::Exp, Op::Sin], 1.0),
            Op::Sin => products([Op::Sin, Op::Cosh, Op::Cos, Op::Sinh], 1.0),
            Op::Cos => products([Op::Cos, Op::Cosh, Op::Sin, Op::Sinh], -1.0),
            Op::Sinh => products([Op::Sinh, Op::Cos, Op::Cosh, Op::Sin], 1.0),
            Op::Cosh => products([Op::Cosh, Op::Cos, Op::Sinh, Op::Sin], 1.0),
            Op::Tan | Op::Tanh => {
                // The addition theorem, in which nothing overflows.
                let other = if op == Op::Tan { Op::Tanh } else { Op::Tan };
                let (f, g) = (self.make(op, &[a]), self.make(other, &[b]));
                let product = self.make(Op::Mul, &[f, g]);
                let im = if op == Op::Tan { self.make(Op::Neg, &[product]) } else { product };
                let bottom = Complex { re: self.number(1.0), im: Some(im) };
                self.divide(Complex { re: f, im: Some(g) }, bottom)
            }
            Op::Abs => {
                let square = self.squared_size(of);
                self.make(Op::Sqrt, &[square]).into()
            }
            Op::Ln => {
                let size = self.function(Op::Abs, of).re;
                Complex { re: self.make(Op::Ln, &[size]), im: Some(self.make(Op::Atan2, &[b, a])) }
            }
            Op::Log10 => {
                let (log, ten) = (self.function(Op::Ln, of), self.number(std::f64::consts::LN_10));
                self.divide(log, ten.into())
            }
            Op::Sqrt => {
                let half = self.number(0.5);
                self.power(of, half.into())
            }
            _ => unreachable!("{op:?} is no function of one argument"),
        }
    }
}
