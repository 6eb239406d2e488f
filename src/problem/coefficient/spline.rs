//! Cubic interpolation on a grid whose lines may be unevenly spaced.

use glam::DVec3;

use crate::formula::{Interval, Part};
use crate::geometry::Bounds;

/// A tensor product of cubic Hermite pieces. Beyond its ends it goes on straight.
pub(in crate::problem) struct Spline {
    axes: [Vec<f64>; 3],
    /// The mixed derivatives at the nodes, with x changing fastest. Bit n of the outer index says
    /// whether it is differentiated along axis n, so entry 0 holds the values.
    derivatives: Vec<Vec<f64>>,
}

impl Spline {
    pub fn new(axes: [Vec<f64>; 3], values: Vec<f64>) -> Self {
        let (mut derivatives, mut stride) = (vec![values], 1);
        for nodes in axes.iter().filter(|nodes| nodes.len() > 1) {
            let along = |values: &Vec<f64>| {
                let slope = |at: usize| {
                    let ix = at / stride % nodes.len();
                    slope(nodes, ix, |other| values[at - ix * stride + other * stride])
                };
                (0..values.len()).map(slope).collect()
            };
            derivatives.extend(derivatives.iter().map(along).collect::<Vec<_>>());
            stride *= nodes.len();
        }
        Self { axes, derivatives }
    }

    /// The range of a part at the corners of a box and at all nodes in it. Between nodes the
    /// interpolant hardly passes that, since its slopes are limited.
    pub fn over(&self, part: Part, [min, max]: [DVec3; 2]) -> Interval {
        let [x, y, z] = [0, 1, 2].map(|axis| {
            let below = |end: f64| self.axes[axis].partition_point(|&node| node < end);
            if self.axes[axis].len() == 1 { 0..1 } else { below(min[axis])..below(max[axis]) }
        });
        let (columns, rows) = (self.axes[0].len(), self.axes[1].len());
        let at_node = |[x, y, z]: [usize; 3]| match part {
            Part::Value => self.derivatives[0][x + columns * (y + rows * z)],
            Part::First(axis) => self.derivatives[1 << axis][x + columns * (y + rows * z)],
            _ => self.at(part, DVec3::new(self.axes[0][x], self.axes[1][y], self.axes[2][z])),
        };
        let lines = z.flat_map(|z| y.clone().map(move |y| [y, z]));
        let nodes = lines.flat_map(|[y, z]| x.clone().map(move |x| [x, y, z])).map(at_node);
        let corners = Bounds { min, max }.corners().into_iter().take(self.derivatives.len());
        Interval::hull(corners.map(|corner| self.at(part, corner)).chain(nodes))
    }

    pub fn at(&self, part: Part, point: DVec3) -> f64 {
        let mut orders = [0; 3];
        match part {
            Part::Value => {}
            Part::First(axis) => orders[axis] = 1,
            Part::Second(a, b) => [a, b].into_iter().for_each(|axis| orders[axis] += 1),
        }
        let dims = self.derivatives.len().ilog2() as usize;
        let cells: Vec<_> =
            (0..dims).map(|axis| hermite(&self.axes[axis], point[axis], orders[axis])).collect();
        let term = |code: usize| {
            let (mut weight, mut node, mut set, mut stride) = (1.0, 0, 0, 1);
            for (axis, (first, weights)) in cells.iter().enumerate() {
                let choice = code >> (2 * axis) & 3;
                weight *= weights[choice];
                node += stride * (first + choice % 2);
                set |= (choice / 2) << axis;
                stride *= self.axes[axis].len();
            }
            weight * self.derivatives[set][node]
        };
        (0..1 << (2 * dims)).map(term).sum()
    }
}

/// The first node of the cell, and the derivative of this order of its four Hermite basis
/// functions: those of the values at its ends, then those of the slopes.
fn hermite(nodes: &[f64], at: f64, order: usize) -> (usize, [f64; 4]) {
    let first = nodes.partition_point(|&node| node <= at).clamp(1, nodes.len() - 1) - 1;
    let width = nodes[first + 1] - nodes[first];
    let share = (at - nodes[first]) / width;
    let (t, beyond) = (share.clamp(0.0, 1.0), share - share.clamp(0.0, 1.0));
    let cubics = [
        [1.0, 0.0, -3.0, 2.0],
        [0.0, 0.0, 3.0, -2.0],
        [0.0, width, -2.0 * width, width],
        [0.0, 0.0, -width, width],
    ];
    let weight = |[a, b, c, d]: [f64; 4]| {
        let slope = b + t * (2.0 * c + t * 3.0 * d);
        match order {
            0 => a + t * (b + t * (c + t * d)) + beyond * slope,
            1 => slope / width,
            _ => f64::from(beyond == 0.0) * (2.0 * c + 6.0 * d * t) / (width * width),
        }
    };
    (first, cubics.map(weight))
}

/// The slope at a node of the polynomial through the five nearest. It is limited to three times
/// the secant on the flatter side, so that the interpolant does not overshoot beside a jump.
fn slope(nodes: &[f64], ix: usize, value: impl Fn(usize) -> f64) -> f64 {
    let first = ix.saturating_sub(2).min(nodes.len().saturating_sub(5));
    let others = || (first..nodes.len().min(first + 5)).filter(move |&other| other != ix);
    let secant = |a: usize, b: usize| (value(a) - value(b)) / (nodes[a] - nodes[b]);
    let term = |other: usize| {
        let rest = others().filter(|&third| third != other);
        secant(other, ix)
            * rest
                .map(|third| (nodes[ix] - nodes[third]) / (nodes[other] - nodes[third]))
                .product::<f64>()
    };
    let steepest = |cells: std::ops::Range<usize>| {
        cells.map(|cell| secant(cell, cell + 1).abs()).reduce(f64::max).unwrap_or(f64::INFINITY)
    };
    let limit =
        3.0 * steepest(ix.saturating_sub(2)..ix).min(steepest(ix..(ix + 2).min(nodes.len() - 1)));
    others().map(term).sum::<f64>().clamp(-limit, limit)
}
