//! Curves over two axes, a colour for each.

use glam::DVec2;

use super::axis::{self, Tick};
use super::canvas::{Canvas, LINE, Panel, ticks_width};
use super::legend::{Key, Legend};
use crate::error::Result;

const GRID_LINE: [u8; 3] = [225; 3];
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

    /// A range that holds these scaled values, and its ticks.
    fn fit(&self, values: impl Iterator<Item = f64>) -> ([f64; 2], Vec<Tick>) {
        let ends = values.map(|value| [value; 2]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        let [low, high] = ends.unwrap_or([0.0, 1.0]);
        if self.logarithmic {
            let (low, high) = (low.floor(), high.ceil().max(low.floor() + 1.0));
            return ([low, high], axis::logarithmic(low as i32, high as i32));
        }
        let margin = if high > low { 0.03 * (high - low) } else { 0.5 * low.abs().max(1.0) };
        let (low, high) = (low - margin, high + margin);
        let label = |(ix, label): (usize, &String)| {
            ((ix as f64 - low) / (high - low), label.chars().take(12).collect())
        };
        let ticks = if self.labels.is_empty() {
            axis::linear(low, high, 6)
        } else {
            self.labels.iter().enumerate().map(label).collect()
        };
        ([low, high], ticks)
    }
}

impl Chart {
    pub fn png(&self) -> Result<Vec<u8>> {
        let scaled = |point: &DVec2| DVec2::new(self.x.scaled(point.x), self.y.scaled(point.y));
        let curves: Vec<Vec<DVec2>> =
            self.series.iter().map(|series| series.points.iter().map(scaled).collect()).collect();
        let shown = || curves.iter().flatten().filter(|point| point.is_finite());
        let (across, x_ticks) = self.x.fit(shown().map(|point| point.x));
        let (up, y_ticks) = self.y.fit(shown().map(|point| point.y));

        let panel =
            Panel { left: ticks_width(&y_ticks) + LINE + 10, top: LINE, width: 900, height: 600 };
        let colour = |ix: usize| colorous::CATEGORY10[ix % 10].into_array();
        let key = |(ix, series): (usize, &Series)| Key {
            name: series.name.clone(),
            length: 36.0,
            width: 4.0,
            colour: colour(ix),
        };
        let legend = Legend::new(
            self.series.iter().enumerate().take(MOST_IN_LEGEND).map(key).collect(),
            panel.width,
        );
        let legend_top = panel.top + panel.height + 5 * LINE / 2;
        let mut canvas =
            Canvas::new(panel.left + panel.width + 2 * LINE, legend_top + legend.height());
        for &(share, _) in &y_ticks {
            canvas.line(panel.at(0.0, share).round(), panel.at(1.0, share).round(), 1.5, GRID_LINE);
        }
        let place = |point: &DVec2| {
            panel.at(
                (point.x - across[0]) / (across[1] - across[0]),
                (point.y - up[0]) / (up[1] - up[0]),
            )
        };
        for (ix, curve) in curves.iter().enumerate() {
            for run in curve.split(|point| !point.is_finite()) {
                canvas.path(run.iter().map(place), 3.0, colour(ix));
                let dots = run.iter().filter(|_| curve.len() <= MOST_DOTS).map(place);
                dots.for_each(|at| canvas.line(at, at, 12.0, colour(ix)));
            }
        }
        legend.draw(&mut canvas, DVec2::new(panel.left.into(), legend_top.into()));
        canvas.axes(panel, (&self.x.name, &x_ticks), (&self.y.name, &y_ticks));
        canvas.png()
    }
}
