//! The error that smearing a force adds, however well the smeared problem is solved.

use std::f64::consts::{FRAC_PI_2, PI};

use glam::DVec3;
use serde::{Deserialize, Serialize};

/// The error round a smeared curve or point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blur {
    pub h: f64,
    /// The markers, each with the size of the kink that the true field has there.
    pub kinks: Vec<(DVec3, f64)>,
}

impl Blur {
    /// The integral of the square of [`Blur::at`].
    pub fn squared_norm(&self, dims: usize) -> f64 {
        // The integrals of e(s)^2 over a line, a plane and space.
        const INTEGRALS: [f64; 3] = [0.0444, 0.0305, 0.0237];
        let volume = |ix: usize| match self.kinks.len() {
            1 => INTEGRALS[dims - 1] * self.h.powi(dims as i32),
            _ => INTEGRALS[0] * self.h * self.spacing(ix).min(2.0 * self.h),
        };
        let kinks = self.kinks.iter().enumerate();
        kinks.map(|(ix, (_, kink))| (kink * self.h).powi(2) * volume(ix)).sum()
    }

    /// The distance from a marker of a curve to the next one, or from the last to the one before.
    fn spacing(&self, ix: usize) -> f64 {
        let neighbour = if ix + 1 < self.kinks.len() { ix + 1 } else { ix - 1 };
        self.kinks[ix].0.distance(self.kinks[neighbour].0)
    }

    /// Across a straight kink of 1, the cosine delta leaves h e(distance / h), where
    /// e(s) = (2 - s)^2 / 8 - (1 + cos(pi s / 2)) / pi^2 up to s = 2.
    pub fn at(&self, point: DVec3) -> f64 {
        let distance = |ix: usize| self.kinks[ix].0.distance_squared(point);
        let Some(nearest) =
            (0..self.kinks.len()).min_by(|&a, &b| distance(a).total_cmp(&distance(b)))
        else {
            return 0.0;
        };
        // The curve runs between the markers.
        let (marker, kink) = self.kinks[nearest];
        let neighbours = [nearest.saturating_sub(1), (nearest + 1).min(self.kinks.len() - 1)];
        let [before, after] = neighbours.map(|ix| self.kinks[ix].0);
        let (tangent, offset) = ((after - before).normalize_or_zero(), point - marker);
        let slack = marker.distance(before).max(marker.distance(after)) / 2.0;
        let s = (offset - offset.dot(tangent).clamp(-slack, slack) * tangent).length() / self.h;
        if s >= 2.0 {
            return 0.0;
        }
        kink * self.h * ((2.0 - s).powi(2) / 8.0 - (1.0 + (FRAC_PI_2 * s).cos()) / (PI * PI))
    }
}
