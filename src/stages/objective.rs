//! The loss and its gradient for any solution and any kind of loss. The networks' parts of the
//! gradient come from the kernels.

use std::cell::RefCell;

use faer::Mat;

use super::squares::Sessions;
use crate::backend::device::Gradient;
use crate::backend::host::{add_gradient, column};
use crate::collocation::System;
use crate::error::Result;
use crate::problem::Loss;
use crate::space::Solution;

pub(super) struct Objective<'a> {
    sessions: &'a Sessions<'a>,
    gradients: Vec<Gradient<'a>>,
    system: RefCell<System>,
    solution: Solution,
    loss: Loss,
}

impl Loss {
    /// What a residual r adds, and its derivative. It is `weight` times the one that is averaged.
    fn of(self, r: f64, weight: f64) -> (f64, f64) {
        match self {
            Loss::Mse => (r * r, 2.0 * r),
            Loss::L1 => (weight * r.abs(), weight * r.signum()),
            Loss::LogCosh => {
                let size = (r / weight).abs();
                let log = if size < 20.0 {
                    (2.0 * (size / 2.0).sinh().powi(2)).ln_1p()
                } else {
                    size - 2f64.ln()
                };
                (weight * weight * log, weight * (r / weight).tanh())
            }
        }
    }
}

impl<'a> Objective<'a> {
    pub fn new(sessions: &'a Sessions, system: System, solution: &Solution, loss: Loss) -> Self {
        let gradients = sessions.all.iter().map(Gradient::new).collect();
        Self { sessions, gradients, system: system.into(), solution: solution.clone(), loss }
    }

    /// Whether the kernels alone give the loss, with no help from the host.
    pub fn is_plain(&self) -> bool {
        let system = self.system.borrow();
        self.loss == Loss::Mse && system.is_one_network(&self.solution)
    }

    pub fn at(&self, parameters: &[f64]) -> Result<(f64, Vec<f64>)> {
        if self.is_plain() {
            return self.gradients[0].at(parameters);
        }
        let (solution, mut system) = (self.solution.with(parameters), self.system.borrow_mut());
        system.relinearise(&solution);
        let residuals = system.linear_residuals(&solution);
        let (mut loss, mut gradient, mut targets) =
            (0.0, Mat::zeros(parameters.len(), 1), Vec::new());
        for block in &mut system.blocks {
            let (parts, derivatives): (Vec<f64>, Vec<f64>) =
                residuals[block.rows.clone()].iter().map(|&r| self.loss.of(r, block.share)).unzip();
            loss += parts.iter().sum::<f64>();
            add_gradient(&mut gradient, &block.bands(0..derivatives.len()), column(&derivatives));
            // A kernel pulls back twice its row's residual. These targets make that the derivative.
            let alone = block.entries.len() == 1 && block.dense.is_empty();
            for entry in &mut block.entries {
                let own = if alone {
                    residuals[block.rows.clone()].to_vec()
                } else {
                    solution.network(entry.patch).residuals(&entry.rows)
                };
                for ((row, own), derivative) in entry.rows.iter_mut().zip(own).zip(&derivatives) {
                    targets.push(row.target);
                    row.target += own - derivative / 2.0;
                }
            }
        }
        self.sessions.set_rows(&system);
        let rows = system
            .blocks
            .iter_mut()
            .flat_map(|block| &mut block.entries)
            .flat_map(|entry| &mut entry.rows);
        rows.zip(targets).for_each(|(row, target)| row.target = target);

        let mut gradient = gradient.col_as_slice(0).to_vec();
        for (ix, kernel) in self.gradients.iter().enumerate() {
            gradient[solution.space.weights(ix)]
                .copy_from_slice(&kernel.at(solution.network(ix).weights)?.1);
        }
        Ok((loss, gradient))
    }
}
