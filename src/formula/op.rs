//! The operations of the graph, and its leaves.

/// A function or one of its derivatives. `Second` has its axes in rising order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    Value,
    First(usize),
    Second(usize, usize),
}

/// From where an interface is seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Face {
    /// Off any interface.
    #[default]
    Here,
    Behind,
    /// The side that the normal points to.
    Ahead,
}

/// One real function that training seeks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot {
    /// 0 is u, and the unknown fields count from 1.
    pub field: usize,
    pub face: Face,
    /// 0 is the real part, and 1 the imaginary one.
    pub output: usize,
}

/// A real number that depends on what training finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Variable {
    Field(Slot, Part),
    Constant(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Op {
    /// The bits of an f64.
    Number(u64),
    Coordinate(usize),
    Normal(usize),
    /// The distance within which two points count as one.
    Rounding,
    /// The `t` of a curve.
    Parameter,
    /// A coordinate of the point just off an interface.
    Beside(usize, Face),
    Inside(usize, Face),
    /// A measured table: its number, 0 or 1 for its real or imaginary part, and what of that.
    Table(usize, usize, Part),
    Variable(Variable),
    /// A number that a program is handed.
    Input(usize),
    /// The first argument, which is the derivative of the second along this axis.
    Derivative(usize),
    Neg,
    Sin,
    Cos,
    Tan,
    Sinh,
    Cosh,
    Tanh,
    Exp,
    Ln,
    Log10,
    Sqrt,
    Abs,
    BesselJ(i32),
    BesselY(i32),
    Add,
    Sub,
    Mul,
    Div,
    Pow,
    Min,
    Max,
    Atan2,
    Less,
    /// The size of the first argument is at most the second.
    Within,
    If,
}

impl Op {
    /// The value of a field's real or imaginary part, off any interface.
    pub(super) fn field(field: usize, output: usize) -> Self {
        Op::Variable(Variable::Field(Slot { field, output, face: Face::Here }, Part::Value))
    }

    /// The operation on numbers. Truth is 1 or 0, and a NaN is never dropped, except with the
    /// branch of an `If` that is not taken.
    #[inline(always)]
    pub(super) fn apply(self, [a, b, c]: [f64; 3]) -> f64 {
        match self {
            Op::Number(bits) => f64::from_bits(bits),
            Op::Derivative(_) => a,
            Op::Neg => -a,
            Op::Sin => a.sin(),
            Op::Cos => a.cos(),
            Op::Tan => a.tan(),
            Op::Sinh => a.sinh(),
            Op::Cosh => a.cosh(),
            Op::Tanh => a.tanh(),
            Op::Exp => a.exp(),
            Op::Ln => a.ln(),
            Op::Log10 => a.log10(),
            Op::Sqrt => a.sqrt(),
            Op::Abs => a.abs(),
            Op::BesselJ(order) => libm::jn(order, a),
            Op::BesselY(order) => libm::yn(order, a),
            Op::Add => a + b,
            Op::Sub => a - b,
            Op::Mul => a * b,
            Op::Div => a / b,
            // Adding 0 clears the sign of a zero, so a negative number has the angle pi.
            Op::Atan2 => (a + 0.0).atan2(b),
            _ if a.is_nan() => a,
            Op::Within => f64::from(a == 0.0 || (a.abs() <= b && b.is_finite())),
            Op::If if a != 0.0 => b,
            Op::If => c,
            _ if b.is_nan() => b,
            Op::Pow if b == 2.0 => a * a,
            Op::Pow => a.powf(b),
            Op::Min => a.min(b),
            Op::Max => a.max(b),
            Op::Less => f64::from(a < b),
            _ => unreachable!("a site gives the value of {self:?}"),
        }
    }

    /// Whether the value or its derivative may change in a step.
    pub(super) fn is_switch(self) -> bool {
        matches!(self, Op::Less | Op::Inside(..) | Op::Abs | Op::Atan2)
    }
}
