//! Singular terms as a basis. Its parameters are their amplitudes, output by output.

use std::sync::Arc;

use faer::Mat;
use glam::DVec3;
use num_complex::Complex64 as C;
use rayon::prelude::*;

use super::terms::{Expansion, Terms};
use crate::formula::Part;
use crate::space::basis::Basis;
use crate::space::frame::Frame;
use crate::space::taylor::{Order, Outputs, Taylor};

#[derive(Clone, Debug, PartialEq)]
pub struct TermBasis {
    pub families: Arc<[Terms]>,
    pub outputs: usize,
    /// Of the functions of all families.
    pub count: usize,
}

impl TermBasis {
    pub fn new(families: Arc<[Terms]>, outputs: usize) -> Self {
        Self { count: families.iter().map(Terms::count).sum(), families, outputs }
    }

    /// Hands each function at the point, with its number, to `take`.
    fn each(&self, point: DVec3, order: Order, mut take: impl FnMut(usize, &Taylor)) {
        let mut ix = 0;
        let mut next = |term: Taylor| {
            take(ix, &term);
            ix += 1;
        };
        for terms in self.families.iter() {
            match order {
                Order::Value => {
                    terms.each::<C>(point, |value| next(Taylor { value, ..Taylor::ZERO }))
                }
                Order::Full => terms.each::<Expansion>(point, &mut next),
            }
        }
    }
}

impl Basis for TermBasis {
    fn parameters(&self) -> usize {
        self.outputs * self.count
    }

    fn add_to(
        &self,
        frame: &Frame,
        amplitudes: &[f64],
        points: &[DVec3],
        parts: &[Part],
        sums: &mut [Outputs],
    ) {
        sums.par_iter_mut().zip(points).with_min_len(64).for_each(|(sums, &point)| {
            self.each(point, Order::of(parts), |ix, term| {
                for (sum, amplitudes) in sums.iter_mut().zip(amplitudes.chunks(self.count)) {
                    sum.add_scaled(frame.scale * amplitudes[ix], term);
                }
            });
        });
    }

    fn rows(
        &self,
        frame: &Frame,
        points: &[DVec3],
        operators: &[Outputs],
        order: Order,
    ) -> Option<Mat<f64>> {
        let mut rows = Mat::zeros(self.parameters(), points.len());
        rows.par_col_iter_mut().with_min_len(64).enumerate().for_each(|(row, mut column)| {
            self.each(points[row], order, |ix, term| {
                for (output, operator) in operators[row][..self.outputs].iter().enumerate() {
                    column[output * self.count + ix] += frame.scale * operator.apply(term);
                }
            });
        });
        Some(rows)
    }
}
