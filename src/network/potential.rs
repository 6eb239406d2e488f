//! The known singular field of a point source, or of jumps across an open curve. It is added to
//! a network, which is left with a smooth remainder.

mod panel;

use std::array::from_fn;
use std::collections::HashMap;
use std::sync::{Arc, RwLock};

use glam::{DMat3, DVec3};
use num_complex::Complex64 as C;
use serde::{Deserialize, Serialize};

use super::{Green, MAX_OUTPUTS, Order, Taylor};
pub use panel::{Charge, Panel};

/// The points that a curve remembers, at 240 bytes each, before it starts afresh.
const REMEMBERED: usize = 50_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Charges {
    Point(Charge),
    Curve(Vec<Panel>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Potential {
    pub green: Green,
    pub charges: Charges,
    #[serde(skip)]
    memory: Memory,
}

/// A curve's field where it has been summed, by the point's bits and the order.
/// Training asks for the same points at every round.
#[derive(Clone, Debug, Default)]
struct Memory(Arc<RwLock<HashMap<Place, [Taylor; MAX_OUTPUTS]>>>);

type Place = ([u64; 3], Order);

impl Memory {
    /// The field at a point, from `sum` unless it is remembered.
    fn recall(
        &self,
        point: DVec3,
        order: Order,
        sum: impl FnOnce() -> [Taylor; MAX_OUTPUTS],
    ) -> [Taylor; MAX_OUTPUTS] {
        let place = (point.to_array().map(f64::to_bits), order);
        if let Some(&field) = self.0.read().expect("summing does not panic").get(&place) {
            return field;
        }
        let field = sum();
        let mut fields = self.0.write().expect("summing does not panic");
        if fields.len() == REMEMBERED {
            fields.clear();
        }
        fields.insert(place, field);
        field
    }
}

impl PartialEq for Memory {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Potential {
    pub fn new(green: Green, charges: Charges) -> Self {
        Self { green, charges, memory: Memory::default() }
    }

    /// Adds its real and imaginary parts at the point.
    pub(super) fn add_to(&self, sums: &mut [Taylor; MAX_OUTPUTS], point: DVec3, order: Order) {
        let field = match self.charges {
            Charges::Point(_) => self.at(point, order),
            Charges::Curve(_) => self.memory.recall(point, order, || self.at(point, order)),
        };
        sums.iter_mut().zip(&field).for_each(|(sum, part)| sum.add_scaled(1.0, part));
    }

    fn at(&self, point: DVec3, order: Order) -> [Taylor; MAX_OUTPUTS] {
        let (metric, mut sums) = (self.green.metric, [Taylor::ZERO; MAX_OUTPUTS]);
        let mut add = |charge: Charge| {
            let pull = metric * (point - charge.point);
            let has_double = charge.double != C::ZERO;
            let needed = if has_double { Order::Full } else { order };
            let g = self.green.at(pull.dot(point - charge.point), needed);
            // The field is f(q) + h(q) moment . pull.
            let along = charge.moment.dot(pull);
            let h: [C; 3] =
                from_fn(|ix| if has_double { 2.0 * charge.double * g[ix + 1] } else { C::ZERO });
            let f: [C; 3] = from_fn(|ix| charge.single * g[ix] + along * h[ix]);
            for (sum, pick) in sums.iter_mut().zip([|z: C| z.re, |z: C| z.im]) {
                let (f, h) = (f.map(pick), h.map(pick));
                sum.value += f[0];
                if order == Order::Full {
                    let tilt = metric * charge.moment;
                    sum.gradient += 2.0 * f[1] * pull + h[0] * tilt;
                    sum.hessian += 2.0 * f[1] * metric
                        + outer(pull, 4.0 * f[2] * pull + 2.0 * h[1] * tilt)
                        + outer(2.0 * h[1] * tilt, pull);
                }
            }
        };
        match &self.charges {
            Charges::Point(charge) => add(*charge),
            Charges::Curve(panels) => {
                panels.iter().for_each(|panel| panel.visit(point, 0, &mut add))
            }
        }
        sums
    }
}

/// a b', as a matrix.
fn outer(a: DVec3, b: DVec3) -> DMat3 {
    DMat3::from_cols(a * b.x, a * b.y, a * b.z)
}
