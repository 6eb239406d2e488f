//! A legend whose entries flow over as many lines as they need.

use glam::DVec2;
use plotters::style::text_anchor::HPos;

use super::canvas::{Canvas, Colour, INK, LINE, text_width};

/// A stroke, or with no length a dot, and what it stands for.
#[derive(Clone)]
pub struct Key {
    pub name: String,
    pub length: f64,
    pub width: f64,
    pub colour: Colour,
}

/// The keys, each with its place: pixels from the left, and the number of its line.
pub struct Legend(Vec<(Key, u32, u32)>);

impl Legend {
    pub fn new(keys: Vec<Key>, width: u32) -> Self {
        let (mut left, mut line) = (0, 0);
        let place = |key: Key| {
            let needed = key.length as u32 + text_width(&key.name) + 50;
            if left > 0 && left + needed > width {
                (left, line) = (0, line + 1);
            }
            left += needed;
            (key, left - needed, line)
        };
        Self(keys.into_iter().map(place).collect())
    }

    pub fn height(&self) -> u32 {
        self.0.last().map_or(0, |&(.., line)| (line + 1) * LINE)
    }

    pub fn draw(&self, canvas: &mut Canvas, corner: DVec2) {
        for (key, left, line) in &self.0 {
            let start = corner + DVec2::new((*left).into(), (line * LINE + 8).into());
            let end = start + DVec2::X * key.length;
            canvas.line(start, end, key.width, key.colour);
            canvas.text(&key.name, end + DVec2::X * 14.0, HPos::Left, INK);
        }
    }
}
