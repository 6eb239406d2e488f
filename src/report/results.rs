//! A finished run: its report, its model and its other files.

use std::time::Instant;

use super::scores::Truth;
use super::summary::{LeftOut, Report};
use super::trained::Trained;
use super::{estimates, pictures, residuals, tables};
use crate::adapt::Outlier;
use crate::backend::device::Gpu;
use crate::error::Result;
use crate::model::Model;
use crate::problem::{Data, Problem};
use crate::progress::{Record, StageReport};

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
    /// Whether the time ran out, or the run was interrupted.
    pub(crate) is_late: bool,
}

impl Results {
    /// The report's `seconds` runs from `start`.
    pub(crate) fn new(
        problem: &Problem,
        truth: &Truth,
        trained: Trained,
        (stages, history): (Vec<StageReport>, Vec<Record>),
        gpu: &Gpu,
        (seed, start): (u64, Instant),
    ) -> Self {
        let [mut errors, mut reference_errors] = truth.errors(&trained.fit.field);
        if errors.is_empty() {
            errors = std::mem::take(&mut reference_errors);
        }
        let (space, assessment) = (&trained.fit.field.solution.space, &trained.fit.assessment);
        let weights = |patch: usize| space.weights(patch).len();
        let left_out = |outlier: &Outlier| {
            let (file, line) = outlier.place(problem);
            LeftOut { file: file.into(), line, misfit: -outlier.misfit }
        };
        let report = Report {
            version: env!("CARGO_PKG_VERSION"),
            scenario: problem.source.name.clone(),
            fingerprint: format!("{:016x}", problem.fingerprint),
            seed,
            residuals: residuals::of(problem, &trained, seed),
            unknowns: estimates::of(problem, &trained),
            status: trained.verdict.status,
            reason: trained.verdict.reason,
            trouble: trained.verdict.trouble,
            tolerance: problem.training.tolerance,
            adapter: gpu.adapter().name.clone(),
            device: gpu.adapter().clone(),
            refused_kernels: gpu.refusals(),
            network: space.largest(),
            networks: space.patches().len(),
            cells: space.tree.as_ref().map(|tree| tree.cells().len()),
            terms: space.constant_range().start
                - (0..space.patches().len()).map(weights).sum::<usize>(),
            parameters: space.count(),
            loss: assessment.loss,
            estimated_error: assessment.estimate(),
            smearing_error: assessment
                .relative(assessment.blur)
                .filter(|_| !problem.sources.smeared.is_empty()),
            estimated_noise: trained.noise,
            misfit_over_sigma: trained.discrepancy.map(|it| it.ratio),
            outliers: trained.outliers.iter().map(left_out).collect(),
            wavenumber: truth.wavenumber,
            balance: assessment.balance.clone(),
            errors,
            reference_errors,
            skipped_rows: problem.skipped.iter().map(|it| (it.file.clone(), it.count)).collect(),
            stages,
            phases: gpu.phases.all(),
            files: Vec::new(),
            seconds: start.elapsed().as_secs_f64(),
        };
        let model = Model {
            field: trained.fit.field,
            others: Vec::new(),
            unknowns: problem.unknowns.fields.iter().map(|unknown| unknown.name.clone()).collect(),
            domain: problem.domain.clone(),
            regions: problem.outlined_regions(),
        };
        Self {
            report,
            model,
            history,
            samples: tables::samples(problem, &trained.fit.collocation),
            start,
            is_late: trained.is_late,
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
        let pictures = pictures.map(|(problem, gpu)| {
            // A late run may have left work on the device that it would wait behind.
            if !self.is_late {
                self.model.accelerate(gpu, problem.training.algebra, pictures::POINTS);
            }
            let drawn = pictures::of_run(problem, &self.model, &self.history, gpu, self.is_late);
            self.model.field.accelerator = None;
            drawn
        });
        let mut files = pictures.transpose()?.unwrap_or_default();
        files.extend([
            (HISTORY.into(), tables::history(&self.history)),
            (Model::FILE.into(), self.model.to_bytes()?),
        ]);
        files.extend(self.samples.clone().map(|bytes| (SAMPLES.into(), bytes)));
        self.report.files =
            files.iter().map(|file| file.0.clone()).chain([REPORT.into()]).collect();
        self.report.seconds = self.start.elapsed().as_secs_f64();
        Ok(files)
    }
}
