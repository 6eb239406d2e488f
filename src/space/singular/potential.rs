//! The known singular field of a point source, or of jumps across an open curve. It is added to
//! a network, which is left with a smooth remainder.

mod panel;

use std::array::from_fn;
use std::collections::HashMap;
use std::sync::RwLock;

use glam::{DMat3, DVec3};
use num_complex::Complex64 as C;
use serde::{Deserialize, Serialize};

use super::green::Green;
use crate::space::taylor::{Order, Outputs};
pub use panel::{Charge, Panel};

/// The points that are remembered, at 240 bytes each, before the memory starts afresh.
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
}

/// The potentials of one patch. Training asks for the same points at every round, so the sums
/// over curves are remembered, by the point's bits and the order.
#[derive(Debug, Default)]
pub struct Known {
    pub potentials: Vec<Potential>,
    memory: RwLock<HashMap<([u64; 3], Order), Outputs>>,
}

impl PartialEq for Known {
    fn eq(&self, other: &Self) -> bool {
        self.potentials == other.potentials
    }
}

impl FromIterator<Potential> for Known {
    fn from_iter<I: IntoIterator<Item = Potential>>(potentials: I) -> Self {
        Self { potentials: potentials.into_iter().collect(), memory: RwLock::default() }
    }
}

impl Known {
    /// The real and imaginary parts of their sum.
    pub fn at(&self, point: DVec3, order: Order) -> Outputs {
        let sum = || {
            let mut sums = Outputs::default();
            self.potentials.iter().for_each(|potential| potential.add_to(&mut sums, point, order));
            sums
        };
        if !self.potentials.iter().any(|it| matches!(it.charges, Charges::Curve(_))) {
            return sum();
        }
        let place = (point.to_array().map(f64::to_bits), order);
        if let Some(&field) = self.memory.read().expect("summing does not panic").get(&place) {
            return field;
        }
        let (field, mut memory) = (sum(), self.memory.write().expect("summing does not panic"));
        if memory.len() == REMEMBERED {
            memory.clear();
        }
        memory.insert(place, field);
        field
    }
}

impl Potential {
    pub fn new(green: Green, charges: Charges) -> Self {
        Self { green, charges }
    }

    /// Adds its real and imaginary parts at the point.
    pub(super) fn add_to(&self, sums: &mut Outputs, point: DVec3, order: Order) {
        let metric = self.green.metric;
        let mut add = |charge: Charge| {
            let scaled = metric * (point - charge.point);
            let has_double = charge.double != C::ZERO;
            if !has_double && order == Order::Value {
                let value = charge.single * self.green.value(scaled.dot(point - charge.point));
                (sums[0].value, sums[1].value) =
                    (sums[0].value + value.re, sums[1].value + value.im);
                return;
            }
            let g = self.green.at(scaled.dot(point - charge.point));
            // The field is f(q) + h(q) moment . scaled.
            let along = charge.moment.dot(scaled);
            let h: [C; 3] =
                from_fn(|ix| if has_double { 2.0 * charge.double * g[ix + 1] } else { C::ZERO });
            let f: [C; 3] = from_fn(|ix| charge.single * g[ix] + along * h[ix]);
            for (sum, pick) in sums.iter_mut().zip([|z: C| z.re, |z: C| z.im]) {
                let (f, h) = (f.map(pick), h.map(pick));
                sum.value += f[0];
                if order == Order::Full {
                    let tilt = metric * charge.moment;
                    sum.gradient += 2.0 * f[1] * scaled + h[0] * tilt;
                    sum.hessian += 2.0 * f[1] * metric
                        + outer(scaled, 4.0 * f[2] * scaled + 2.0 * h[1] * tilt)
                        + outer(2.0 * h[1] * tilt, scaled);
                }
            }
        };
        match &self.charges {
            Charges::Point(charge) => add(*charge),
            Charges::Curve(panels) => {
                panels.iter().for_each(|panel| panel.visit(point, 0, &mut add))
            }
        }
    }
}

/// a b', as a matrix.
fn outer(a: DVec3, b: DVec3) -> DMat3 {
    DMat3::from_cols(a * b.x, a * b.y, a * b.z)
}
