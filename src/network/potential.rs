//! The known singular field of a point source, or of jumps across an open curve. It is added to
//! a network, which is left with a smooth remainder.

use std::array::from_fn;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock, RwLock};

use faer::{Mat, Side};
use glam::DVec3;
use num_complex::Complex64 as C;
use serde::{Deserialize, Serialize};

use super::taylor::outer;
use super::{Green, MAX_OUTPUTS, Taylor};

const NODES: usize = 10;
/// The points that a curve remembers, at 240 bytes each, before it starts afresh.
const REMEMBERED: usize = 50_000;
/// A panel is halved for a point within its own length of its middle. Beyond that, its rule is
/// good to 1e-11. What is left after this many halvings is below rounding.
const MOST_HALVINGS: u32 = 26;

/// Gauss-Legendre nodes on [0, 1], rising, with their weights (Golub and Welsch, 1969).
static RULE: LazyLock<[(f64, f64); NODES]> = LazyLock::new(|| {
    let entry = |row: usize, column: usize| match row == column + 1 {
        true => row as f64 / ((4 * row * row - 1) as f64).sqrt(),
        false => 0.0,
    };
    let eigen = Mat::from_fn(NODES, NODES, entry).self_adjoint_eigen(Side::Lower);
    let eigen = eigen.expect("a small symmetric matrix has its eigenvalues");
    from_fn(|ix| (eigen.S()[ix].midpoint(1.0), eigen.U()[(0, ix)].powi(2)))
});

/// For each half of a panel and each of its nodes, the weights that interpolate there.
static HALVES: LazyLock<[[[f64; NODES]; NODES]; 2]> = LazyLock::new(|| {
    let weight = |at: f64, ix: usize| {
        let others = (0..NODES).filter(|&other| other != ix);
        others.map(|other| (at - RULE[other].0) / (RULE[ix].0 - RULE[other].0)).product()
    };
    from_fn(|half| from_fn(|node| from_fn(|ix| weight((half as f64 + RULE[node].0) / 2.0, ix))))
});

/// The field `single` G + `double` `moment` . grad G, centred on `point`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    pub point: DVec3,
    pub single: C,
    pub double: C,
    pub moment: DVec3,
}

/// Charges per unit of a parameter that runs from 0 to 1, at its Gauss-Legendre nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Panel(pub [Charge; NODES]);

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

/// A curve's field where it has been summed, by the point's bits and whether only values were.
/// Training asks for the same points at every round.
#[derive(Clone, Debug, Default)]
struct Memory(Arc<RwLock<HashMap<Place, [Taylor; MAX_OUTPUTS]>>>);

type Place = ([u64; 3], bool);

impl PartialEq for Memory {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Panel {
    /// `charge` gives the charge per unit of a parameter, which here runs from `from` to `to`.
    pub fn new<E>(
        [from, to]: [f64; 2],
        charge: impl Fn(f64) -> Result<Charge, E>,
    ) -> Result<Self, E> {
        let mut charges = [Charge::default(); NODES];
        for (slot, (node, _)) in charges.iter_mut().zip(*RULE) {
            *slot = charge(from + node * (to - from))?.times((to - from).abs());
        }
        Ok(Self(charges))
    }

    /// The panel's two halves, by interpolation.
    pub fn halves(&self) -> [Panel; 2] {
        let mix = |weights: &[f64; NODES]| {
            let add = |sum: Charge, (charge, weight): (&Charge, &f64)| Charge {
                point: sum.point + weight * charge.point,
                single: sum.single + weight * charge.single,
                double: sum.double + weight * charge.double,
                moment: sum.moment + weight * charge.moment,
            };
            self.0.iter().zip(weights).fold(Charge::default(), add).times(0.5)
        };
        HALVES.each_ref().map(|nodes| Panel(nodes.each_ref().map(mix)))
    }

    /// Close to its length, for a panel that bends little.
    pub fn span(&self) -> f64 {
        1.03 * self.0[0].point.distance(self.0[NODES - 1].point)
    }

    fn visit(&self, point: DVec3, halvings: u32, add: &mut impl FnMut(Charge)) {
        let middle = self.0[NODES / 2 - 1].point.midpoint(self.0[NODES / 2].point);
        if point.distance(middle) >= self.span() {
            self.0.iter().zip(*RULE).for_each(|(charge, (_, weight))| add(charge.times(weight)));
        } else if halvings < MOST_HALVINGS {
            self.halves().iter().for_each(|half| half.visit(point, halvings + 1, add));
        }
    }
}

impl Charge {
    fn times(self, factor: f64) -> Self {
        Self { single: factor * self.single, double: factor * self.double, ..self }
    }
}

impl Potential {
    pub fn new(green: Green, charges: Charges) -> Self {
        Self { green, charges, memory: Memory::default() }
    }

    /// Adds its real and imaginary parts at the point. With `alone`, only their values.
    pub(super) fn add_to(&self, sums: &mut [Taylor; MAX_OUTPUTS], point: DVec3, alone: bool) {
        let (memory, place) = (&self.memory.0, (point.to_array().map(f64::to_bits), alone));
        let known = memory.read().expect("summing does not panic").get(&place).copied();
        let field = known.unwrap_or_else(|| self.at(point, alone));
        if known.is_none() && matches!(self.charges, Charges::Curve(_)) {
            let mut memory = memory.write().expect("summing does not panic");
            if memory.len() == REMEMBERED {
                memory.clear();
            }
            memory.insert(place, field);
        }
        sums.iter_mut().zip(&field).for_each(|(sum, part)| sum.add_scaled(1.0, part));
    }

    fn at(&self, point: DVec3, alone: bool) -> [Taylor; MAX_OUTPUTS] {
        let (metric, mut sums) = (self.green.metric, [Taylor::ZERO; MAX_OUTPUTS]);
        let mut add = |charge: Charge| {
            let pull = metric * (point - charge.point);
            let has_double = charge.double != C::ZERO;
            let g = self.green.at(pull.dot(point - charge.point), alone && !has_double);
            // The field is f(q) + h(q) moment . pull.
            let along = charge.moment.dot(pull);
            let h: [C; 3] =
                from_fn(|ix| if has_double { 2.0 * charge.double * g[ix + 1] } else { C::ZERO });
            let f: [C; 3] = from_fn(|ix| charge.single * g[ix] + along * h[ix]);
            for (sum, pick) in sums.iter_mut().zip([|z: C| z.re, |z: C| z.im]) {
                let (f, h) = (f.map(pick), h.map(pick));
                sum.value += f[0];
                if !alone {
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
