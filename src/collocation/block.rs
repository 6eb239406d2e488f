//! One real statement at a set of points, in the user's units.

use std::sync::Arc;

use glam::DVec3;
use rayon::prelude::*;

use crate::error::Fault;
use crate::formula::{Face, Part, Slot, Variable};
use crate::problem::{Form, Problem, Statement};
use crate::seed::golden;
use crate::site::Site;
use crate::space::{Order, Outputs, Solution, Space};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Equation,
    /// A condition on the domain's outline or on an interface.
    Boundary,
    Data,
    /// Between two cells of one side.
    Continuity,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub role: Role,
    /// As in the scenario: `equation`, `boundary.0`, `data.1`. Several blocks may share one.
    pub name: String,
    /// 0 for the real part of what the user wrote, and 1 for the imaginary part.
    pub part: usize,
    /// The side that the points are on. On an interface, the side behind and the side ahead.
    pub sides: [usize; 2],
    /// Whether the scenario sets the points, so that training may not add any.
    pub fixed: bool,
    /// `None` where it is not known.
    pub cover: Option<Cover>,
    pub statement: Arc<Statement>,
    pub points: Vec<DVec3>,
    /// What each row should equal: a measured value, or a smeared source. Empty for zeros.
    pub targets: Vec<f64>,
    /// The standard deviation of each measured value, if that is stated.
    pub sigmas: Vec<f64>,
    /// Where each row comes from, if that is a table.
    pub origins: Vec<TableRow>,
    /// The evenly spread points that each row stands for: under 1 in a spot, and more in place of rows left out.
    pub shares: Vec<f64>,
    inputs: Vec<f64>,
}

/// The number of an entry of `data`, and that of a row of its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TableRow {
    pub entry: u32,
    pub row: u32,
}

/// A block's first `points` are spread evenly over this volume, area or length. Later ones are
/// drawn where they are needed.
#[derive(Clone, Copy, Debug)]
pub struct Cover {
    pub points: usize,
    pub measure: f64,
}

/// A block to first order around a solution.
pub struct Linear<'a> {
    block: &'a Block,
    /// For each row: each variable's factor, then the t that makes the residual
    /// factors . variables - t.
    numbers: Vec<f64>,
}

impl Block {
    /// The blocks of a condition's parts. It reports the first fault in the order of the sites.
    pub fn all(
        problem: &Problem,
        (role, name): (Role, &str),
        condition: &[Arc<Statement>],
        sides: [usize; 2],
        sites: &[Site],
    ) -> Result<Vec<Self>, Fault> {
        let known = (role == Role::Equation || sides[0] != sides[1]).then_some(sides);
        let block = |(part, statement): (usize, &Arc<Statement>)| {
            let inputs =
                sites.par_chunks(1024).map(|sites| problem.inputs(statement, sites, known));
            let inputs: Vec<_> = inputs.collect();
            Ok(Self {
                role,
                name: name.into(),
                part,
                sides,
                fixed: true,
                cover: None,
                statement: statement.clone(),
                points: sites.iter().map(|site| site.point).collect(),
                targets: Vec::new(),
                sigmas: Vec::new(),
                origins: Vec::new(),
                shares: vec![1.0; sites.len()],
                inputs: inputs.into_iter().collect::<Result<Vec<_>, _>>()?.concat(),
            })
        };
        condition.iter().enumerate().filter(|_| !sites.is_empty()).map(block).collect()
    }

    /// Whether both hold one statement on the same sides, at whatever points.
    pub fn is_like(&self, other: &Block) -> bool {
        (&self.name, self.part, self.sides) == (&other.name, other.part, other.sides)
    }

    /// The block with only these rows.
    pub fn subset(&self, rows: &[usize]) -> Self {
        let mut block = Self {
            points: Vec::new(),
            targets: Vec::new(),
            sigmas: Vec::new(),
            origins: Vec::new(),
            shares: Vec::new(),
            inputs: Vec::new(),
            cover: None,
            name: self.name.clone(),
            statement: self.statement.clone(),
            ..*self
        };
        block.add_rows(self, rows);
        block
    }

    /// The subset of `most` rows, one from each of as many runs. It has more.
    pub fn thinned(&self, most: usize) -> Self {
        let start = |run: usize| run * self.points.len() / most;
        let row =
            |ix: usize| start(ix) + (golden(ix) * (start(ix + 1) - start(ix)) as f64) as usize;
        self.subset(&(0..most).map(row).collect::<Vec<_>>())
    }

    /// Adds rows of a block that [`Block::is_like`] it.
    pub fn add_rows(&mut self, from: &Block, rows: &[usize]) {
        for &row in rows {
            self.points.push(from.points[row]);
            self.targets.extend(from.targets.get(row));
            self.sigmas.extend(from.sigmas.get(row));
            self.origins.extend(from.origins.get(row));
            self.shares.push(from.shares[row]);
            self.inputs.extend(from.inputs(row));
        }
    }

    fn inputs(&self, row: usize) -> &[f64] {
        let width = self.statement.width();
        &self.inputs[row * width..][..width]
    }

    pub fn order(&self) -> Order {
        if self.statement.has_derivatives() { Order::Full } else { Order::Value }
    }

    pub fn is_interface(&self) -> bool {
        self.sides[0] != self.sides[1]
    }

    /// The patch that a slot stands for here.
    pub fn patch(&self, slot: Slot, space: &Space) -> usize {
        space.patch_of(slot.field, self.side(slot))
    }

    pub fn side(&self, slot: Slot) -> usize {
        self.sides[usize::from(slot.face == Face::Ahead)]
    }

    /// The slots of the functions that it holds, each as that of its real part.
    pub fn functions(&self) -> Vec<Slot> {
        let mut slots: Vec<Slot> =
            self.parts().map(|(_, slot, _)| Slot { output: 0, ..slot }).collect();
        slots.dedup();
        slots
    }

    /// The variables that belong to fields, with their numbers.
    pub fn parts(&self) -> impl Iterator<Item = (usize, Slot, Part)> {
        self.statement.variables.iter().enumerate().filter_map(|(ix, variable)| match *variable {
            Variable::Field(slot, part) => Some((ix, slot, part)),
            Variable::Constant(_) => None,
        })
    }

    pub fn parts_of(&self, function: Slot) -> impl Iterator<Item = (usize, Slot, Part)> {
        self.parts().filter(move |(_, slot, _)| Slot { output: 0, ..*slot } == function)
    }

    /// [`Block::values`] with zeros for the fields.
    pub fn constant_values(&self, solution: &Solution) -> Vec<f64> {
        let constant = |variable: &Variable| match *variable {
            Variable::Constant(ix) => solution.constant(ix),
            Variable::Field(..) => 0.0,
        };
        Vec::from_iter(self.statement.variables.iter().map(constant)).repeat(self.points.len())
    }

    /// The values of the variables, row after row.
    pub fn values(&self, solution: &Solution) -> Vec<f64> {
        let (mut values, width) = (self.constant_values(solution), self.statement.variables.len());
        for function in self.functions() {
            let own = || self.parts_of(function);
            let parts: Vec<Part> = own().map(|part| part.2).collect();
            let taylors =
                solution.taylors_on(function.field, self.side(function), &self.points, &parts);
            for (values, taylors) in values.chunks_mut(width).zip(taylors) {
                own().for_each(|(ix, slot, part)| values[ix] = taylors[slot.output].part(part));
            }
        }
        values
    }

    /// `finish` of each row's factors and residual, and its variables.
    fn map_rows<T: Send>(
        &self,
        values: &[f64],
        finish: impl Fn(Vec<f64>, &[f64]) -> T + Sync,
    ) -> Vec<T> {
        let row = |(row, values): (usize, &[f64])| {
            let mut numbers = self.statement.linearise(self.inputs(row), values);
            numbers[values.len()] -= self.targets.get(row).unwrap_or(&0.0);
            finish(numbers, values)
        };
        values
            .par_chunks(self.statement.variables.len())
            .with_min_len(256)
            .enumerate()
            .map(row)
            .collect()
    }

    /// As the user typed the statement.
    pub fn residuals(&self, solution: &Solution) -> Vec<f64> {
        self.residuals_at(&self.values(solution))
    }

    /// For these [`Block::values`].
    pub fn residuals_at(&self, values: &[f64]) -> Vec<f64> {
        self.map_rows(values, |numbers, values| numbers[values.len()])
    }

    pub fn linear(&self, solution: &Solution) -> Linear<'_> {
        self.linear_at(&if self.statement.varies() { self.values(solution) } else { Vec::new() })
    }

    /// Around these [`Block::values`], which only a statement that varies needs.
    pub fn linear_at(&self, values: &[f64]) -> Linear<'_> {
        if !self.statement.varies() {
            let (mut numbers, width) = (self.inputs.clone(), self.statement.width());
            for (row, numbers) in numbers.chunks_mut(width).enumerate() {
                numbers[width - 1] = self.targets.get(row).unwrap_or(&0.0) - numbers[width - 1];
            }
            return Linear { block: self, numbers };
        }
        let row = |mut numbers: Vec<f64>, values: &[f64]| {
            let product: f64 =
                numbers.iter().zip(values).map(|(factor, value)| factor * value).sum();
            numbers[values.len()] = product - numbers[values.len()];
            numbers
        };
        Linear { block: self, numbers: self.map_rows(values, row).concat() }
    }

    /// Refuses a statement that is not finite at the solution.
    pub fn check(&self, solution: &Solution) -> Result<(), Fault> {
        let values = if self.statement.varies() { self.values(solution) } else { Vec::new() };
        let mut rows = values.chunks(self.statement.variables.len()).enumerate();
        rows.try_for_each(|(row, values)| {
            self.statement.check(self.points[row].into(), self.inputs(row), values)
        })
    }
}

impl Linear<'_> {
    pub fn factors(&self, row: usize) -> &[f64] {
        let count = self.block.statement.variables.len();
        &self.numbers[row * (count + 1)..][..count]
    }

    pub fn target(&self, row: usize) -> f64 {
        self.numbers[(row + 1) * (self.block.statement.variables.len() + 1) - 1]
    }

    /// What a row applies to each output of one function.
    pub fn operators(&self, row: usize, function: Slot) -> Outputs {
        let mut operators = Outputs::default();
        for (ix, slot, part) in self.block.parts_of(function) {
            operators[slot.output].add_factor(part, self.factors(row)[ix]);
        }
        operators
    }

    /// What each row of a real part applies to u, off any interface.
    pub fn forms(&self) -> impl Iterator<Item = Form> {
        let form = |row| Form::new(&self.block.statement.variables, self.factors(row), Face::Here);
        (0..self.block.points.len()).map(form)
    }
}
