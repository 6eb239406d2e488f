//! Charges along a piece of a curve, and the quadrature that sums them at any distance.

use std::array::from_fn;
use std::sync::LazyLock;

use glam::DVec3;
use num_complex::Complex64 as C;
use serde::{Deserialize, Serialize};

use crate::gauss;

const NODES: usize = 10;
/// A panel is halved for a point within its own length of its middle. Beyond that, its rule is
/// good to 1e-11. What is left after this many halvings is below rounding.
const MOST_HALVINGS: u32 = 26;

/// For each half of a panel and each of its nodes, the weights that interpolate there.
static HALVES: LazyLock<[[[f64; NODES]; NODES]; 2]> = LazyLock::new(|| {
    let rule = gauss::rule(NODES);
    let weight = |at: f64, ix: usize| {
        let others = (0..NODES).filter(|&other| other != ix);
        others.map(|other| (at - rule[other].0) / (rule[ix].0 - rule[other].0)).product()
    };
    from_fn(|half| from_fn(|node| from_fn(|ix| weight((half as f64 + rule[node].0) / 2.0, ix))))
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

impl Panel {
    /// `charge` gives the charge per unit of a parameter, which here runs from `from` to `to`.
    pub fn new<E>(
        [from, to]: [f64; 2],
        charge: impl Fn(f64) -> Result<Charge, E>,
    ) -> Result<Self, E> {
        let mut charges = [Charge::default(); NODES];
        for (slot, &(node, _)) in charges.iter_mut().zip(gauss::rule(NODES)) {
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

    /// Hands `add` the weighted charges of a rule that is fine enough for the point.
    pub(super) fn visit(&self, point: DVec3, halvings: u32, add: &mut impl FnMut(Charge)) {
        let middle = self.0[NODES / 2 - 1].point.midpoint(self.0[NODES / 2].point);
        if point.distance(middle) >= self.span() {
            self.0
                .iter()
                .zip(gauss::rule(NODES))
                .for_each(|(charge, &(_, weight))| add(charge.times(weight)));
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
