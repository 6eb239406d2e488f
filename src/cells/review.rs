//! What a round has achieved, as the policy sees it, and the uncertainty that it ends with.

use super::assess::Solved;
use super::check::Checked;
use super::marking;
use super::setting::Setting;
use crate::adapt::{Assessment, Assessor, CellRound, Move, POLICY, Stop};
use crate::backend::host::column;
use crate::space::Field;

/// A round that was finished.
pub struct Reached {
    pub solved: Solved,
    pub assessment: Assessment,
    /// For each patch: its indicator, and its error if it has been checked.
    pub indicators: Vec<f64>,
    errors: Option<Vec<f64>>,
}

/// What a round is judged beside.
pub struct Review<'a> {
    pub setting: &'a Setting<'a>,
    pub assessor: &'a Assessor<'a>,
    pub rival: Option<&'a Field>,
    pub last: Option<(&'a Reached, &'a CellRound)>,
}

impl Review<'_> {
    pub fn of(&self, solved: Solved, made_by: Option<Move>, level: usize) -> (Reached, CellRound) {
        let (setting, field) = (self.setting, solved.field(self.setting));
        let mut assessment = solved.assessment(setting, self.assessor);
        assessment.deviation = self.assessor.deviation(&field, 0);
        let indicators = solved.indicators(setting, &solved.residuals(setting));
        let splits =
            POLICY.cells.splits(&marking::by_cell(&solved, &indicators), 0.0, setting.problem.dims);
        let marked = (0..splits.len()).filter(|&cell| splits[cell]);
        let marked = marked.flat_map(|cell| solved.discretisation.patches_of(cell));
        let (shares, indicator) = (solved.discretisation.shares(), column(&indicators).norm_l2());
        let is_singular = assessment.solvability.is_singular(POLICY.singular[1]);
        let round = CellRound {
            made_by,
            level,
            cells: splits.len(),
            indicator,
            checked: None,
            instability: self.damping(&assessment).hypot(self.drift(
                &field,
                &assessment,
                indicator,
            )),
            is_singular,
            blur: assessment.blur,
            has_failed: (solved.step.has_failed && assessment.relative_score() > POLICY.accepted)
                || is_singular
                || solved.discretisation.partition.cells().iter().any(|cell| cell.is_blind()),
            bend: (!setting.data.is_empty()).then_some(assessment.equation.mean),
            yardstick: assessment.yardstick(),
            floor: self.floor(&field, &assessment),
            marked: marked.map(|patch| shares[patch]).sum(),
            operations: solved.step.operations,
        };
        (Reached { solved, assessment, indicators, errors: None }, round)
    }

    /// See [`CellRound::floor`].
    fn floor(&self, field: &Field, assessment: &Assessment) -> Option<(f64, Stop)> {
        let noise = assessment.deviation.filter(|_| assessment.is_noisy());
        let rival = self.rival.map(|rival| self.assessor.distance(rival, field));
        let floors = [
            noise.map(|deviation| (0.3 * deviation, Stop::Noise)),
            Some((POLICY.negligible * assessment.blur, Stop::Smearing)),
            rival.map(|distance| (POLICY.reference_error[0] * distance, Stop::Enough)),
        ];
        floors.into_iter().flatten().filter(|it| it.0 > 0.0).max_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// What least squares takes off a mode. Only near a resonance is most of the residual that mode's.
    fn damping(&self, assessment: &Assessment) -> f64 {
        let is_near = self.setting.scales.wavenumber() > 0.0
            && assessment.solvability.amplification > POLICY.singular[0];
        f64::from(is_near) * assessment.solvability.leeway.powi(2) * assessment.yardstick()
    }

    /// The error that is left, if the change since the last round went with the fall of the indicator.
    /// A check may miss what an unstable problem amplifies.
    fn drift(&self, field: &Field, assessment: &Assessment, indicator: f64) -> f64 {
        let amplification = assessment.solvability.amplification;
        let is_unstable =
            amplification > POLICY.cells.stable || self.setting.problem.is_continuation();
        // If the problem may be singular, the whole first field may be amplified residuals.
        let first = f64::from(amplification > POLICY.singular[0]) * assessment.yardstick();
        self.last.filter(|_| is_unstable).map_or(first, |(reached, round)| {
            let removed = (round.indicator - indicator).max(indicator).max(f64::MIN_POSITIVE);
            self.assessor.distance(&reached.solved.field(self.setting), field) * indicator / removed
        })
    }
}

impl Reached {
    /// Takes in what a check has found. Without one, the residuals must do.
    pub fn take_check(&mut self, setting: &Setting, found: Option<Checked>, round: &mut CellRound) {
        let effectivity = POLICY.cells.unchecked_effectivity;
        let Some(Checked { errors, local }) = found else {
            round.checked = Some(effectivity * round.indicator);
            return;
        };
        // A residual that the round's own nodes missed marks its cell from now on.
        let each = self.solved.indicators(setting, &local).into_iter().zip(&mut self.indicators);
        each.for_each(|(local, it)| *it = it.max(local / effectivity));
        round.indicator = column(&self.indicators).norm_l2();
        round.checked = Some(self.solved.discretisation.root_mean_square(&errors));
        self.errors = Some(errors);
    }

    /// The uncertainty of each piece, if it is the last of these `rounds`. What an instability or a
    /// failure adds to the check may lie anywhere.
    pub fn deviations(&self, setting: &Setting, rounds: &[CellRound]) -> Vec<f64> {
        let shape = self.errors.clone().unwrap_or_else(|| self.solved.residuals(setting));
        let whole = self.solved.discretisation.root_mean_square(&shape);
        let own = POLICY.cells.effectivity(rounds) * rounds[rounds.len() - 1].indicator;
        let estimate = POLICY.cells.estimate(rounds);
        let rest = (estimate - own).max(0.0).sqrt() * (estimate + own).sqrt();
        let deviation = |size: &f64| rest.hypot(if whole > 0.0 { own * size / whole } else { own });
        shape.iter().map(deviation).collect()
    }
}
