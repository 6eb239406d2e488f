//! The first Adam stage of several seeds in the same dispatches. One small network leaves most of a
//! GPU idle. Each seed gets the very bits that it would alone, as a checkpoint for its own run.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use super::initial::first_size;
use super::trainer::Trainer;
use crate::analysis::Prepared;
use crate::backend::device::{Adam, AdamState, Gpu, Purpose, Session};
use crate::collocation::System;
use crate::error::Result;
use crate::problem::{Data, Loss, Problem, Stage};
use crate::progress::{Bits, Journal, Piece, is_kept};
use crate::space::{Row, Solution};

/// A journal for each of the first seeds. There are none if the problem does not start with an
/// Adam stage that runs on the device alone, or has a limit on time.
pub fn adam_together(
    problem: &Problem,
    seeds: &[u64],
    gpu: &Gpu,
    interrupt: &AtomicBool,
) -> Result<Vec<Journal>> {
    let training = &problem.training;
    let (Some(&[Stage::Adam { steps: steps @ 1.., rate, decay }, ..]), None, Loss::Mse, 2..) =
        (training.stages.as_deref(), training.max_seconds, training.loss, seeds.len())
    else {
        return Ok(Vec::new());
    };
    let start = |&seed: &u64| {
        let mut trainer = Trainer::new(&Prepared::new(problem, seed)?, gpu)?;
        let solution = trainer.start(first_size(problem))?;
        Ok((trainer.rows.system(&trainer.rows.collocation, &solution), solution))
    };
    let first = start(&seeds[0])?;
    if !first.0.is_one_network(&first.1) {
        return Ok(Vec::new());
    }
    // A run leaves its outliers out before it trains.
    let has_tables = problem.data.iter().any(|data| matches!(data.0, Data::Measured(_)));
    for &seed in seeds.iter().filter(|_| has_tables) {
        let prepared = Prepared::new(problem, seed)?;
        if !Trainer::new(&prepared, gpu)?.screen(&prepared)?.is_empty() {
            return Ok(Vec::new());
        }
    }
    let architecture = first.1.space.largest();
    let together = Session::most_copies(gpu, architecture, &runs(&first.0), training.kernels)?;
    let mut journals = Vec::new();
    for seeds in seeds.chunks(seeds.len().div_ceil(seeds.len().div_ceil(together))) {
        let starts = seeds.iter().map(start).collect::<Result<Vec<(System, Solution)>>>()?;
        let copies: Vec<Vec<&[Row]>> = starts.iter().map(|(system, _)| runs(system)).collect();
        if copies
            .iter()
            .any(|runs| !runs.iter().map(|run| run.len()).eq(copies[0].iter().map(|run| run.len())))
        {
            break;
        }
        let session =
            Session::with_copies(gpu, architecture, &copies, Purpose::Gradient, training.kernels)?;
        let states: Vec<AdamState> = starts
            .iter()
            .map(|(_, solution)| AdamState::new(solution.parameters.clone()))
            .collect();
        // For each seed: the losses that a history keeps, and the step at which it diverged.
        let (mut records, mut step) = (vec![(Vec::new(), None); seeds.len()], 0);
        let observe = |losses: &[f64]| {
            step += 1;
            for ((kept, diverged), loss) in
                records.iter_mut().zip(losses).filter(|(record, _)| record.1.is_none())
            {
                kept.extend(is_kept(step, steps).then_some((step, loss.to_bits())));
                *diverged = (!loss.is_finite()).then_some(step);
            }
            let over = interrupt.load(Ordering::Relaxed)
                || records.iter().all(|record| record.1.is_some());
            if over { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let states = Adam::new(&session, &states).run(
            steps,
            |step| decay.rate(rate, step, steps),
            observe,
        )?;
        for ((state, (losses, diverged)), &seed) in states.into_iter().zip(records).zip(seeds) {
            let (parameters, steps) = (Bits::of(&state.best), diverged.unwrap_or(state.steps));
            journals.push(Journal::starting_with(
                Piece {
                    parameters,
                    state: Bits::of(&state.numbers()),
                    losses,
                    steps,
                    ended: diverged.is_some(),
                    ran: None,
                },
                problem,
                seed,
            ));
        }
    }
    Ok(journals)
}

fn runs(system: &System) -> Vec<&[Row]> {
    system.blocks.iter().map(|block| &block.entries[0].rows[..]).collect()
}
