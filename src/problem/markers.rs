//! The markers from which a force on a path is smeared.

use super::curves::Path;
use super::syntax::ArcWeights;
use crate::error::Fault;
use crate::geometry::Mark;

#[derive(Clone, Copy)]
pub(super) struct Marker {
    pub mark: Mark,
    /// The length of the path that it stands for.
    pub length: f64,
}

/// Markers at equal steps of a curve's parameter, or of a polyline's length. With no `count`, a
/// polyline's own vertices serve.
pub(super) fn along(
    path: &Path,
    closed: bool,
    count: Option<usize>,
    weights: Option<ArcWeights>,
    usual_count: usize,
) -> Result<Vec<Marker>, Fault> {
    let knots = path.knots();
    // A closed path does not repeat its first marker. An open one has one amid each step.
    let shares = |count: usize| {
        (0..count).map(move |ix| (ix as f64 + if closed { 0.0 } else { 0.5 }) / count as f64)
    };
    let markers: Vec<Marker> = match (path, count) {
        (Path::Vertices(vertices), None)
            if weights == Some(ArcWeights::Chord) || vertices.len() > usual_count / 4 =>
        {
            let count = vertices.len() - usize::from(closed);
            let marks = knots[..count].iter().map(|&knot| Ok(path.at(knot)?.0));
            return Ok(by_chords(&marks.collect::<Result<Vec<_>, Fault>>()?, closed));
        }
        (Path::Vertices(vertices), count) => {
            let (count, mut reached) = (count.unwrap_or(usual_count), vec![0.0]);
            for (ix, edge) in vertices.windows(2).enumerate() {
                reached.push(reached[ix] + edge[0].distance(edge[1]));
            }
            let length = reached[vertices.len() - 1];
            let marker = |share: f64| {
                let ix = reached.partition_point(|&passed| passed <= share * length) - 1;
                let along = (share * length - reached[ix]) / (reached[ix + 1] - reached[ix]);
                Ok(Marker { mark: path.at(ix as f64 + along)?.0, length: length / count as f64 })
            };
            shares(count).map(marker).collect::<Result<_, Fault>>()?
        }
        (_, count) => {
            let (count, range) = (count.unwrap_or(usual_count), knots[1] - knots[0]);
            let marker = |share: f64| {
                let (mark, speed) = path.at(knots[0] + share * range)?;
                Ok(Marker { mark, length: speed * range.abs() / count as f64 })
            };
            shares(count).map(marker).collect::<Result<_, Fault>>()?
        }
    };
    if weights == Some(ArcWeights::Chord) && closed {
        let marks: Vec<Mark> = markers.iter().map(|marker| marker.mark).collect();
        return Ok(by_chords(&marks, closed));
    }
    Ok(markers)
}

/// The longest distance from a marker to the next.
pub(super) fn longest_step(markers: &[Marker], closed: bool) -> f64 {
    let points = || markers.iter().map(|marker| marker.mark.point);
    let next = points().skip(1).chain(points().take(usize::from(closed)));
    points().zip(next).map(|(a, b)| a.distance(b)).fold(0.0, f64::max)
}

/// On a closed path, a marker stands for the chord to the next, as in Itzá Balam et al. (2021).
/// On an open one it stands for half of each chord that it ends.
fn by_chords(marks: &[Mark], closed: bool) -> Vec<Marker> {
    let count = marks.len();
    let chord = |ix: usize| match closed || ix + 1 < count {
        true => marks[ix].point.distance(marks[(ix + 1) % count].point),
        false => 0.0,
    };
    let weight = |ix: usize| {
        if closed { chord(ix) } else { chord(ix).midpoint(chord((ix + count - 1) % count)) }
    };
    (0..count).map(|ix| Marker { mark: marks[ix], length: weight(ix) }).collect()
}
