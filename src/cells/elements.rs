//! Each piece reduced alone to the unknowns that it shares, and the joints in those unknowns.

use std::ops::Range;

use faer::Mat;
use foldhash::HashMap;
use rayon::prelude::*;

use super::local::{Group, Interior, Joint};
use super::rows::{Around, Emphasis, Rows, Weights};
use crate::adapt::POLICY;
use crate::backend::device::Device;
use crate::backend::host::product;
use crate::error::Result;
use crate::lsq::{Blocks, Reduction, Shape};

/// The pieces that are linearised at a time, and the entries of the matrices that are held at a time.
const PIECES: usize = 512;
const ENTRIES: usize = 1 << 21;

/// Outputs of one piece that its own rows tie together.
pub struct Element {
    pub outputs: Range<usize>,
    pub reduction: Reduction,
}

/// Rows that hold the shared unknowns of some elements.
pub struct LinkRows {
    /// For each, its end of the joint and its number among that patch's elements.
    pub elements: Vec<(usize, usize)>,
    pub matrix: Mat<f64>,
    pub right: Mat<f64>,
}

pub type Links = Vec<LinkRows>;

/// Groups with the values of their variables, a list a group. A statement that does not vary needs none.
pub type Values<'a> = &'a [Vec<f64>];

fn linearise<'a>(
    around: Around,
    groups: &'a [Group],
    ends: [&'a Interior; 2],
    values: Values,
) -> Vec<Rows<'a>> {
    let values = |ix: usize| values.get(ix).map_or(&[][..], Vec::as_slice);
    groups
        .iter()
        .enumerate()
        .map(|(ix, group)| Rows::new(around, group, ends, values(ix)))
        .collect()
}

/// The matrix of each term of each of some rows, by one pass through the kernels. `take` gets those
/// of one item at a time.
pub fn with_matrices<'a, I: Sync, T: Send>(
    around: Around,
    items: &'a [I],
    rows: impl Fn(&'a I) -> Vec<&'a Rows<'a>> + Sync,
    take: impl Fn(&'a I, &mut dyn Iterator<Item = Mat<f64>>) -> T + Sync,
) -> Result<Vec<T>> {
    let (mut results, mut rest) = (Vec::new(), items);
    while !rest.is_empty() {
        around.setting.gpu.deadline.check()?;
        let (mut probes, mut counts, mut entries) = (Vec::new(), Vec::new(), 0);
        while counts.len() < rest.len()
            && (entries < ENTRIES || counts.len() % rayon::current_num_threads() > 0)
        {
            let before = probes.len();
            probes.extend(rows(&rest[counts.len()]).into_iter().flat_map(Rows::probes));
            entries += probes[before..]
                .iter()
                .map(|it| it.points.len() * it.layer.neurons())
                .sum::<usize>();
            counts.push(probes.len() - before);
        }
        let (batch, mut found) = (
            rest.split_off(..counts.len()).unwrap_or_default(),
            around.setting.layers.rows(&probes)?.into_iter(),
        );
        let shares: Vec<Vec<Mat<f64>>> =
            counts.iter().map(|&count| found.by_ref().take(count).collect()).collect();
        results.par_extend(batch.par_iter().zip(shares).with_max_len(1).map(|(item, share)| {
            let terms = rows(item)
                .into_iter()
                .flat_map(|rows| rows.terms.iter().map(move |term| (rows, term)));
            take(
                item,
                &mut terms.zip(share).map(|((rows, term), neurons)| rows.matrix(term, neurons)),
            )
        }));
    }
    Ok(results)
}

/// An element before it is reduced.
struct Unreduced<'a> {
    /// Its place among the pieces that were asked for.
    piece: usize,
    interior: &'a Interior,
    outputs: Range<usize>,
    own: Vec<Rows<'a>>,
    traces: Vec<Rows<'a>>,
    /// Elements with equal keys have the same matrices.
    key: Vec<i64>,
}

fn unreduced<'a>(
    around: Around,
    piece: usize,
    interior: &'a Interior,
    values: Values,
) -> (Vec<Unreduced<'a>>, Vec<Weights>) {
    let mut own = linearise(around, &interior.groups, [interior; 2], values);
    let plain = Around { emphasis: Emphasis { mean: 0.0, ..around.emphasis }, ..around };
    let mut traces = linearise(plain, &interior.traces, [interior; 2], &[]);
    traces.iter_mut().for_each(|rows| rows.terms.retain(|term| term.end == 0));
    let weights = own.iter().map(|rows| rows.weights.clone()).collect();
    let count = interior.patch.outputs();
    let each = if own.iter().any(|rows| rows.terms.len() > 1) { count } else { 1 };
    let element = |first: usize| {
        let outputs = first..first + each;
        let [own, traces]: [Vec<Rows>; 2] = [&mut own, &mut traces]
            .map(|all| all.extract_if(.., |it| outputs.contains(&it.terms[0].output)).collect());
        let mut key = vec![own.len() as i64];
        own.iter().chain(&traces).for_each(|rows| rows.describe(first, &mut key));
        Unreduced { piece, interior, outputs, own, traces, key }
    };
    ((0..count).step_by(each).map(element).collect(), weights)
}

/// The rows of some groups, one under another, with `extra` columns of zeros.
fn stack(
    element: &Unreduced,
    rows: &[Rows],
    extra: usize,
    matrices: &mut dyn Iterator<Item = Mat<f64>>,
) -> Mat<f64> {
    let width = element.interior.patch.parameters() / element.interior.patch.outputs();
    let height = rows.iter().map(|rows| rows.weights.count()).sum();
    let (mut stack, mut top) = (Mat::zeros(height, element.outputs.len() * width + extra), 0);
    for rows in rows {
        for (term, matrix) in rows.terms.iter().zip(&mut *matrices) {
            let left = (term.output - element.outputs.start) * width;
            stack.submatrix_mut(top, left, matrix.nrows(), width).copy_from(matrix);
        }
        top += rows.weights.count();
    }
    stack
}

/// Elements with the same matrices are one factorisation with many right sides.
fn blocks(
    alike: &[&Unreduced],
    ridge: f64,
    right_sides: usize,
    matrices: &mut dyn Iterator<Item = Mat<f64>>,
) -> Blocks {
    let first = alike[0];
    let mut rows = stack(first, &first.own, alike.len() * right_sides, matrices);
    let traces = stack(first, &first.traces, 0, matrices).transpose().to_owned();
    for (ix, element) in alike.iter().enumerate() {
        let mut top = 0;
        for Rows { right, .. } in &element.own {
            rows.submatrix_mut(top, traces.nrows() + ix * right_sides, right.nrows(), right_sides)
                .copy_from(right);
            top += right.nrows();
        }
    }
    // A singular term has its size on the whole side, and may be tiny here.
    let (width, terms) = (traces.nrows() / first.outputs.len(), first.interior.patch.terms.count);
    let size = |ix: usize| match ix % width + terms >= width {
        true => (rows.col(ix).norm_l2() / POLICY.cells.mean_weight)
            .hypot(traces.row(ix).norm_l2())
            .max(1e-100),
        false => 1.0,
    };
    let ridges: Vec<f64> = (0..traces.nrows()).map(|ix| ridge * size(ix)).collect();
    Blocks { rows, right_sides, ridges, traces, unshared: POLICY.cells.unshared }
}

/// The reductions of each kind of element.
fn reduce_kinds<'a>(
    around: Around,
    ridge: f64,
    kinds: &'a [Vec<&'a Unreduced>],
) -> Result<Vec<Vec<Reduction>>> {
    let (algebra, right_sides) =
        (&around.setting.algebra, 1 + around.solution.space.constants.len());
    let shape = |alike: &Vec<&Unreduced>| {
        let Unreduced { interior: Interior { patch, .. }, outputs, own, traces, .. } = alike[0];
        let [rows, traces] = [own, traces].map(|all| all.iter().map(|it| it.weights.count()).sum());
        let unknowns = outputs.len() * patch.parameters() / patch.outputs();
        Shape { unknowns, rows, right_sides: alike.len() * right_sides, traces }
    };
    let rows = |alike: &'a Vec<&Unreduced>| alike[0].own.iter().chain(&alike[0].traces).collect();
    let on_device = |device: Device| {
        let Some(batches) = device.batches(kinds.iter().map(|it| shape(it).room())) else {
            return Ok(None);
        };
        let mut all = Vec::new();
        for batch in batches {
            let blocks = with_matrices(around, &kinds[batch], rows, |alike, matrices| {
                blocks(alike, ridge, right_sides, matrices)
            })?;
            let Some(reductions) = Blocks::reduce_all(blocks, device)? else { return Ok(None) };
            all.extend(reductions);
        }
        Ok(Some(all))
    };
    let work = kinds.iter().map(|it| shape(it).work()).sum();
    match algebra.on_device("reductions", work, on_device)? {
        Some(reductions) => Ok(reductions),
        None => algebra.on_host("reductions", || {
            with_matrices(around, kinds, rows, |alike, matrices| {
                blocks(alike, ridge, right_sides, matrices).reduce()
            })
        }),
    }
}

/// The elements of each piece, and the weights of its groups.
pub fn reduce(
    around: Around,
    ridge: f64,
    pieces: &[(&Interior, Values)],
) -> Result<Vec<(Vec<Element>, Vec<Weights>)>> {
    let mut all = Vec::new();
    for pieces in pieces.chunks(PIECES) {
        let each = pieces
            .par_iter()
            .enumerate()
            .map(|(ix, &(interior, values))| unreduced(around, ix, interior, values));
        let (elements, weights): (Vec<Vec<Unreduced>>, Vec<Vec<Weights>>) = each.unzip();
        let (mut kinds, mut alike) =
            (HashMap::<&[i64], usize>::default(), Vec::<Vec<&Unreduced>>::new());
        for element in elements.iter().flatten() {
            let kind = *kinds.entry(&element.key).or_insert(alike.len());
            alike.resize_with(alike.len().max(kind + 1), Vec::new);
            alike[kind].push(element);
        }
        let reductions = reduce_kinds(around, ridge, &alike)?;
        let mut reduced: Vec<(Vec<Element>, _)> =
            weights.into_iter().map(|it| (Vec::new(), it)).collect();
        for (element, reduction) in alike.iter().flatten().zip(reductions.into_iter().flatten()) {
            reduced[element.piece].0.push(Element { outputs: element.outputs.clone(), reduction });
        }
        reduced.iter_mut().for_each(|it| it.0.sort_by_key(|element| element.outputs.start));
        all.extend(reduced);
    }
    Ok(all)
}

/// A joint, with the interior and the elements at each of its ends.
pub struct Joined<'a> {
    pub joint: &'a Joint,
    pub ends: [(&'a Interior, &'a [Element]); 2],
    pub values: Values<'a>,
}

/// The links of each joint, and the weights of its groups.
pub fn link(around: Around, joints: &[Joined]) -> Result<Vec<(Links, Vec<Weights>)>> {
    let mut all = Vec::new();
    for joints in joints.chunks(4 * PIECES) {
        let each = joints.par_iter().map(|it| {
            (it, linearise(around, &it.joint.groups, it.ends.map(|end| end.0), it.values))
        });
        let rows: Vec<(&Joined, Vec<Rows>)> = each.collect();
        all.extend(with_matrices(
            around,
            &rows,
            |(_, rows)| rows.iter().collect(),
            |(joined, rows), matrices| {
                (links(joined, rows, matrices), rows.iter().map(|it| it.weights.clone()).collect())
            },
        )?);
    }
    Ok(all)
}

/// Groups that hold the same elements make one link.
fn links(joined: &Joined, rows: &[Rows], matrices: &mut dyn Iterator<Item = Mat<f64>>) -> Links {
    let mut links = Links::new();
    for rows in rows {
        let number = |end: usize, output: usize| {
            joined.ends[end].1.partition_point(|it| it.outputs.end <= output)
        };
        let mut elements: Vec<_> =
            rows.terms.iter().map(|it| (it.end, number(it.end, it.output))).collect();
        elements.dedup();
        let shared =
            |&(end, ix): &(usize, usize)| joined.ends[end].1[ix].reduction.shared.weights.len();
        let ix = links.iter().position(|link| link.elements == elements).unwrap_or_else(|| {
            let matrix = Mat::zeros(0, elements.iter().map(shared).sum());
            links.push(LinkRows { elements, matrix, right: Mat::zeros(0, rows.right.ncols()) });
            links.len() - 1
        });
        let (link, added) = (&mut links[ix], rows.weights.count());
        let top = link.matrix.nrows();
        link.matrix.resize_with(top + added, link.matrix.ncols(), |_, _| 0.0);
        link.right
            .resize_with(top + added, rows.right.ncols(), |row, ix| rows.right[(row - top, ix)]);
        for (term, matrix) in rows.terms.iter().zip(&mut *matrices) {
            let own = (term.end, number(term.end, term.output));
            let Element { outputs, reduction } = &joined.ends[own.0].1[own.1];
            let (first, width) = ((term.output - outputs.start) * matrix.ncols(), matrix.ncols());
            let left = link.elements.iter().take_while(|&&it| it != own).map(shared).sum();
            let mut columns = link.matrix.submatrix_mut(top, left, added, shared(&own));
            columns += product(matrix.as_ref(), reduction.shared.basis.subrows(first, width));
            let mut right = link.right.subrows_mut(top, added);
            right -= product(matrix.as_ref(), reduction.particular.subrows(first, width));
        }
    }
    links
}
