//! The fronts on the device, where the factor stays. They go in batches that each fit its room, and
//! only what passes from one batch to a later one comes back to the host.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::Mutex;

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Mat, MatMut};

use super::{Direction, Fronts, Layout, Sparse};
use crate::backend::device::{Device, Kept, Plan, Program, Store, View};
use crate::error::{Error, Result};

/// The right sides that are solved for at a time.
const COLUMNS: usize = 8;

pub struct Factor<'a> {
    device: Device<'a>,
    batches: Vec<Batch>,
    /// For a batch, a direction and a count of columns. An iteration runs the same ones again.
    programs: Mutex<HashMap<(usize, Direction, usize), Program<'a>>>,
}

struct Batch {
    fronts: Range<usize>,
    store: Store,
    /// Each front's columns of the factor.
    lowers: Vec<Kept>,
}

/// The later front, if it is in the same batch.
fn later_within(fronts: &Fronts, batch: &Range<usize>, ix: usize) -> Option<usize> {
    fronts.later[ix].filter(|later| batch.contains(later))
}

/// Adds a symmetric matrix on some blocks to a front. `add` gets each part of the front, and the rows and
/// the columns of that matrix which belong there.
fn assemble(
    plan: &mut Plan,
    (layout, [lower, update]): (&Layout, [View; 2]),
    blocks: &[usize],
    add: impl Fn(&mut Plan, View, [Range<usize>; 2]),
) {
    let runs = layout.runs(blocks);
    plan.together(|plan| {
        for &[left, source, width] in &runs {
            let (target, shift) = if left < layout.own { (lower, 0) } else { (update, layout.own) };
            for &[top, from, height] in runs.iter().filter(|run| run[0] >= left) {
                let (top, left) = (top - shift, left - shift);
                let part = target.get(top..top + height, left..left + width);
                add(plan, part, [from..from + height, source..source + width]);
            }
        }
    });
}

impl<'a> Factor<'a> {
    /// `None` if a front is too large for the device, or rounding leaves one indefinite.
    pub fn new(device: Device<'a>, fronts: &Fronts, sparse: &Sparse) -> Result<Option<Self>> {
        let links = fronts.links(sparse);
        let border = |ix: usize| fronts.graph.size(fronts.fronts[ix].border());
        let size = |ix: usize| {
            let (front, matrices) =
                (&fronts.fronts[ix], links[ix].iter().map(|&it| sparse.links[it].matrix));
            let (own, all) = (fronts.graph.size(front.own()), fronts.graph.size(&front.blocks));
            let updates: usize =
                front.earlier.iter().chain([&ix]).map(|&it| border(it).pow(2)).sum();
            let given = own + matrices.map(|it| it.nrows() * it.ncols()).sum::<usize>();
            (updates + given).max(own * all).max(3 * COLUMNS * all)
        };
        let Some(ranges) = device.batches((0..fronts.fronts.len()).map(size)) else {
            return Ok(None);
        };
        // The least power of two over a few roundings.
        let shift = (4.0 * device.rounding()).log2().ceil().exp2();

        let (mut batches, mut waiting) = (Vec::new(), HashMap::<usize, Mat<f64>>::new());
        for range in ranges {
            let diagonal = |ix: usize| {
                let squares = Vec::from_iter(fronts.layout(ix).diagonal(sparse));
                Mat::from_fn(squares.len(), 1, |row, _| squares[row] + shift)
            };
            let diagonals = Vec::from_iter(range.clone().map(diagonal));
            let (mut plan, mut given) = (Plan::default(), Vec::new());
            let (mut lowers, mut updates) = (Vec::new(), Vec::new());
            for (ix, diagonal) in range.clone().zip(&diagonals) {
                let mut give = |plan: &mut Plan, matrix| {
                    given.push(matrix);
                    plan.give(matrix)
                };
                let layout @ Layout { own, all, front, .. } = fronts.layout(ix);
                let ((lower, kept), rest) = (plan.keep(all, own), all - own);
                let update = match later_within(fronts, &range, ix) {
                    Some(_) => plan.scratch(rest, rest),
                    None => plan.result(rest, rest),
                };
                let target = (&layout, [lower, update]);
                for link in links[ix].iter().map(|&it| sparse.links[it]) {
                    let matrix = give(&mut plan, link.matrix);
                    assemble(&mut plan, target, link.blocks, |plan, part, [rows, columns]| {
                        let [a, b] = [rows, columns].map(|it| matrix.get(.., it));
                        plan.product(part, a.transpose(), b, [1.0, 1.0]);
                    });
                }
                let diagonal = give(&mut plan, diagonal.as_ref());
                plan.add(lower.diagonal(), diagonal);
                for &earlier in &front.earlier {
                    let added = match earlier.checked_sub(range.start) {
                        Some(place) => updates[place],
                        None => give(&mut plan, waiting[&earlier].as_ref()),
                    };
                    let blocks = fronts.fronts[earlier].border();
                    assemble(&mut plan, target, blocks, |plan, part, [rows, columns]| {
                        plan.add(part, added.get(rows, columns));
                    });
                }
                plan.sum(lower.diagonal(), lower.diagonal(), [shift as f32, 1.0]);
                plan.cholesky(lower);
                let below = lower.get(own.., ..);
                plan.add_lower_product(update, below, below.transpose(), -1.0);
                lowers.push(kept);
                updates.push(update);
            }
            let Some(program) = device.compile(plan, None) else { return Ok(None) };
            let Some(results) = program.run(&given)? else { return Ok(None) };
            let passed_on = range.clone().filter(|&ix| later_within(fronts, &range, ix).is_none());
            waiting.extend(passed_on.zip(results));
            waiting.retain(|&ix, _| fronts.later[ix].is_some_and(|later| later >= range.end));
            batches.push(Batch { fronts: range, store: program.store, lowers });
        }
        Ok(Some(Self { device, batches, programs: Mutex::default() }))
    }

    pub fn substitute(
        &self,
        fronts: &Fronts,
        direction: Direction,
        mut all: MatMut<f64>,
    ) -> Result<()> {
        let mut programs = self.programs.lock().expect("nothing panics under this lock");
        let mut order = Vec::from_iter(self.batches.iter().enumerate());
        if direction == Direction::Backward {
            order.reverse();
        }
        for first in (0..all.ncols()).step_by(COLUMNS) {
            let width = COLUMNS.min(all.ncols() - first);
            let mut columns = all.rb_mut().subcols_mut(first, width);
            for &(number, batch) in &order {
                let program = match programs.entry((number, direction, width)) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(place) => {
                        let plan = batch.plan(fronts, direction, width);
                        let lacks = || {
                            Error::Run(
                                "the device ran out of memory; `training.algebra: Host` needs less"
                                    .into(),
                            )
                        };
                        place.insert(
                            self.device.compile(plan, Some(&batch.store)).ok_or_else(lacks)?,
                        )
                    }
                };
                batch.run(fronts, direction, program, columns.rb_mut())?;
            }
        }
        Ok(())
    }
}

impl Batch {
    /// The blocks whose rows a front is given, and those that it returns. Its later blocks pass through
    /// the host only if its later front is in another batch.
    fn exchanged<'a>(
        &self,
        fronts: &'a Fronts,
        direction: Direction,
        ix: usize,
    ) -> [&'a [usize]; 2] {
        let front = &fronts.fronts[ix];
        let wide = if later_within(fronts, &self.fronts, ix).is_some() {
            front.own()
        } else {
            &front.blocks
        };
        if direction == Direction::Forward { [front.own(), wide] } else { [wide, front.own()] }
    }

    /// Each front has rows of its own for all its blocks. Forward, it adds those of its later blocks to its
    /// later front's; backward, it takes them from there.
    fn plan(&self, fronts: &Fronts, direction: Direction, width: usize) -> Plan {
        let (mut plan, mut locals, mut results) = (Plan::default(), Vec::new(), Vec::new());
        let layouts = Vec::from_iter(self.fronts.clone().map(|ix| fronts.layout(ix)));
        for (ix, layout) in self.fronts.clone().zip(&layouts) {
            let [given, returned] =
                self.exchanged(fronts, direction, ix).map(|it| fronts.graph.size(it));
            let (local, rows) = (plan.scratch(layout.all, width), plan.given(given, width));
            plan.together(|plan| {
                plan.copy(local.get(..given, ..), rows);
                plan.clear(local.get(given.., ..));
            });
            locals.push(local);
            results.push(plan.result(returned, width));
        }
        let mut order = Vec::from_iter(self.fronts.clone().enumerate());
        if direction == Direction::Backward {
            order.reverse();
        }
        for (place, ix) in order {
            let (Layout { own, front, .. }, local) = (&layouts[place], locals[place]);
            let (lower, pivots, rest) =
                (plan.recall(self.lowers[place]), local.get(..*own, ..), local.get(*own.., ..));
            let (corner, below) = (lower.get(..*own, ..), lower.get(*own.., ..));
            let later =
                later_within(fronts, &self.fronts, ix).map(|later| later - self.fronts.start);
            let shared = later.into_iter().flat_map(|later| {
                let (theirs, runs) =
                    (locals[later], layouts[later].runs(front.border()).into_iter());
                runs.map(move |[to, from, count]| {
                    (theirs.get(to..to + count, ..), rest.get(from..from + count, ..))
                })
            });
            if direction == Direction::Forward {
                plan.solve_lower(corner, pivots);
                plan.product(rest, below, pivots, [-1.0, 1.0]);
                plan.together(|plan| shared.for_each(|(theirs, own)| plan.add(theirs, own)));
            } else {
                plan.together(|plan| shared.for_each(|(theirs, own)| plan.copy(own, theirs)));
                plan.product(pivots, below.transpose(), rest, [-1.0, 1.0]);
                plan.solve_upper(corner.transpose(), pivots);
            }
            plan.copy(results[place], local.get(..results[place].rows, ..));
        }
        plan
    }

    fn run(
        &self,
        fronts: &Fronts,
        direction: Direction,
        program: &Program,
        mut columns: MatMut<f64>,
    ) -> Result<()> {
        // A pair of f32s has their range, and a residual may be tiny.
        let size = columns.rb().norm_max().max(f64::MIN_POSITIVE).log2().ceil().exp2();
        let exchanged = |ix: usize| self.exchanged(fronts, direction, ix);
        let given =
            self.fronts.clone().map(|ix| fronts.rows_of(exchanged(ix)[0], columns.rb()) / size);
        let given = Vec::from_iter(given);
        let Some(results) = program.run(&Vec::from_iter(given.iter().map(Mat::as_ref)))? else {
            columns.fill(f64::NAN);
            return Ok(());
        };
        for (ix, result) in self.fronts.clone().zip(results) {
            let (blocks, mut result) = (exchanged(ix)[1], size * result);
            let (own, border) =
                (fronts.graph.size(fronts.fronts[ix].own()), &blocks[fronts.fronts[ix].pivots..]);
            let mut rest = result.get_mut(own.., ..);
            rest += fronts.rows_of(border, columns.rb());
            fronts.scatter(blocks, result.as_ref(), columns.rb_mut());
        }
        Ok(())
    }
}
