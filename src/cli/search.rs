//! `gpupinn search`.

use std::io::Write;
use std::str::FromStr;

use super::arguments::{DeviceArguments, ScenarioArguments};
use super::console::output;
use super::progress::Bar;
use super::signals::interrupt;
use crate::backend::device::Gpu;
use crate::error::{Error, Result};
use crate::limits;
use crate::space::Activation;
use crate::study::{Method, Search, Space};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    scenario: ScenarioArguments,
    /// Trials in all, with those that the folder already holds
    #[arg(long, value_name = "N", default_value_t = 20)]
    trials: usize,
    /// Adam's steps in each trial
    #[arg(long, value_name = "N", default_value_t = 2000)]
    steps: usize,
    /// Hidden layers
    #[arg(long, value_name = "LOW:HIGH", default_value = "2:6", value_parser = range::<usize>)]
    depth: [usize; 2],
    /// Neurons in each
    #[arg(long, value_name = "LOW:HIGH", default_value = "16:48", value_parser = range::<usize>)]
    width: [usize; 2],
    /// Adam's rate
    #[arg(long, value_name = "LOW:HIGH", default_value = "1e-4:1e-2", value_parser = range::<f64>)]
    rate: [f64; 2],
    /// Fix the activation [default: try sin and tanh]
    #[arg(long, value_parser = ["sin", "tanh"], ignore_case = true)]
    activation: Option<String>,
    /// Draw every trial at random, for comparison
    #[arg(long)]
    random: bool,
    #[command(flatten)]
    device: DeviceArguments,
}

/// `LOW:HIGH`, or one value.
fn range<T: FromStr + PartialOrd + Default>(text: &str) -> Result<[T; 2], &'static str> {
    let (low, high) = text.split_once(':').unwrap_or((text, text));
    let ends = low.trim().parse().ok().zip(high.trim().parse().ok());
    ends.filter(|(low, high)| T::default() < *low && low <= high)
        .map(Into::into)
        .ok_or("expected LOW:HIGH, both above 0")
}

impl Arguments {
    fn check(&self) -> Result<()> {
        for (name, value, limit) in [
            ("trials", self.trials, limits::TRIALS),
            ("steps", self.steps, limits::STEPS),
            ("depth", self.depth[1], limits::DEPTH),
            ("width", self.width[1], limits::WIDTH),
        ] {
            if !(1..=limit).contains(&value) {
                return Err(Error::Input(format!(
                    "--{name} has {value}; it must be from 1 to the limit of {limit}"
                )));
            }
        }
        if !self.rate[1].is_finite() {
            return Err(Error::Input("--rate must be finite".into()));
        }
        Ok(())
    }

    fn space(&self) -> Space {
        let mut activations = vec![Activation::Sin, Activation::Tanh];
        if let Some(name) = &self.activation {
            activations.retain(|known| name.eq_ignore_ascii_case(&format!("{known:?}")));
        }
        Space { depth: self.depth, width: self.width, rate: self.rate, activations }
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    arguments.check()?;
    let Arguments { scenario, device, .. } = arguments;
    let search = Search {
        scenario: scenario.scenario.clone(),
        assignments: scenario.set.clone(),
        folder: scenario.folder("_search"),
        space: arguments.space(),
        method: if arguments.random { Method::Random } else { Method::Bayesian },
        seed: scenario.seed,
        steps: arguments.steps,
    };
    let bar = Bar::new(device.quiet);
    let summary = search.run(
        arguments.trials,
        || Gpu::open(device.adapter.as_deref()),
        interrupt(),
        &|done, total| bar.count("trials", done, total),
    )?;
    drop(bar);
    output(|out| out.write_all(summary.as_bytes()))
}
