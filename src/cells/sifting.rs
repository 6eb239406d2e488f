//! Outliers among the data of one cell. Wrong rows drag a fit to themselves and widen its uncertainty,
//! so suspects are tested against a fit without them, as in the concentration steps of least trimmed
//! squares (Rousseeuw and Van Driessen, 2006).

use super::continuation::{Continuation, Trial};
use crate::adapt::{Misfits, Outlier, POLICY};
use crate::collocation::{Collocation, TableRow};
use crate::deadline::unless_overdue;
use crate::error::Result;
use crate::progress::Monitor;
use crate::space::Field;

/// Rows hide others behind them, which a fit without them shows. It is repeated this often at most, while
/// the usual misfit falls and some rows stand out.
const STEPS: usize = 5;
/// A plainer layer serves as well as the best if its usual misfit is within this factor.
const AS_WELL: f64 = 2.0;

pub struct Tried {
    pub trial: Trial,
    pub field: Field,
}

/// What a fit without its suspects shows.
struct Sifted {
    outliers: Vec<Outlier>,
    suspects: usize,
    /// The misfit of most rows.
    usual: f64,
    /// The root mean square of its uncertainty.
    deviation: f64,
}

impl Continuation<'_, '_> {
    /// `lonely` are the suspects that the `best` field passes through.
    pub fn outliers(
        &mut self,
        best: Tried,
        lonely: &[TableRow],
        monitor: &mut Monitor,
    ) -> Result<Vec<Outlier>> {
        let tables = self.setting.collocation.only(|block| !block.origins.is_empty());
        let misfits = Misfits::new(&tables, &best.field, &self.setting.scales);
        let (Some(usual), plain) = (misfits.usual_of_all(), misfits.outliers(&[])) else {
            return Ok(Vec::new());
        };
        let own = misfits.suspects().0;
        // Richer layers may have been chosen only to follow wrong rows. If they follow a near source,
        // the misfit of plain ones fades from row to row, and most suspects are no outliers.
        if let Some((plainest, _)) = self.plainest.take().filter(|it| it.0.trial != best.trial)
            && let Some(sifted) = self.sift(&tables, plainest, &[], monitor)?
            && sifted.usual < AS_WELL * usual
            && 2 * sifted.outliers.len() > sifted.suspects
        {
            return Ok(sifted.outliers);
        }
        let Some(Sifted { mut outliers, deviation, .. }) =
            self.sift(&tables, best, lonely, monitor)?
        else {
            return Ok(plain);
        };
        // A row that the field passes through does harm only if it is off by more than the field is.
        let harm = POLICY.outlying[0] * deviation;
        outliers.retain(|it| own.binary_search(&it.row).is_ok() || it.misfit.abs() > harm);
        Ok(outliers)
    }

    /// `None` if no fit was needed, or none was found.
    fn sift(
        &mut self,
        tables: &Collocation,
        Tried { trial, mut field }: Tried,
        lonely: &[TableRow],
        monitor: &mut Monitor,
    ) -> Result<Option<Sifted>> {
        let misfits = Misfits::new(tables, &field, &self.setting.scales);
        let (mut apart, share) = misfits.suspects();
        if share < 0.5 && lonely.is_empty() && !misfits.has_spikes(&[]) {
            return Ok(None);
        }
        apart.extend(lonely);
        let mut before = misfits.usual_of_all();
        for step in 1.. {
            apart.sort_unstable();
            let all = self.setting.collocation.clone();
            self.setting.set_data(all.without(&apart));
            let solved = unless_overdue(self.solve(trial, &field.solution, monitor));
            self.setting.set_data(all);
            let Some(solved) = solved?.flatten() else { break };
            field = solved.field(self.setting);
            let misfits = Misfits::new(tables, &field, &self.setting.scales);
            let suspects = misfits.suspects().0;
            let usual = misfits.usual_of_all();
            let is_slow = usual.zip(before).is_none_or(|(now, then)| now > POLICY.slow_gain * then);
            let is_settled = suspects.iter().all(|it| apart.binary_search(it).is_ok());
            if step == STEPS || is_slow || is_settled || !misfits.has_spikes(&apart) {
                return Ok(usual.map(|usual| Sifted {
                    outliers: misfits.outliers(&apart),
                    suspects: suspects.len(),
                    usual,
                    deviation: solved.step.surprise.excess
                        * self.assessor.deviation(&field, 0).unwrap_or(0.0),
                }));
            }
            (apart, before) = (suspects, usual);
        }
        Ok(None)
    }
}
