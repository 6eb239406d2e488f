//! The numbers of the kernels that need more than an f32, by `shaders/numbers/`.

use std::f64::consts::{LN_2, PI};
use std::sync::LazyLock;

use minijinja::{Value, context};

use super::runtime::{Gpu, Kernel};
use crate::error::Result;
use crate::seed::golden;

/// The cases of the test of exactness, and those of one workgroup.
const CASES: usize = 4096;
const THREADS: usize = 64;

/// Either takes the eight bytes of an f64 in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    /// Only Vulkan has f64.
    Double,
    /// The sum of two f32s, with about 48 bits and the range of an f32.
    Pair,
}

impl Number {
    /// Those that an adapter may have, the best first.
    pub fn offered(gpu: &Gpu) -> impl Iterator<Item = Self> {
        gpu.has_f64().then_some(Self::Double).into_iter().chain([Self::Pair])
    }

    /// How many of them a shader's `Lanes` holds.
    pub fn lanes(self) -> usize {
        match self {
            Self::Double => 4,
            Self::Pair => 1,
        }
    }

    /// The relative error of one operation.
    pub fn rounding(self) -> f64 {
        match self {
            Self::Double => f64::EPSILON,
            Self::Pair => 4.0 * f64::from(f32::EPSILON).powi(2),
        }
    }

    /// The multiplications that one of theirs costs a weak GPU.
    pub fn cost(self) -> usize {
        match self {
            Self::Double => 1,
            Self::Pair => 16,
        }
    }

    /// A number as the bytes that a buffer holds for it.
    pub fn encode(self, number: f64) -> f64 {
        if self == Self::Pair { bytemuck::cast(split(number)) } else { number }
    }

    pub fn decode(self, bytes: f64) -> f64 {
        if self == Self::Pair { join(bytemuck::cast(bytes)) } else { bytes }
    }

    /// What `numbers/elementary.wgsl` takes as `numbers`.
    pub fn template(self) -> Value {
        static BOTH: LazyLock<[Value; 2]> =
            LazyLock::new(|| [Number::Double, Number::Pair].map(Number::constants));
        BOTH[self as usize].clone()
    }

    fn constants(self) -> Value {
        let literal = |number: f64| match (self, split(number)) {
            (Self::Double, _) => format!("Lanes({number:e})"),
            (Self::Pair, [high, low]) => format!("Lanes({high:e}f, {low:e}f)"),
        };
        // The factors of Taylor's series up to the given power, for every `step`th power from the `first`.
        let series = |first: u32, step: usize, last: u32, sign: f64| {
            let factor = |(power, ix): (u32, i32)| {
                sign.powi(ix) / (1..=power).map(f64::from).product::<f64>()
            };
            Vec::from_iter((first..=last).step_by(step).zip(0..).map(factor).map(literal))
        };
        let fewer = if self == Self::Double { 0 } else { 2 };
        context! {
            file => if self == Self::Double { "numbers/double.wgsl" } else { "numbers/pair.wgsl" },
            is_unrolled => self == Self::Double,
            cosine => series(0, 2, 20 - fewer, -1.0),
            sine => series(1, 2, 21 - fewer, -1.0),
            exponential => series(0, 1, 13 - fewer, 1.0),
            pi => literal(PI),
            ln_2 => literal(LN_2),
        }
    }

    /// Whether the adapter's f32s give the exact sums and products that pairs are built on.
    pub fn is_exact(self, gpu: &Gpu) -> Result<bool> {
        if self == Self::Double {
            return Ok(true);
        }
        // They span 20 binary orders, so an f64 holds each sum and each product.
        let number = |ix: usize| ((golden(ix) - 0.5) * (golden(ix * ix) * 20.0).exp2()) as f32;
        let cases =
            Vec::from_iter((0..CASES).map(|ix| [number(2 * ix + 1), number(2 * ix + 2), 0.0, 0.0]));
        let buffer = gpu.upload("cases", &cases);
        let found = gpu.read(
            [&gpu.dispatch(&exactness_kernel(), &[&buffer], [CASES / THREADS, 1])],
            &buffer,
        )?;
        Ok(cases.iter().zip(found).all(|(&[a, b, ..], [sum, sum_rest, product, product_rest])| {
            let (a, b) = (f64::from(a), f64::from(b));
            join([sum, sum_rest]) == a + b && join([product, product_rest]) == a * b
        }))
    }
}

pub(super) fn exactness_kernel() -> Kernel {
    Kernel::new("numbers/exactness.wgsl", context! { threads => THREADS })
}

fn split(number: f64) -> [f32; 2] {
    [number as f32, (number - f64::from(number as f32)) as f32]
}

fn join([high, low]: [f32; 2]) -> f64 {
    f64::from(high) + f64::from(low)
}
