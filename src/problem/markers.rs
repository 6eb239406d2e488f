//! The Lagrangian markers from which the immersed boundary method smears a force on a curve.

use super::curves::{Contour, Curve};
use super::spec::ArcWeights;
use crate::error::Checked;
use crate::site::Site;

#[derive(Clone, Copy)]
pub(super) struct Marker {
    pub site: Site,
    /// The length of the curve that it stands for: its quadrature weight.
    pub length: f64,
}

impl Contour {
    /// The markers as a scenario asks for them. With no `count`, a polyline's own vertices serve,
    /// if they are many or are weighted by chords.
    pub fn markers(
        &self,
        count: Option<usize>,
        default_count: usize,
        weights: Option<ArcWeights>,
    ) -> Checked<Vec<Marker>> {
        let by_chords = weights == Some(ArcWeights::Chord);
        if let (Curve::Polyline(vertices), None) = (&self.curve, count)
            && (by_chords || vertices.len() > default_count / 4)
        {
            let knots = 0..vertices.len() - usize::from(self.closed);
            let marker = |knot| Ok(Marker { site: self.curve.at(knot as f64)?.0, length: 0.0 });
            return Ok(self.weighted_by_chords(&knots.map(marker).collect::<Checked<Vec<_>>>()?));
        }
        let markers = self.even_markers(count.unwrap_or(default_count))?;
        Ok(if by_chords && self.closed { self.weighted_by_chords(&markers) } else { markers })
    }

    /// Markers at equal steps of a curve's parameter, or of a polyline's length.
    pub fn even_markers(&self, count: usize) -> Checked<Vec<Marker>> {
        // A closed curve does not repeat its first marker. An open one has one amid each step.
        let offset = if self.closed { 0.0 } else { 0.5 };
        let shares = (0..count).map(|ix| (ix as f64 + offset) / count as f64);
        let Curve::Polyline(vertices) = &self.curve else {
            let knots = self.curve.knots();
            let range = knots[1] - knots[0];
            let marker = |share: f64| {
                let (site, speed) = self.curve.at(knots[0] + share * range)?;
                Ok(Marker { site, length: speed * range.abs() / count as f64 })
            };
            return shares.map(marker).collect();
        };
        let mut reached = vec![0.0];
        for (ix, edge) in vertices.windows(2).enumerate() {
            reached.push(reached[ix] + edge[0].distance(edge[1]));
        }
        let length = reached[vertices.len() - 1];
        let marker = |share: f64| {
            let ix = reached.partition_point(|&passed| passed <= share * length) - 1;
            let along = (share * length - reached[ix]) / (reached[ix + 1] - reached[ix]);
            Ok(Marker { site: self.curve.at(ix as f64 + along)?.0, length: length / count as f64 })
        };
        shares.map(marker).collect()
    }

    /// The distance from each marker to the next. After the last of an open curve it is 0.
    pub fn chords(&self, markers: &[Marker]) -> Vec<f64> {
        let after_last = if self.closed { markers.first() } else { markers.last() };
        let pairs = markers.iter().zip(markers.iter().skip(1).chain(after_last));
        pairs.map(|(a, b)| a.site.point.distance(b.site.point)).collect()
    }

    /// On a closed curve a marker stands for the chord to the next (Itzá Balam et al., 2021).
    /// On an open one it stands for half of each chord that it ends: the trapezoidal rule.
    fn weighted_by_chords(&self, markers: &[Marker]) -> Vec<Marker> {
        let (chords, count) = (self.chords(markers), markers.len());
        let length = |ix: usize| match self.closed {
            true => chords[ix],
            false => chords[ix].midpoint(chords[(ix + count - 1) % count]),
        };
        (0..count).map(|ix| Marker { length: length(ix), ..markers[ix] }).collect()
    }
}
