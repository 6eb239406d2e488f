//! Gauss-Legendre quadrature on [0, 1].

use std::sync::OnceLock;

use faer::{Mat, Side};

/// The most nodes of one rule. More are shared out among panels.
const MOST: usize = 64;

/// The nodes, rising, with their weights (Golub and Welsch, 1969).
pub fn rule(count: usize) -> &'static [(f64, f64)] {
    static RULES: [OnceLock<Vec<(f64, f64)>>; MOST + 1] = [const { OnceLock::new() }; MOST + 1];
    RULES[count].get_or_init(|| {
        let entry = |row: usize, column: usize| match row == column + 1 {
            true => row as f64 / ((4 * row * row - 1) as f64).sqrt(),
            false => 0.0,
        };
        let eigen = Mat::from_fn(count, count, entry).self_adjoint_eigen(Side::Lower);
        let eigen = eigen.expect("a small symmetric matrix has its eigenvalues");
        (0..count).map(|ix| (eigen.S()[ix].midpoint(1.0), eigen.U()[(0, ix)].powi(2))).collect()
    })
}

/// A rule for any interval.
#[derive(Clone, Copy, Debug)]
pub struct Nodes {
    pub count: usize,
    /// Whether they crowd towards the ends as t = s^2 (3 - 2 s), where a function may go as a root.
    pub is_crowded: bool,
}

impl From<usize> for Nodes {
    fn from(count: usize) -> Self {
        Self { count, is_crowded: false }
    }
}

impl Nodes {
    /// For this share of the interval. Functions that the whole resolves can crowd their zeros as the
    /// square root.
    pub fn for_share(self, share: f64) -> Self {
        let count = (self.count as f64 * share.sqrt().max(share) - 1e-6).ceil() as usize;
        Self { count: count.max(2), ..self }
    }

    /// At least `count` nodes between two numbers, with weights that sum to their distance.
    pub fn between(self, [from, to]: [f64; 2]) -> impl Iterator<Item = (f64, f64)> {
        let panels = self.count.div_ceil(MOST);
        let nodes = (0..panels).flat_map(move |panel| {
            let place = move |&(at, weight): &(f64, f64)| {
                ((panel as f64 + at) / panels as f64, weight / panels as f64)
            };
            rule(self.count.div_ceil(panels)).iter().map(place)
        });
        nodes.map(move |(s, weight)| {
            let (t, speed) = if self.is_crowded {
                (s * s * (3.0 - 2.0 * s), 6.0 * s * (1.0 - s))
            } else {
                (s, 1.0)
            };
            (from + t * (to - from), weight * speed * (to - from))
        })
    }
}

#[test]
fn crowded_nodes_integrate_a_root() {
    let nodes = Nodes { count: 12, is_crowded: true }.between([0.0, 4.0]);
    assert!((nodes.map(|(x, weight)| weight / x.sqrt()).sum::<f64>() - 4.0).abs() < 1e-9);
}

#[test]
fn n_nodes_integrate_the_power_2n_minus_1() {
    for count in [1, 2, 7, 64, 65, 300] {
        let power = 2 * count.min(20) as i32 - 1;
        let sum: f64 =
            Nodes::from(count).between([0.0, 2.0]).map(|(x, weight)| weight * x.powi(power)).sum();
        assert!((sum * f64::from(power + 1) / 2f64.powi(power + 1) - 1.0).abs() < 1e-13, "{count}");
    }
}
