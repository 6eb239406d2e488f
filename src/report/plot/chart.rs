//! Curves over two axes, a colour for each.

use glam::DVec2;

use super::canvas::{Pen, side_by_side};
use super::figure::{Figure, Key, Scale};
use super::ticks::{self, Tick};
use crate::error::Result;

const GRID_LINE: Pen = Pen { width: 1.5, colour: [225; 3] };
const MOST_IN_LEGEND: usize = 12;
/// A curve of at most this many points shows each of them.
const MOST_DOTS: usize = 32;

pub struct Axis {
    pub name: String,
    pub logarithmic: bool,
    /// If it is not empty, the values 0, 1, ... stand for these.
    pub labels: Vec<String>,
}

/// A point that an axis cannot show breaks the curve.
pub struct Series {
    pub name: String,
    pub points: Vec<DVec2>,
}

pub struct Chart {
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
}

impl Axis {
    pub fn linear(name: &str) -> Self {
        Self { name: name.into(), logarithmic: false, labels: Vec::new() }
    }

    pub fn logarithmic(name: &str) -> Self {
        Self { logarithmic: true, ..Self::linear(name) }
    }

    fn scaled(&self, value: f64) -> f64 {
        if self.logarithmic { value.log10() } else { value }
    }

    /// A range that holds these scaled values.
    fn range(&self, values: impl Iterator<Item = f64>) -> [f64; 2] {
        let [low, high] = ticks::ends(values).unwrap_or([0.0, 1.0]);
        if self.logarithmic {
            return [low.floor(), high.ceil().max(low.floor() + 1.0)];
        }
        let margin = if high > low { 0.03 * (high - low) } else { 0.5 * low.abs().max(1.0) };
        [low - margin, high + margin]
    }

    fn scale(&self, range: [f64; 2], pixels: u32) -> Scale<'_> {
        let named = |(label, ix): (&String, u32)| {
            Tick::new(ix.into(), range, label.chars().take(12).collect())
        };
        let ticks = match self.labels[..] {
            _ if self.logarithmic => ticks::logarithmic(range[0] as i32, range[1] as i32),
            [] => ticks::linear(range, 6),
            _ => self.labels.iter().zip(0..).map(named).collect(),
        };
        Scale { name: &self.name, pixels, ticks }
    }
}

impl Chart {
    pub fn png(&self) -> Result<Vec<u8>> {
        let scaled = |point: &DVec2| DVec2::new(self.x.scaled(point.x), self.y.scaled(point.y));
        let curves: Vec<Vec<DVec2>> =
            self.series.iter().map(|series| series.points.iter().map(scaled).collect()).collect();
        let shown = || curves.iter().flatten().filter(|point| point.is_finite());
        let across = self.x.range(shown().map(|point| point.x));
        let up = self.y.range(shown().map(|point| point.y));
        let [low, high] = [0, 1].map(|end| DVec2::new(across[end], up[end]));

        let pen =
            |ix: usize, width| Pen { width, colour: colorous::CATEGORY10[ix % 10].into_array() };
        let key = |(series, ix): (&Series, usize)| Key::Line(series.name.clone(), pen(ix, 4.0));
        let keys = self.series.iter().zip(0..MOST_IN_LEGEND).map(key).collect();
        let (x, y) = (self.x.scale(across, 900), self.y.scale(up, 600));
        let figure = Figure { title: String::new(), x, y, bar: None, keys };
        side_by_side([figure.draw(|canvas, panel| {
            for tick in &figure.y.ticks {
                canvas.path(
                    [0.0, 1.0].map(|x| panel.at(DVec2::new(x, tick.share)).round()),
                    GRID_LINE,
                );
            }
            let place = |point: &DVec2| panel.at((point - low) / (high - low));
            for (ix, curve) in curves.iter().enumerate() {
                for run in curve.split(|point| !point.is_finite()) {
                    canvas.path(run.iter().map(place), pen(ix, 3.0));
                    let dots = run.iter().filter(|_| curve.len() <= MOST_DOTS).map(place);
                    dots.for_each(|at| canvas.line(at, at, pen(ix, 12.0)));
                }
            }
        })])
    }
}
