//! Random numbers that repeat on every platform.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

pub type Stream = ChaCha8Rng;

/// Each purpose has a stream of its own, so drawing more for one leaves the others as they were.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    Points,
    FreshPoints,
    Weights,
    Probes,
    RowErrors,
    PriorDraws,
    Data(usize),
    /// Candidates for the points that training adds, by round.
    Refinement(usize),
    /// The choice of a search's trial, by its number.
    Trial(usize),
}

pub fn stream(seed: u64, purpose: Purpose) -> Stream {
    let mut stream = ChaCha8Rng::seed_from_u64(seed);
    stream.set_stream(match purpose {
        Purpose::Points => 0,
        Purpose::FreshPoints => 1,
        Purpose::Weights => 2,
        Purpose::Probes => 3,
        Purpose::RowErrors => 4,
        Purpose::PriorDraws => 5,
        Purpose::Data(ix) => (1 << 32) + ix as u64,
        Purpose::Refinement(round) => (2 << 32) + round as u64,
        Purpose::Trial(number) => (3 << 32) + number as u64,
    });
    stream
}

/// Property tests draw the same cases on every run.
#[cfg(test)]
pub(crate) fn property_config(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}

/// Numbers in [0, 1) that are spread evenly, and that no grid repeats: steps of the golden ratio.
pub fn golden(ix: usize) -> f64 {
    (ix as f64 * 0.618_033_988_749_895).fract()
}
