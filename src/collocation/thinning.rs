//! Large data, in a time that hardly grows with them. A run without stages fits one row of each
//! small group of neighbours. Each of those rows then takes on the mean residual of its whole group,
//! which carries what the other rows know, and the schedule runs once more.

use std::sync::Arc;

use glam::DVec3;

use super::block::{Block, Role};
use super::points::Collocation;
use crate::geometry::Bounds;
use crate::space::Solution;

/// The points of data that are trained on at a time, and the least of one block.
const MOST_POINTS: usize = 12_000;
const LEAST_OF_BLOCK: usize = 1000;
/// Rows left out show a fit to be incomplete if they miss it by this many times the others.
const UNEXPECTED: f64 = 3.0;

/// A block of data, with its rows in an order in which each run of `size` are neighbours.
#[derive(Clone)]
struct Groups {
    block: Arc<Block>,
    rows: Vec<usize>,
    size: usize,
}

/// Empty if the data are few enough.
#[derive(Clone, Default)]
pub struct Thinning(Vec<Groups>);

impl Groups {
    fn members(&self) -> impl Iterator<Item = (usize, &[usize])> {
        self.rows.chunks(self.size).map(|group| (group[group.len() / 2], group))
    }

    fn leaders(&self) -> Block {
        self.block.subset(&self.members().map(|(leader, _)| leader).collect::<Vec<_>>())
    }

    /// The leaders with their groups' mean residuals, and the mean squared residual of all rows
    /// and of the leaders.
    fn pooled(&self, solution: &Solution) -> (Block, [f64; 2]) {
        let (residuals, mut block, mut own) = (self.block.residuals(solution), self.leaders(), 0.0);
        let weight = |row: usize| self.block.sigmas.get(row).map_or(1.0, |sigma| sigma.powi(-2));
        for (ix, (leader, group)) in self.members().enumerate() {
            let weights: f64 = group.iter().map(|&row| weight(row)).sum();
            block.targets[ix] += residuals[leader]
                - group.iter().map(|&row| weight(row) * residuals[row]).sum::<f64>() / weights;
            block.sigmas.get_mut(ix).into_iter().for_each(|sigma| *sigma = weights.sqrt().recip());
            own += residuals[leader].powi(2);
        }
        let squares = [
            residuals.iter().map(|r| r * r).sum::<f64>() / residuals.len() as f64,
            own / block.points.len() as f64,
        ];
        (block, squares)
    }
}

/// Orders rows by halving them across their longest side, down to whole groups.
fn arrange(rows: &mut [usize], points: &[DVec3], size: usize) {
    if rows.len() > size {
        let axis = Bounds::around(rows.iter().map(|&row| points[row])).extent().max_position();
        let middle = rows.len().div_ceil(size) / 2 * size;
        rows.select_nth_unstable_by(middle, |&a, &b| {
            points[a][axis].total_cmp(&points[b][axis]).then(a.cmp(&b))
        });
        let (low, high) = rows.split_at_mut(middle);
        rayon::join(|| arrange(low, points, size), || arrange(high, points, size));
    }
}

impl Thinning {
    /// Leaves only the leaders among the samples' data, if there are too many.
    pub fn new(collocation: &mut Collocation) -> Self {
        let points: usize = collocation
            .with_role(Role::Data)
            .filter(|block| block.part == 0)
            .map(|block| block.points.len())
            .sum();
        if points <= MOST_POINTS {
            return Self::default();
        }
        let groups = |block: &Arc<Block>| {
            let size =
                points.div_ceil(MOST_POINTS).min(block.points.len().div_ceil(LEAST_OF_BLOCK));
            let mut rows: Vec<usize> = (0..block.points.len()).collect();
            arrange(&mut rows, &block.points, size);
            Groups { block: block.clone(), rows, size }
        };
        let thinning = Self(collocation.with_role(Role::Data).map(groups).collect());
        *collocation =
            collocation.with_data(thinning.0.iter().map(|groups| Arc::new(groups.leaders())));
        thinning
    }

    /// The points with all of their data.
    pub fn restored(&self, points: Collocation) -> Collocation {
        if self.0.is_empty() {
            points
        } else {
            points.with_data(self.0.iter().map(|it| it.block.clone()))
        }
    }

    /// The fitted rows, each with the mean residual of its group added, so that all the data average
    /// the noise. `None` if there is no noise, and the other rows only agree with the fit.
    pub fn pooled(&self, solution: &Solution, noise: Option<f64>) -> Option<Vec<Arc<Block>>> {
        let pooled: Vec<_> = self.0.iter().map(|groups| groups.pooled(solution)).collect();
        let is_missed = pooled.iter().any(|(_, [all, own])| *all > UNEXPECTED.powi(2) * own);
        (!pooled.is_empty() && (noise.is_some() || is_missed))
            .then(|| pooled.into_iter().map(|(block, _)| Arc::new(block)).collect())
    }
}
