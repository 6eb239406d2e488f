//! Householder QR of rows stacked under a triangular matrix, as in LAPACK's `tpqrt`. A ridge is
//! such a matrix, and so is the factor of earlier rows. faer's own QR skips a column once what is
//! left of it is under about 1e-12, and continuation needs those.

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, Par};

use crate::backend::host::{add_multiple, dot, vectorised};

/// The widths of the panels, and of the panels within those.
const PANELS: [usize; 3] = [96, 24, 6];

/// `factor` is [R C] with R upper triangular, and `rows` is [A F]. Afterwards R and C are those of
/// both together, and what stands in the place of F is the part of it that no solution meets.
pub fn absorb(factor: MatMut<f64>, rows: MatMut<f64>, par: Par) {
    let widths: Vec<usize> = PANELS.into_iter().filter(|it| 2 * it < factor.nrows()).collect();
    by_panels(factor, rows, if widths.is_empty() { &PANELS[2..] } else { &widths }, par);
}

/// A panel's reflections together are I - Y T Y', where Y = [I; V] and the inverse of T is the upper
/// half of Y'Y with half its diagonal (Joffrain et al., 2006). V takes the place of A.
fn by_panels(mut factor: MatMut<f64>, mut rows: MatMut<f64>, widths: &[usize], par: Par) {
    let [width, narrower @ ..] = widths else { return by_columns(factor, rows) };
    for start in (0..factor.nrows()).step_by(*width) {
        let width = (factor.nrows() - start).min(*width);
        let own = factor.rb_mut().get_mut(start..start + width, start..);
        let (corner, mut beside) = own.split_at_col_mut(width);
        let mut ahead = rows.rb_mut().get_mut(.., start..);
        by_panels(corner, ahead.rb_mut().subcols_mut(0, width), narrower, par);
        if beside.ncols() == 0 {
            return;
        }
        let mut products = Mat::zeros(width, ahead.ncols());
        let panel = ahead.rb().subcols(0, width);
        matmul(&mut products, Accum::Replace, panel.transpose(), ahead.rb(), 1.0, par);
        let (mut inverse, mut shares) = products.split_at_col_mut(width);
        (0..width).for_each(|ix| inverse[(ix, ix)] = inverse[(ix, ix)].midpoint(1.0));
        shares += beside.rb();
        solve_lower_triangular_in_place(inverse.rb(), shares.rb_mut(), par);
        beside -= shares.rb();
        let (panel, rest) = ahead.split_at_col_mut(width);
        matmul(rest, Accum::Add, panel, shares, -1.0, par);
    }
}

fn by_columns(mut factor: MatMut<f64>, rows: MatMut<f64>) {
    let mut columns: Vec<&mut [f64]> = (rows.col_iter_mut())
        .map(|column| column.try_as_col_major_mut().expect("it is dense").as_slice_mut())
        .collect();
    vectorised(
        #[inline(always)]
        || {
            for ix in 0..columns.len() {
                let [vector, later @ ..] = &mut columns[ix..] else { return };
                let (head, square) = (factor[(ix, ix)], dot(vector, vector));
                let new = -(head * head + square).sqrt().copysign(head);
                let scale = if new == 0.0 { 0.0 } else { (head - new).recip() };
                vector.iter_mut().for_each(|entry| *entry *= scale);
                factor[(ix, ix)] = new;
                let tau = 2.0 / (1.0 + square * scale * scale);
                for (column, other) in later.iter_mut().zip(ix + 1..) {
                    let share = tau * (factor[(ix, other)] + dot(vector, column));
                    factor[(ix, other)] -= share;
                    add_multiple(column, -share, vector);
                }
            }
        },
    );
}
