//! One tree under one layering: its space, and all its groups of rows.

use std::collections::HashMap;
use std::sync::Arc;

use faer::MatRef;
use rayon::prelude::*;

use super::local::{Builder, Group, Interior, Joint, Local};
use super::partition::{Contact, Partition};
use crate::collocation::Role;
use crate::error::{Checked, Result};
use crate::lsq::Dissection;
use crate::space::{Node, Solution, Space, Tree};

/// The most rows in a group of data, which bounds the size of its matrix.
const DATA_ROWS: usize = 2048;

/// The joints between two cells, each with whether the upper cell is the one behind.
struct Facing {
    cells: [usize; 2],
    joints: Arc<Vec<(bool, Joint)>>,
}

pub struct Discretisation {
    pub partition: Partition,
    /// The field with no amplitudes, and the best constants so far.
    pub zero: Solution,
    locals: Vec<Arc<Local>>,
    /// The number of each cell's first patch.
    firsts: Vec<usize>,
    facings: Vec<Facing>,
    /// With the patch that each is on.
    data: Vec<(usize, Joint)>,
}

impl Discretisation {
    /// What `earlier` has for a cell that is still there is kept. It must have the same layering.
    pub fn new(builder: Builder, partition: Partition, earlier: Option<&Self>) -> Result<Self> {
        let (setting, cells) = (builder.setting, partition.cells());
        let refuse = |fault| setting.problem.source.error(fault);
        let (mut kept, mut kept_joints) = (HashMap::new(), HashMap::new());
        let address = |local: &Local| Arc::as_ptr(&local.cell).addr();
        if let Some(Self { locals, facings, .. }) = earlier {
            kept.extend(locals.iter().map(|local| (address(local), local)));
            kept_joints.extend(
                facings.iter().map(|it| (it.cells.map(|ix| address(&locals[ix])), &it.joints)),
            );
        }
        let is_kept = |cell: &Arc<super::cell::Cell>| kept.contains_key(&Arc::as_ptr(cell).addr());
        let built: Vec<Checked<Local>> = cells
            .par_iter()
            .filter(|cell| !is_kept(cell))
            .map(|cell| builder.local(cell))
            .collect();
        let mut built = built.into_iter().collect::<Checked<Vec<_>>>().map_err(refuse)?;
        add_smeared(builder, &mut built)?;
        let mut built = built.into_iter().map(Arc::new);
        let local = |cell: &&Arc<super::cell::Cell>| {
            kept.get(&Arc::as_ptr(cell).addr()).map(|&it| it.clone()).or_else(|| built.next())
        };
        let locals: Vec<Arc<Local>> = cells.iter().filter_map(local).collect();

        let facing = |contact: &Contact| {
            let (cells, both) =
                (contact.cells.map(|it| it.0), contact.cells.map(|it| &*locals[it.0]));
            let joints = match kept_joints.get(&both.map(address)) {
                Some(&joints) => joints.clone(),
                None => builder.joints(contact, both)?.into(),
            };
            Ok(Facing { cells, joints })
        };
        let facings: Vec<Checked<Facing>> = partition.contacts().par_iter().map(facing).collect();
        let facings = facings.into_iter().collect::<Checked<_>>().map_err(refuse)?;

        let mut tree = Tree { bounds: partition.bounds(), nodes: Vec::new(), supports: Vec::new() };
        flatten(&partition, &mut tree);
        let firsts = tree.cells().into_iter().map(|(_, patches)| patches.start).collect();
        let data = data_joints(builder, &tree);
        let patches = locals.iter().flat_map(|local| &local.interiors).map(|it| it.patch.clone());
        let space = Space::new(
            patches.collect(),
            setting.problem.parts.len(),
            setting.guess.space.constants.clone(),
        );
        let mut zero = Solution::zero(space.on_cells(tree));
        zero.adopt_constants(&setting.guess);
        Ok(Self { partition, zero, locals, firsts, facings, data })
    }

    /// One for each patch.
    pub fn interiors(&self) -> Vec<&Interior> {
        self.locals.iter().flat_map(|local| &local.interiors).collect()
    }

    pub fn interior(&self, patch: usize) -> &Interior {
        let cell = self.firsts.partition_point(|&first| first <= patch) - 1;
        &self.locals[cell].interiors[patch - self.firsts[cell]]
    }

    /// Each piece's share of the domain.
    pub fn shares(&self) -> Vec<f64> {
        let interiors = self.interiors();
        let whole: f64 = interiors.iter().map(|interior| interior.measure).sum();
        interiors.iter().map(|interior| interior.measure / whole).collect()
    }

    /// The mean over the domain of a number for each piece.
    pub fn mean(&self, each: impl IntoIterator<Item = f64>) -> f64 {
        each.into_iter().zip(self.shares()).map(|(number, share)| number * share).sum()
    }

    pub fn root_mean_square(&self, each: &[f64]) -> f64 {
        self.mean(each.iter().map(|it| it * it)).sqrt()
    }

    /// The root mean square on each piece of what a column of `amplitudes` adds to u.
    pub fn sizes(&self, amplitudes: MatRef<f64>) -> Vec<f64> {
        let size = |(ix, interior): (usize, &&Interior)| {
            let sizes = self.zero.deviations(ix, amplitudes, &interior.glimpse.points());
            interior.mean(sizes.iter().map(|it| it * it)).sqrt()
        };
        self.interiors().par_iter().enumerate().map(size).collect()
    }

    /// The patches of each cell.
    pub fn patches_of(&self, cell: usize) -> std::ops::Range<usize> {
        self.firsts[cell]..self.firsts[cell] + self.locals[cell].interiors.len()
    }

    /// Each with the patch behind and the patch ahead.
    pub fn joints(&self) -> Vec<([usize; 2], &Joint)> {
        let within = self.locals.iter().zip(&self.firsts).flat_map(|(local, first)| {
            local.joints.iter().map(move |joint| (joint.pieces.map(|piece| first + piece), joint))
        });
        let between = self.facings.iter().flat_map(|Facing { cells, joints }| {
            joints.iter().map(|(is_turned, joint)| {
                let patch = |end: usize| {
                    self.firsts[cells[end ^ usize::from(*is_turned)]] + joint.pieces[end]
                };
                ([patch(0), patch(1)], joint)
            })
        });
        within
            .chain(between)
            .chain(self.data.iter().map(|(patch, joint)| ([*patch; 2], joint)))
            .collect()
    }

    /// Those of the interiors and then those of the joints, each with its patches.
    pub fn groups(&self) -> Vec<([usize; 2], &Group)> {
        let own = self.interiors().into_iter().enumerate().map(|(ix, it)| ([ix; 2], &it.groups));
        let all =
            own.chain(self.joints().into_iter().map(|(patches, joint)| (patches, &joint.groups)));
        all.flat_map(|(patches, groups)| groups.iter().map(move |group| (patches, group))).collect()
    }

    /// The tree over blocks, where `starts` has each patch's first block and then the end.
    pub fn dissection(&self, starts: &[usize]) -> Dissection {
        fn of(partition: &Partition, next: &mut usize, starts: &[usize]) -> Dissection {
            let first = starts[*next];
            let halves = match partition {
                Partition::Cut { halves, .. } => {
                    Some(Box::new(halves.each_ref().map(|it| of(it, next, starts))))
                }
                Partition::Cell(cell) => {
                    *next += cell.pieces.len();
                    None
                }
            };
            Dissection { blocks: first..starts[*next], halves }
        }
        of(&self.partition, &mut 0, starts)
    }
}

fn flatten(partition: &Partition, tree: &mut Tree) {
    let (own, first) = (tree.nodes.len(), tree.supports.len());
    match partition {
        Partition::Cell(cell) => {
            tree.supports.extend(cell.pieces.iter().map(|piece| piece.support.clone()));
            tree.nodes.push(Node::Cell(first..tree.supports.len()));
        }
        &Partition::Cut { axis, at, ref halves } => {
            tree.nodes.push(Node::Cell(0..0));
            flatten(&halves[0], tree);
            tree.nodes[own] = Node::Cut { axis, at, upper: tree.nodes.len() };
            flatten(&halves[1], tree);
        }
    }
}

/// Puts the smeared sources into the equation's rows, with one dispatch for all.
fn add_smeared(builder: Builder, locals: &mut [Local]) -> Result<()> {
    let (sources, gpu) = (&builder.setting.problem.sources, builder.setting.gpu);
    let groups = locals.iter_mut().flat_map(|it| &mut it.interiors).flat_map(|it| &mut it.groups);
    let blocks = groups.map(|group| &mut group.block);
    let mut blocks: Vec<_> =
        blocks.filter(|it| it.role == Role::Equation && !sources.smeared.is_empty()).collect();
    let points: Vec<_> = blocks.iter().flat_map(|block| block.points.iter().copied()).collect();
    let mut values = gpu.spread(sources.smears(), &points)?.into_iter();
    for block in &mut blocks {
        block.targets =
            values.by_ref().take(block.points.len()).map(|it| [it.re, it.im][block.part]).collect();
    }
    Ok(())
}

fn data_joints(builder: Builder, tree: &Tree) -> Vec<(usize, Joint)> {
    let mut groups = std::collections::BTreeMap::<usize, Vec<Group>>::new();
    for block in &builder.setting.data {
        let place = |(row, &point)| Some((tree.place(block.sides[0], point)?.0, row));
        let mut placed: Vec<(usize, usize)> =
            block.points.iter().enumerate().filter_map(place).collect();
        placed.sort_unstable();
        for run in placed.chunk_by(|a, b| a.0 == b.0).flat_map(|run| run.chunks(DATA_ROWS)) {
            let block = block.subset(&run.iter().map(|it| it.1).collect::<Vec<_>>());
            groups.entry(run[0].0).or_default().push(Group { block, full_measure: 1.0 });
        }
    }
    groups.into_iter().map(|(patch, groups)| (patch, Joint::new([0; 2], groups))).collect()
}
