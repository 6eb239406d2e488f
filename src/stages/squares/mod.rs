//! The rows of networks as a least-squares problem. The kernels give the Jacobian, and its sums
//! are formed on the host or on the device.

mod jacobian;
mod sessions;

use faer::{Mat, MatRef};

use crate::adapt::POLICY;
use crate::backend::device::{Gram, Strip};
use crate::backend::host::column;
use crate::collocation::{Role, System};
use crate::error::Result;
use crate::lsq::{LeastSquares, Lm, Normal, ridge};
use crate::placement::Place;
use crate::space::{Solution, Space};
use jacobian::Jacobian;
use sessions::Chunk;
pub use sessions::{Backend, Sessions};

/// Below this loss, f32 residuals are too coarse to judge steps by, and the host takes over.
const F32_LOSS: f64 = 1e-8;
/// With fewer rows, the host has the residuals as soon as a device would.
const MANY_ROWS: usize = 16_000;

/// The rows times the parameters squared, up to which J'J is formed in f64. Most cards run that slowly.
const MOST_IN_F64: usize = 4_000_000_000;
/// A sum over the rows takes one dispatch after another, each of few workgroups.
const MOST_ROWS_IN_F64: usize = 32_768;

enum Algebra<'a> {
    Host(Jacobian<'a>),
    /// On the host, in the dual form.
    Dual(Jacobian<'a>),
    Device(Box<Gram<'a>>),
}

pub struct NetworkSquares<'a> {
    pub system: System,
    sessions: &'a Sessions<'a>,
    /// Where the rows were last linearised. The sessions hold its weights.
    solution: Solution,
    algebra: Algebra<'a>,
    residuals_at: Place,
}

impl<'a> NetworkSquares<'a> {
    /// It will give `width` right sides at a time. Where the device cannot, the host stands in.
    pub fn new(
        backend: Backend<'a>,
        sessions: &'a Sessions,
        system: System,
        solution: &Solution,
        width: usize,
    ) -> Result<Self> {
        let (rows, space) = (system.count_rows(), &solution.space);
        let strips: Vec<Strip> =
            sessions.chunks.iter().map(|chunk| chunk.strip(&system, space)).collect();
        let gram = match place(backend, &system, space) {
            Place::Device => Gram::new(backend.gpu, &sessions.all, &strips, space.count(), width)?,
            Place::Host => None,
        };
        let has_residuals =
            gram.is_some() && width == 1 && rows >= MANY_ROWS && system.is_one_network(solution);
        let algebra = match gram {
            Some(gram) => {
                sessions.chunks.iter().enumerate().for_each(|it| give(&gram, it, &system));
                Algebra::Device(Box::new(gram))
            }
            // With several sides, most of J is zeros, which only J'J skips.
            None if rows * space.sides.min(2) < space.count() => {
                Algebra::Dual(Jacobian::new(sessions, space))
            }
            None => Algebra::Host(Jacobian::new(sessions, space)),
        };
        let residuals_at = if has_residuals && sessions.all[0].has_right_residuals()? {
            Place::Device
        } else {
            Place::Host
        };
        Ok(Self { system, sessions, solution: solution.clone(), algebra, residuals_at })
    }

    /// Levenberg-Marquardt from a solution, and the place of its algebra. A small problem whose rows do not
    /// vary stays on the device for a whole try, since its time would go to waiting for submits.
    pub fn descend(
        backend: Backend<'a>,
        sessions: &'a Sessions,
        system: System,
        (solution, damping): (&Solution, Option<f64>),
    ) -> Result<(Lm<'a, Self>, Place)> {
        let pace = if system.count(Role::Data) > 0 { POLICY.pace_with_data } else { POLICY.pace };
        let start = |backend, system| {
            let squares = Self::new(backend, sessions, system, solution, 1)?;
            Lm::new(squares, solution.parameters.clone(), damping, pace)
        };
        let (space, mut system) = (&solution.space, system);
        if place(backend, &system, space) == Place::Device
            && !system.varies()
            && space.constants.is_empty()
            && system.count_rows() <= MOST_ROWS_IN_F64
            && system.count_rows() * space.count().pow(2) <= MOST_IN_F64
        {
            let mut lm = start(Backend { algebra: Some(Place::Host), ..backend }, system)?;
            if lm.move_to_device(backend.gpu, |it| sessions.rows(&it.system, space))? {
                return Ok((lm, Place::Device));
            }
            system = lm.problem.system;
        }
        let lm = start(backend, system)?;
        let place = lm.problem.place();
        Ok((lm, place))
    }

    fn place(&self) -> Place {
        if matches!(self.algebra, Algebra::Device(_)) { Place::Device } else { Place::Host }
    }
}

impl LeastSquares for NetworkSquares<'_> {
    fn residuals(&mut self, parameters: &[f64]) -> Result<Vec<f64>> {
        // A device may turn a NaN among the weights into a finite residual.
        if !parameters.iter().all(|&weight| (weight as f32).is_finite()) {
            return Ok(vec![f64::NAN; self.system.count_rows()]);
        }
        let solution = self.solution.with(parameters);
        if self.residuals_at == Place::Device {
            self.sessions.set_weights(&solution);
            let residuals = self.sessions.all[0].residuals()?;
            self.sessions.set_weights(&self.solution);
            if column(&residuals).squared_norm_l2() >= F32_LOSS {
                return Ok(residuals);
            }
            self.residuals_at = Place::Host;
        }
        Ok(self.system.residuals(&solution))
    }

    fn linearise(&mut self, parameters: &[f64]) -> Result<Normal> {
        if self.solution.parameters != parameters {
            self.solution = self.solution.with(parameters);
            self.sessions.set_weights(&self.solution);
            if self.system.varies() {
                self.system.relinearise(&self.solution);
                self.sessions.set_rows(&self.system);
            }
        }
        let (system, deadline) = (&self.system, &self.sessions.gpu.deadline);
        Ok(match &mut self.algebra {
            Algebra::Host(jacobian) => Normal::new(jacobian.gram(system)?, deadline),
            Algebra::Dual(jacobian) => Normal::dual(jacobian.whole(system)?, deadline),
            Algebra::Device(gram) => {
                let varies = |(_, chunk): &(usize, &Chunk)| {
                    system.blocks[chunk.block].block.statement.varies()
                };
                self.sessions
                    .chunks
                    .iter()
                    .enumerate()
                    .filter(varies)
                    .for_each(|it| give(gram, it, system));
                Normal::new(gram.square()?, deadline)
            }
        })
    }

    fn right_sides(&self, residuals: MatRef<f64>) -> Result<Mat<f64>> {
        match &self.algebra {
            Algebra::Host(jacobian) => jacobian.gradient(&self.system, residuals),
            Algebra::Dual(_) => Ok(residuals.to_owned()),
            Algebra::Device(gram) => gram.project(residuals),
        }
    }

    /// That of a unit normal prior on the weights, if the data's misfit is noise. It fades with
    /// clean data.
    fn ridge(&self, residuals: &[f64]) -> f64 {
        let misfit = self.system.loss(Role::Data, residuals).min(POLICY.most_noise);
        ridge::for_noise(misfit / self.system.count(Role::Data).max(POLICY.least_data) as f64, 1.0)
    }

    /// Nothing says that the constants are small.
    fn unpenalised(&self) -> usize {
        self.solution.space.constants.len()
    }

    fn clamp(&self, parameters: &mut [f64]) {
        self.solution.space.clamp(parameters);
    }
}

/// A software adapter is the host's own processor, at a fraction of its speed, and an integrated GPU
/// multiplies long numbers slowly. With half as many rows as parameters, all of J J' takes less than
/// factoring J'J.
fn place(backend: Backend, system: &System, space: &Space) -> Place {
    let pays = backend.gpu.is_discrete() && 2 * system.count_rows() >= space.count();
    backend.algebra.unwrap_or(if pays { Place::Device } else { Place::Host })
}

/// Sends a chunk's derivatives by amplitudes and constants.
fn give(gram: &Gram, (ix, chunk): (usize, &Chunk), system: &System) {
    gram.give(ix, chunk.bands(system).into_iter().map(|band| band.entries));
}
