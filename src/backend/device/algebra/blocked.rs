//! Factorisations of any size, from products and the kernels for narrow blocks.

use super::plan::{Pass, Plan, SIDE, Task, runs};
use super::view::View;

/// The widths of QR's panels, and of those within them that one workgroup reflects.
pub(super) const PANELS: [usize; 2] = [64, 16];
/// Lavapipe ends an invocation's loops after 65,535 trips, without an error. That bounds the rows that
/// QR takes at a time, and the length of the vectors of [`Plan::leading_directions`].
const STRIP: usize = 8192;
pub const LONGEST_DIRECTION: usize = 1800;
pub(super) const PIVOT_THREADS: usize = 128;

/// Where to part so many rows or columns, at a whole number of blocks.
fn middle(count: usize) -> usize {
    (count / 2).next_multiple_of(SIDE)
}

impl Plan {
    /// Multiplies some columns by the inverse of a lower half.
    pub fn solve_lower(&mut self, lower: View, columns: View) {
        if lower.rows <= SIDE {
            let task = |own| Task::new([lower, lower, columns.get(.., own)]);
            let tasks = runs(columns.columns, SIDE).map(task);
            return self.add_tasks(Pass::Solve, [&[lower], &[columns]], tasks);
        }
        let half = middle(lower.rows);
        let (top, bottom) = (columns.get(..half, ..), columns.get(half.., ..));
        self.solve_lower(lower.get(..half, ..half), top);
        self.product(bottom, lower.get(half.., ..half), top, [-1.0, 1.0]);
        self.solve_lower(lower.get(half.., half..), bottom);
    }

    pub fn solve_upper(&mut self, upper: View, columns: View) {
        self.solve_lower(upper.reverse(), columns.reverse());
    }

    /// Replaces the first columns of a symmetric matrix, from the diagonal down, by those of its Cholesky
    /// factor (Gustavson, 1997). The run fails if there is none.
    pub fn cholesky(&mut self, lower: View) {
        let count = lower.columns;
        if count <= SIDE {
            let (corner, below) = (lower.get(..count, ..), lower.get(count.., ..));
            let task = Task::new([corner, self.failure, corner]);
            self.add_tasks(Pass::Cholesky, [&[], &[corner]], [task]);
            return self.solve_lower(corner, below.transpose());
        }
        let half = middle(count);
        let (left, right) = (lower.get(half.., ..half), lower.get(half.., half..));
        self.cholesky(lower.get(.., ..half));
        self.add_lower_product(right, left, left.get(..count - half, ..).transpose(), -1.0);
        self.cholesky(right);
    }

    /// See [`crate::lsq::absorb`], which has the same steps.
    pub fn absorb(&mut self, factor: View, rows: View) {
        let panels = PANELS.map(|width| self.scratch(width.min(factor.rows), factor.columns));
        for strip in runs(rows.rows, STRIP) {
            self.by_panels(factor, rows.get(strip, ..), &panels);
        }
    }

    /// Each of the `panels` is room for the products of a panel that is as wide as it is high.
    fn by_panels(&mut self, factor: View, rows: View, panels: &[View]) {
        let [room, narrower @ ..] = panels else {
            let task = Task { rows: rows.rows, ..Task::new([rows, rows, factor]) };
            return self.add_tasks(Pass::Reflect, [&[], &[rows, factor]], [task]);
        };
        for own in runs(factor.rows, room.rows.max(1)) {
            let (panel, ahead) = (rows.get(.., own.clone()), rows.get(.., own.start..));
            self.by_panels(factor.get(own.clone(), own.clone()), panel, narrower);
            let (beside, width) = (factor.get(own.clone(), own.end..), own.len());
            if beside.columns == 0 {
                return;
            }
            let products = room.get(..width, ..ahead.columns);
            let (inverse, shares) = (products.get(.., ..width), products.get(.., width..));
            self.product(products, panel.transpose(), ahead, [1.0, 0.0]);
            self.together(|plan| {
                plan.sum(inverse.diagonal(), plan.one.spread(inverse.diagonal()), [0.5, 0.5]);
                plan.add(shares, beside);
            });
            self.solve_lower(inverse, shares);
            self.sum(beside, shares, [-1.0, 1.0]);
            self.product(rows.get(.., own.end..), panel, shares, [-1.0, 1.0]);
        }
    }

    /// Gram-Schmidt with pivoting, until at most `rest` of the columns is left in the Frobenius norm. The
    /// `basis` gets the vectors, and the view that is returned the size of the columns along each. Both
    /// keep their zeros past the last vector.
    pub fn leading_directions(&mut self, basis: View, columns: View, rest: f64) -> View {
        let (length, most) = (columns.rows, basis.columns);
        assert!(length <= LONGEST_DIRECTION);
        // An invocation owns a column, so it is stored row after row.
        let left = self.scratch(columns.columns, length + 2).transpose();
        let sizes = self.scratch(most, 2);
        self.copy(left.get(..length, ..), columns);
        let project = |plan: &mut Self, vector: View, flag: View| {
            let task = |own| Task { rows: length, ..Task::new([vector, flag, left.get(.., own)]) };
            plan.add_tasks(
                Pass::Project,
                [&[vector, flag], &[left]],
                runs(left.columns, SIDE).map(task),
            );
        };
        // The first vector is still zero, so this only takes the squares.
        project(self, basis, self.one);
        for step in 0..=most {
            let (task, factors) = (Task::new([basis, sizes, left]), [(rest * rest) as f32, 0.0]);
            let task = Task { rows: length, depth: step, most, factors, ..task };
            self.add_tasks(Pass::Pivot, [&[left], &[basis, sizes]], [task]);
            if step < most {
                project(self, basis.get(.., step..), sizes.get(step.., ..));
            }
        }
        sizes.get(.., ..1)
    }
}
