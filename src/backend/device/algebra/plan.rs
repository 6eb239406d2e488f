//! Work on many matrices, as tasks in steps. A task goes into the first step after all that it depends
//! on, so independent matrices share their dispatches whatever their sizes.

use std::collections::BTreeMap;
use std::ops::Range;

use faer::MatRef;

use super::view::View;

/// The side of a product's tile, of a triangle that one workgroup factors or solves, and the columns
/// that it projects.
pub(super) const SIDE: usize = 32;
/// The columns of A that one task of a product sums, and the entries of one task of a sum.
const DEPTH: usize = 512;
const ENTRIES: usize = 4096;

/// A file of `shaders/algebra/`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pass {
    Product,
    Sum,
    Cholesky,
    Solve,
    Reflect,
    Pivot,
    Project,
    Activate { is_sine: bool, dims: usize },
    Multiply,
    Waves,
}

/// Where a matrix comes from, and where it goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Region {
    /// It comes back to the host.
    Result,
    Given,
    Scratch,
    /// It stays on the device for later plans.
    Kept,
}

pub(super) struct Matrix {
    pub region: Region,
    /// The numbers before it in its region.
    pub offset: usize,
    pub shape: (usize, usize),
    /// The first steps that may read it, and that may write it.
    ready: [usize; 2],
}

/// A matrix that an earlier plan has left on the device.
#[derive(Clone, Copy)]
pub struct Kept {
    offset: usize,
    shape: (usize, usize),
}

/// See `shaders/algebra/task.wgsl`. The `rows` and the `columns` are those of `c`, unless a kernel says
/// otherwise.
#[derive(Clone, Copy)]
pub(super) struct Task {
    pub views: [View; 3],
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub factors: [f32; 2],
    pub most: usize,
}

impl Task {
    pub fn new(views @ [.., c]: [View; 3]) -> Self {
        Self { views, rows: c.rows, columns: c.columns, depth: 0, factors: [0.0; 2], most: 0 }
    }
}

/// All matrices start as zeros, but for those that are given.
pub struct Plan {
    pub(super) matrices: Vec<Matrix>,
    /// The numbers in each region.
    pub(super) sizes: [usize; 4],
    /// By their steps.
    pub(super) tasks: BTreeMap<(usize, Pass), Vec<Task>>,
    /// Within [`Plan::together`], what is to be noted at its end.
    deferred: Option<Vec<(usize, [usize; 2])>>,
    /// Two single numbers: one that a failed factorisation sets, and 1.
    pub(super) failure: View,
    pub(super) one: View,
}

/// Runs of at most `size` that make up `0..count`.
pub(super) fn runs(count: usize, size: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    (0..count).step_by(size).map(move |start| start..count.min(start + size))
}

impl Default for Plan {
    fn default() -> Self {
        let [failure, one] = [0, 1].map(|matrix| View::whole(matrix, 1, 1));
        let (matrices, tasks) = Default::default();
        let mut plan = Self { matrices, sizes: [0; 4], tasks, deferred: None, failure, one };
        plan.result(1, 1);
        plan.given(1, 1);
        plan
    }
}

impl Plan {
    fn matrix(&mut self, region: Region, offset: usize, shape: (usize, usize)) -> View {
        self.matrices.push(Matrix { region, offset, shape, ready: [0; 2] });
        View::whole(self.matrices.len() - 1, shape.0, shape.1)
    }

    fn allocate(&mut self, region: Region, rows: usize, columns: usize) -> View {
        let offset = self.sizes[region as usize];
        self.sizes[region as usize] += rows * columns;
        self.matrix(region, offset, (rows, columns))
    }

    /// A run takes these in the order of the calls. They may be overwritten.
    pub fn given(&mut self, rows: usize, columns: usize) -> View {
        self.allocate(Region::Given, rows, columns)
    }

    /// The same for the shape of a matrix.
    pub fn give(&mut self, matrix: MatRef<f64>) -> View {
        self.given(matrix.nrows(), matrix.ncols())
    }

    /// A run returns these in the order of the calls.
    pub fn result(&mut self, rows: usize, columns: usize) -> View {
        self.allocate(Region::Result, rows, columns)
    }

    pub fn scratch(&mut self, rows: usize, columns: usize) -> View {
        self.allocate(Region::Scratch, rows, columns)
    }

    pub fn keep(&mut self, rows: usize, columns: usize) -> (View, Kept) {
        let offset = self.sizes[Region::Kept as usize];
        (self.allocate(Region::Kept, rows, columns), Kept { offset, shape: (rows, columns) })
    }

    pub fn recall(&mut self, Kept { offset, shape }: Kept) -> View {
        self.matrix(Region::Kept, offset, shape)
    }

    /// Makes a copy of a view one of the results, and returns that.
    pub fn bring_back(&mut self, view: View) -> View {
        let result = self.result(view.rows, view.columns);
        self.copy(result, view);
        result
    }

    /// Adds tasks of one step, which read some matrices and write others.
    pub(super) fn add_tasks(
        &mut self,
        pass: Pass,
        [read, written]: [&[View]; 2],
        tasks: impl IntoIterator<Item = Task>,
    ) {
        let mut tasks = tasks.into_iter().filter(|it| it.rows * it.columns > 0).peekable();
        if tasks.peek().is_none() {
            return;
        }
        let uses = || {
            (read.iter().map(|it| (it.matrix, 0))).chain(written.iter().map(|it| (it.matrix, 1)))
        };
        let step =
            uses().map(|(matrix, kind)| self.matrices[matrix].ready[kind]).max().unwrap_or(0);
        self.tasks.entry((step, pass)).or_default().extend(tasks);
        let notes = uses().map(|(matrix, kind)| (matrix, [kind * (step + 1), step + 1]));
        match &mut self.deferred {
            Some(deferred) => deferred.extend(notes),
            None => self.note(notes),
        }
    }

    fn note(&mut self, notes: impl IntoIterator<Item = (usize, [usize; 2])>) {
        for (matrix, [read, write]) in notes {
            let ready = &mut self.matrices[matrix].ready;
            *ready = [ready[0].max(read), ready[1].max(write)];
        }
    }

    /// For sums and products that write different parts of a matrix, and so need not wait for each other.
    pub fn together(&mut self, record: impl FnOnce(&mut Self)) {
        self.deferred = Some(Vec::new());
        record(self);
        let notes = self.deferred.take();
        self.note(notes.into_iter().flatten());
    }

    /// C = alpha A + beta C. Each factor is 0 or, but for its sign, a power of two.
    pub fn sum(&mut self, c: View, a: View, factors: [f32; 2]) {
        assert_eq!((a.rows, a.columns), (c.rows, c.columns));
        let height = (ENTRIES / c.columns.max(1)).max(64).min(c.rows.max(1));
        let tasks = runs(c.columns, ENTRIES / height).flat_map(|columns| {
            runs(c.rows, height).map(move |rows| {
                let [a, c] = [a, c].map(|it| it.get(rows.clone(), columns.clone()));
                Task { factors, ..Task::new([a, a, c]) }
            })
        });
        self.add_tasks(Pass::Sum, [&[a], &[c]], tasks);
    }

    pub fn add(&mut self, c: View, a: View) {
        self.sum(c, a, [1.0, 1.0]);
    }

    pub fn copy(&mut self, c: View, a: View) {
        self.sum(c, a, [1.0, 0.0]);
    }

    pub fn clear(&mut self, c: View) {
        self.sum(c, self.one.spread(c), [0.0; 2]);
    }

    /// C = alpha A B + beta C, with factors as in [`Plan::sum`]. If A has no columns, C stays.
    pub fn product(&mut self, c: View, a: View, b: View, factors: [f32; 2]) {
        self.tiles(c, [a, b.transpose()], factors, |_, _| true);
    }

    /// Adds alpha A B to the lower half of C. What stands above the diagonal afterwards means nothing.
    pub fn add_lower_product(&mut self, c: View, a: View, b: View, alpha: f32) {
        self.tiles(c, [a, b.transpose()], [alpha, 1.0], |row, column| row >= column);
    }

    /// Those tiles of C = alpha A B' + beta C whose first row and column are `wanted`.
    fn tiles(
        &mut self,
        c: View,
        [a, b]: [View; 2],
        [alpha, beta]: [f32; 2],
        wanted: fn(usize, usize) -> bool,
    ) {
        assert_eq!((a.rows, b.rows, a.columns), (c.rows, c.columns, b.columns));
        // The parts of a deep product follow each other even within `together`.
        let deferred = self.deferred.take_if(|_| a.columns > DEPTH);
        for terms in runs(a.columns, DEPTH) {
            let factors = [alpha, if terms.start == 0 { beta } else { 1.0 }];
            let all =
                runs(c.columns, SIDE).flat_map(|j| runs(c.rows, SIDE).map(move |i| (i, j.clone())));
            let tasks = all.filter(|(i, j)| wanted(i.start, j.start)).map(|(i, j)| {
                let views =
                    [a.get(i.clone(), terms.clone()), b.get(j.clone(), terms.clone()), c.get(i, j)];
                Task { depth: terms.len(), factors, ..Task::new(views) }
            });
            self.add_tasks(Pass::Product, [&[a, b], &[c]], tasks);
        }
        self.deferred = self.deferred.take().or(deferred);
    }
}
