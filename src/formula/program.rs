//! Expressions taken out of the graph as a flat list of steps, to be evaluated at many points.

use std::array::from_fn;
use std::cell::LazyCell;

use glam::DVec3;

use super::graph::{Graph, Id};
use super::interval::Interval;
use super::op::{Face, Op, Part, Variable};
use crate::error::{Fault, Span};
use crate::site::Site;

impl Site {
    /// The point, or the one clearly off an interface on this face.
    fn seen_from(self, face: Face, around: &dyn Surroundings) -> DVec3 {
        match face {
            Face::Here => self.point,
            Face::Behind => self.point - around.clearance() * self.normal,
            Face::Ahead => self.point + around.clearance() * self.normal,
        }
    }
}

/// All sites whose numbers lie between those of two.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub low: Site,
    pub high: Site,
    /// One of them, in no special place.
    pub witness: Site,
}

impl From<Site> for Extent {
    fn from(site: Site) -> Self {
        Self { low: site, high: site, witness: site }
    }
}

impl Extent {
    pub fn with(self, site: Site) -> Self {
        let Self { low, high, witness } = self;
        Self {
            witness,
            low: Site {
                point: low.point.min(site.point),
                normal: low.normal.min(site.normal),
                parameter: low.parameter.min(site.parameter),
            },
            high: Site {
                point: high.point.max(site.point),
                normal: high.normal.max(site.normal),
                parameter: high.parameter.max(site.parameter),
            },
        }
    }

    pub fn widened(self, point: DVec3, normal: DVec3) -> Self {
        let moved = |site: Site, sign: f64| Site {
            point: site.point + sign * point,
            normal: site.normal + sign * normal,
            ..site
        };
        Self { low: moved(self.low, -1.0), high: moved(self.high, 1.0), ..self }
    }
}

/// What a formula may ask of the geometry and the field. By default there is neither.
pub trait Surroundings: Sync {
    /// Whether a face of every site is inside a region, where that is known without looking. A look
    /// may be wrong within a few roundings of the outline.
    fn membership(&self, _region: usize, _: Face) -> Option<bool> {
        None
    }

    fn inside(&self, _region: usize, _point: DVec3) -> bool {
        false
    }

    /// The distance within which two points count as one.
    fn rounding(&self) -> f64 {
        0.0
    }

    /// How far from an interface a point is clearly on one side.
    fn clearance(&self) -> f64 {
        0.0
    }

    fn table(&self, _table: usize, _output: usize, _part: Part, _point: DVec3) -> f64 {
        0.0
    }

    /// Bounds on [`Surroundings::inside`] over the box between two corners.
    fn inside_box(&self, _region: usize, _corners: [DVec3; 2]) -> Interval {
        0.0.into()
    }

    fn table_over(&self, _table: usize, _output: usize, _part: Part, _box: [DVec3; 2]) -> Interval {
        0.0.into()
    }

    fn variable(&self, _variable: Variable) -> f64 {
        0.0
    }

    /// See [`Graph::staged`].
    fn input(&self, _ix: usize) -> f64 {
        0.0
    }
}

/// The inputs of the second program of [`Graph::staged`]: the first's values, and the variables'.
impl Surroundings for [&[f64]; 2] {
    fn input(&self, ix: usize) -> f64 {
        self[0].get(ix).copied().unwrap_or_else(|| self[1][ix - self[0].len()])
    }
}

impl Surroundings for () {}

#[derive(Clone, Debug)]
struct Step {
    op: Op,
    /// Indices of earlier steps.
    args: [usize; 3],
    arg_count: usize,
    span: Span,
}

/// Some expressions, ready to evaluate together.
#[derive(Clone, Debug)]
pub struct Program {
    steps: Vec<Step>,
    roots: Vec<usize>,
    dims: usize,
}

impl Graph {
    pub fn program(&self, roots: &[Id]) -> Program {
        self.program_of(&self.reachable(roots), roots, |_| None)
    }

    /// The roots as two programs. The first gives the parts that stay as they are in training,
    /// and so runs once for each point. The second takes those and the `variables` as inputs.
    pub fn staged(&self, roots: &[Id], variables: &[Variable]) -> [Program; 2] {
        let mut ids = self.reachable(roots);
        ids.retain(|&id| self.uses(id).varies());
        let used = ids.iter().flat_map(|&id| &self.node(id).args).chain(roots).copied();
        let mut fixed: Vec<Id> = used.filter(|&id| !self.uses(id).varies()).collect();
        fixed.sort();
        fixed.dedup();
        ids.extend(&fixed);
        ids.sort();
        let input = |id: Id| match self.node(id).op {
            Op::Variable(variable) => Some(fixed.len() + variables.binary_search(&variable).ok()?),
            _ => fixed.binary_search(&id).ok(),
        };
        [self.program(&fixed), self.program_of(&ids, roots, input)]
    }

    /// `ids` rise, and hold the arguments of all of them that are not inputs.
    fn program_of(&self, ids: &[Id], roots: &[Id], input: impl Fn(Id) -> Option<usize>) -> Program {
        let position = |id: &Id| ids.partition_point(|other| other < id);
        let step = |&id: &Id| {
            let node = self.node(id);
            let (op, args) = input(id).map_or((node.op, &node.args[..]), |ix| (Op::Input(ix), &[]));
            let (arg_count, span) = (args.len(), node.span);
            Step { op, args: from_fn(|ix| args.get(ix).map_or(0, position)), arg_count, span }
        };
        let roots = roots.iter().map(position).collect();
        Program { steps: ids.iter().map(step).collect(), roots, dims: self.dims }
    }

    /// Where a constant expression stops being finite.
    pub(super) fn constant_cause(&self, id: Id) -> Span {
        let program = self.program(&[id]);
        let values = program.run(Site::default(), &());
        program.steps[program.cause(&values, program.roots[0])].span
    }
}

impl Program {
    pub fn outputs(&self) -> usize {
        self.roots.len()
    }

    /// The value of each root, finite or not.
    pub fn values(&self, site: Site, around: &dyn Surroundings) -> Vec<f64> {
        let values = self.run(site, around);
        self.roots.iter().map(|&root| values[root]).collect()
    }

    /// The value of each root, or the innermost part of a formula that is not finite.
    pub fn finite_values(&self, site: Site, around: &dyn Surroundings) -> Result<Vec<f64>, Fault> {
        let values = self.run(site, around);
        let Some(&root) = self.roots.iter().find(|&&root| !values[root].is_finite()) else {
            return Ok(self.roots.iter().map(|&root| values[root]).collect());
        };
        let cause = self.cause(&values, root);
        let message = format!(
            "this formula, or its derivative, is not finite where it is used: it is {} at {}",
            values[cause],
            crate::error::shown(site.point, self.dims)
        );
        Err(Fault::new(self.steps[cause].span, message))
    }

    /// Whether any root changes from one site to another.
    pub fn depends_on_site(&self) -> bool {
        let is_place = |op| {
            use Op::{Beside, Coordinate, Inside, Normal, Parameter, Table};
            matches!(
                op,
                Coordinate(_) | Normal(_) | Parameter | Beside(..) | Inside(..) | Table(..)
            )
        };
        self.steps.iter().any(|step| is_place(step.op))
    }

    /// The regions that it asks `inside` of.
    pub fn regions(&self) -> impl Iterator<Item = usize> {
        self.steps.iter().filter_map(|step| match step.op {
            Op::Inside(region, _) => Some(region),
            _ => None,
        })
    }

    /// Bounds on each root over an extent.
    pub fn enclose(&self, extent: &Extent, around: &dyn Surroundings) -> Vec<Interval> {
        let ends = [extent.low, extent.high];
        let corners = |face: Face| {
            let seen = ends.map(|end| {
                ends.map(|by| Site { normal: by.normal, ..end }.seen_from(face, around))
            });
            [seen[0][0].min(seen[0][1]), seen[1][0].max(seen[1][1])]
        };
        let witnessed = LazyCell::new(|| self.run(extent.witness, around));
        let mut bounds = vec![Interval::ALL; self.steps.len()];
        for (ix, step) in self.steps.iter().enumerate() {
            let [a, b, _] = step.args;
            bounds[ix] = match step.op {
                Op::Coordinate(axis) => Interval::hull(ends.map(|end| end.point[axis])),
                Op::Normal(axis) => Interval::hull(ends.map(|end| end.normal[axis])),
                Op::Rounding => around.rounding().into(),
                Op::Parameter => Interval::hull(ends.map(|end| end.parameter)),
                Op::Beside(axis, face) => Interval::hull(corners(face).map(|corner| corner[axis])),
                Op::Inside(region, face) => match around.membership(region, face) {
                    Some(is_inside) => f64::from(is_inside).into(),
                    None => around.inside_box(region, corners(face)),
                },
                Op::Table(table, output, part) => {
                    around.table_over(table, output, part, corners(Face::Here))
                }
                Op::Variable(variable) => around.variable(variable).into(),
                Op::Input(ix) => around.input(ix).into(),
                // An equality that holds at some point of an outline holds along it.
                Op::Within if witnessed[ix] == 1.0 => 1.0.into(),
                Op::Mul if a == b => Op::Pow.enclose([bounds[a], 2.0.into(), Interval::ALL]),
                op => op.enclose(step.args.map(|arg| bounds[arg])),
            };
        }
        self.roots.iter().map(|&root| bounds[root]).collect()
    }

    /// The values of the roots at each site, site after site. Each step runs for many sites at once.
    pub fn table(&self, sites: &[Site], around: &dyn Surroundings) -> Vec<f64> {
        const LANES: usize = 32;
        let mut values = vec![[0.0; LANES]; self.steps.len()];
        let mut table = Vec::with_capacity(sites.len() * self.roots.len());
        for sites in sites.chunks(LANES) {
            for (ix, step) in self.steps.iter().enumerate() {
                let [a, b, c] = step.args.map(|arg| &values[arg]);
                let each = |op: Op| from_fn(|lane| op.apply([a[lane], b[lane], c[lane]]));
                values[ix] = match step.op {
                    Op::Number(bits) => [f64::from_bits(bits); LANES],
                    Op::Add => each(Op::Add),
                    Op::Sub => each(Op::Sub),
                    Op::Mul => each(Op::Mul),
                    Op::Div => each(Op::Div),
                    Op::Neg => each(Op::Neg),
                    op => from_fn(|lane| {
                        let args = [a[lane], b[lane], c[lane]];
                        sites.get(lane).map_or(0.0, |&site| value(op, args, site, around))
                    }),
                };
            }
            let row = |lane: usize| {
                self.roots.iter().map(|&root| &values[root]).map(move |lanes| lanes[lane])
            };
            table.extend((0..sites.len()).flat_map(row));
        }
        table
    }

    /// The steps at which a value or its derivative may jump, as a program whose roots change
    /// sign there. With an `axis`, only those that depend on that coordinate alone.
    pub fn switches(&self, axis: Option<usize>) -> Option<Program> {
        // For each step, a bit for each coordinate that it depends on, and one for all else.
        let (mut masks, mut switches) =
            (Vec::<u8>::new(), Program { roots: Vec::new(), ..self.clone() });
        for step in &self.steps {
            let own = match step.op {
                Op::Coordinate(axis) | Op::Beside(axis, _) => 1 << axis,
                Op::Normal(_) | Op::Parameter | Op::Inside(..) | Op::Table(..) => 8,
                _ => 0,
            };
            let mask = step.args[..step.arg_count].iter().fold(own, |mask, &arg| mask | masks[arg]);
            masks.push(mask);
            let switch = match step.op {
                _ if mask == 0 || axis.is_some_and(|axis| mask != 1 << axis) => continue,
                Op::Less | Op::Inside(..) => step.clone(),
                Op::Min | Op::Max => Step { op: Op::Less, ..*step },
                Op::Abs => Step { op: Op::Neg, ..*step },
                _ => continue,
            };
            switches.roots.push(switches.steps.len());
            switches.steps.push(switch);
        }
        (!switches.roots.is_empty()).then_some(switches)
    }

    /// Whether each root is positive.
    pub fn signs(&self, site: Site, around: &dyn Surroundings) -> Vec<bool> {
        self.values(site, around).into_iter().map(|value| value > 0.0).collect()
    }

    fn run(&self, site: Site, around: &dyn Surroundings) -> Vec<f64> {
        let mut values = vec![0.0; self.steps.len()];
        for (ix, step) in self.steps.iter().enumerate() {
            values[ix] = value(step.op, step.args.map(|arg| values[arg]), site, around);
        }
        values
    }

    /// Follows a value that is not finite back to the step that made it so.
    fn cause(&self, values: &[f64], mut ix: usize) -> usize {
        loop {
            let step = &self.steps[ix];
            let [condition, yes, no] = step.args;
            let used = match step.op {
                Op::If => &[condition, if values[condition] != 0.0 { yes } else { no }],
                _ => &step.args[..step.arg_count],
            };
            match used.iter().find(|&&arg| !values[arg].is_finite()) {
                Some(&arg) => ix = arg,
                None => return ix,
            }
        }
    }
}

#[inline]
fn value(op: Op, args: [f64; 3], site: Site, around: &dyn Surroundings) -> f64 {
    match op {
        Op::Coordinate(axis) => site.point[axis],
        Op::Normal(axis) => site.normal[axis],
        Op::Rounding => around.rounding(),
        Op::Parameter => site.parameter,
        Op::Beside(axis, face) => site.seen_from(face, around)[axis],
        Op::Inside(region, face) => f64::from(
            around
                .membership(region, face)
                .unwrap_or_else(|| around.inside(region, site.seen_from(face, around))),
        ),
        Op::Table(table, output, part) => around.table(table, output, part, site.point),
        Op::Variable(variable) => around.variable(variable),
        Op::Input(ix) => around.input(ix),
        op => op.apply(args),
    }
}
