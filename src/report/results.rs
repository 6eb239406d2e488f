//! A finished run: its report, its model and its other files.

use std::time::Instant;

use super::scores::Truth;
use super::summary::{Estimate, Report};
use super::{pictures, residuals};
use crate::error::Result;
use crate::gpu::Gpu;
use crate::network::Model;
use crate::rows::{Role, Samples};
use crate::scenario::{Data, Problem};
use crate::train::{Record, Trained};

pub const REPORT: &str = "report.json";
pub(super) const SAMPLES: &str = "samples.csv";
const HISTORY: &str = "history.csv";

/// What a run has found.
pub struct Results {
    pub report: Report,
    pub model: Model,
    history: Vec<Record>,
    samples: Option<Vec<u8>>,
    start: Instant,
}

impl Results {
    /// The report's `seconds` runs from `start`.
    pub(crate) fn new(
        problem: &Problem,
        truth: &Truth,
        trained: Trained,
        gpu: &Gpu,
        seed: u64,
        start: Instant,
    ) -> Self {
        let [mut errors, mut reference_errors] = truth.errors(&trained.field);
        if errors.is_empty() {
            errors = std::mem::take(&mut reference_errors);
        }
        let solution = &trained.field.solution;
        let report = Report {
            version: env!("CARGO_PKG_VERSION"),
            scenario: problem.source.name.clone(),
            fingerprint: format!("{:016x}", problem.fingerprint),
            seed,
            residuals: residuals::of(problem, &trained, seed),
            unknowns: estimates(problem, &trained),
            status: trained.status,
            reason: trained.reason,
            trouble: trained.trouble,
            adapter: gpu.adapter().name.clone(),
            device: gpu.adapter().clone(),
            network: solution.largest(),
            networks: solution.patches.len(),
            terms: solution.patches.iter().map(|patch| patch.amplitudes.len()).sum(),
            parameters: solution.count(),
            loss: trained.loss,
            estimated_error: trained.estimated_error,
            smearing_error: trained.smearing_error,
            estimated_noise: trained.noise,
            wavenumber: truth.wavenumber,
            errors,
            reference_errors,
            stages: trained.stages,
            files: Vec::new(),
            seconds: start.elapsed().as_secs_f64(),
        };
        let model = Model {
            field: trained.field,
            others: Vec::new(),
            unknowns: problem.unknowns.fields.iter().map(|unknown| unknown.name.clone()).collect(),
            domain: problem.domain.clone(),
            regions: problem.outlined_regions(),
        };
        Self {
            report,
            model,
            history: trained.history,
            samples: samples_csv(problem, &trained.samples),
            start,
        }
    }

    /// The names of all the files that a run of this problem may write.
    pub(super) fn names(problem: &Problem) -> Vec<String> {
        let samples = problem
            .data
            .iter()
            .any(|data| matches!(data.0, Data::Sample { .. }))
            .then_some(SAMPLES);
        let others = [HISTORY, Model::FILE, REPORT].into_iter().chain(samples).map(String::from);
        pictures::names(problem).into_iter().chain(others).collect()
    }

    /// All files but the report, by name. With a problem and its device, they include pictures.
    pub(crate) fn files(
        &mut self,
        pictures: Option<(&Problem, &Gpu)>,
    ) -> Result<Vec<(String, Vec<u8>)>> {
        let pictures = pictures
            .map(|(problem, gpu)| pictures::of_run(problem, &self.model, &self.history, gpu));
        let mut files = pictures.transpose()?.unwrap_or_default();
        files.extend([
            (HISTORY.into(), history_csv(&self.history)),
            (Model::FILE.into(), self.model.to_bytes()?),
        ]);
        files.extend(self.samples.clone().map(|bytes| (SAMPLES.into(), bytes)));
        self.report.files =
            files.iter().map(|file| file.0.clone()).chain([REPORT.into()]).collect();
        self.report.seconds = self.start.elapsed().as_secs_f64();
        Ok(files)
    }
}

fn estimates(problem: &Problem, trained: &Trained) -> Vec<(String, Estimate)> {
    let (constants, mut next) = (&trained.field.solution.constants, 0..);
    let mut number = || {
        next.next().map(|ix| (constants[ix].value, trained.constant_deviations.get(ix).copied()))
    };
    let mut all = Vec::new();
    for unknown in &problem.unknowns.constants {
        let ((value, sd), (im, im_sd)) =
            (number().unwrap_or_default(), unknown.complex.then(&mut number).flatten().unzip());
        all.push((
            unknown.name.clone(),
            Estimate { value, sd, im, im_sd: im_sd.flatten(), is_field: false },
        ));
    }
    let centers = problem.domain.cell_centers(1024.0);
    for (unknown, field) in problem.unknowns.fields.iter().zip(1..) {
        let mean = trained.field.values(field, &centers).iter().sum::<num_complex::Complex64>()
            / centers.len() as f64;
        let deviations = trained.field.uncertainties(field, &centers);
        let sd = deviations
            .map(|all| faer::ColRef::from_slice(&all).norm_l2() / (all.len() as f64).sqrt());
        all.push((
            unknown.name.clone(),
            Estimate {
                value: mean.re,
                sd,
                im: unknown.complex.then_some(mean.im),
                im_sd: None,
                is_field: true,
            },
        ));
    }
    all
}

fn history_csv(history: &[Record]) -> Vec<u8> {
    let line = |Record { step, stage, method, depth, width, seconds, loss }: &Record| {
        format!("{step},{stage},{method},{depth},{width},{seconds:.4},{loss:e}\n")
    };
    ["step,stage,method,depth,width,seconds,loss\n".to_string()]
        .into_iter()
        .chain(history.iter().map(line))
        .collect::<String>()
        .into_bytes()
}

/// The data that `Sample` entries drew, so that other methods can be given the same.
fn samples_csv(problem: &Problem, samples: &Samples) -> Option<Vec<u8>> {
    let is_drawn = |name: &str| {
        (0..problem.data.len()).any(|ix| {
            name == format!("data.{ix}") && matches!(problem.data[ix].0, Data::Sample { .. })
        })
    };
    let blocks: Vec<_> =
        samples.with_role(Role::Data).filter(|block| is_drawn(&block.name)).collect();
    let mut text = format!(
        "{},{}\n",
        ["x,y", "x,y,z"][problem.dims - 2],
        if problem.complex { "re,im" } else { "u" }
    );
    for parts in blocks.chunks(1 + usize::from(problem.complex)) {
        for (row, point) in parts[0].points.iter().enumerate() {
            let numbers = point
                .to_array()
                .into_iter()
                .take(problem.dims)
                .chain(parts.iter().map(|part| part.targets[row]));
            text +=
                &(numbers.map(|number| format!("{number:?}")).collect::<Vec<_>>().join(",") + "\n");
        }
    }
    (!blocks.is_empty()).then(|| text.into_bytes())
}
