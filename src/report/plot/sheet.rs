//! What surrounds a map: axes, a title, a colour bar and a legend.

use glam::DVec2;
use plotters::style::text_anchor::HPos;

use super::axis::{self, Tick};
use super::canvas::{Canvas, INK, LINE, Panel, Side, text_width, ticks_width};
use super::colours::Colours;
use super::legend::{Key, Legend};
use crate::error::Result;

const BAR_WIDTH: u32 = 32;
const LEAST_BAR_HEIGHT: u32 = 360;

pub(super) struct Sheet<'a> {
    pub title: String,
    /// Across, then up: each axis's name, its range, and its pixels.
    pub axes: [(&'a str, [f64; 2], u32); 2],
    pub colours: Option<Colours>,
    pub keys: Vec<Key>,
}

impl Sheet<'_> {
    /// Lays out a picture, lets `paint` fill its panel, and draws all else around that.
    pub fn draw(self, paint: impl FnOnce(&mut Canvas, Panel)) -> Canvas {
        let [(x_name, x_range, width), (y_name, [low, high], height)] = self.axes;
        let most_y_ticks = (height as usize / 110).max(2.min(height as usize / 40));
        let (x_ticks, y_ticks) = (x_ticks(x_range, width), axis::linear(low, high, most_y_ticks));
        let (bar_ticks, bar_height) =
            (self.colours.map_or(Vec::new(), Colours::ticks), height.max(LEAST_BAR_HEIGHT));
        let title_width = text_width(&self.title);
        let left = (ticks_width(&y_ticks) + LINE + 10)
            .max((title_width / 2 + 10).saturating_sub(width / 2));
        let top = 7 * LINE / 4;
        let panel = Panel { left, top: top + (bar_height - height) / 2, width, height };
        let bar = Panel { left: left + width + LINE, top, width: BAR_WIDTH, height: bar_height };
        let whole = 20
            + (bar.left + BAR_WIDTH + ticks_width(&bar_ticks))
                .max(left + (width + title_width) / 2);
        let (legend, legend_top) =
            (Legend::new(self.keys, whole - left), top + bar_height + 5 * LINE / 2);

        let mut canvas = Canvas::new(whole, legend_top + legend.height());
        paint(&mut canvas, panel);
        legend.draw(&mut canvas, DVec2::new(left.into(), legend_top.into()));
        canvas.axes(panel, (x_name, &x_ticks), (y_name, &y_ticks));
        canvas.text(
            &self.title,
            panel.at(0.5, 1.0) - DVec2::Y * f64::from(LINE),
            HPos::Center,
            INK,
        );
        if let Some(colours) = self.colours {
            canvas.fill(bar, |_, row| {
                Some(colours.along(1.0 - (f64::from(row) + 0.5) / f64::from(bar_height)))
            });
            canvas.frame(bar);
            canvas.ticks(bar, Side::Right, &bar_ticks);
        }
        canvas
    }
}

/// As many as have room for their labels.
fn x_ticks([low, high]: [f64; 2], pixels: u32) -> Vec<Tick> {
    let fits = |ticks: &Vec<Tick>| {
        (ticks_width(ticks) + 10) * (ticks.len() as u32).saturating_sub(1) <= pixels * 4 / 5
    };
    (1..=7).rev().map(|most| axis::linear(low, high, most)).find(fits).unwrap_or_default()
}

/// The pictures in a row, as one PNG.
pub fn side_by_side(pictures: impl IntoIterator<Item = Canvas>) -> Result<Vec<u8>> {
    pictures.into_iter().reduce(Canvas::beside).expect("there is a picture").png()
}
