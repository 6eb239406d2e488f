//! The pixels of a picture, and smooth lines on them.
//!
//! plotters' own wide lines are not smoothed, and at a sharp turn their mitres shoot out: a loss
//! that jumped up by two decades for one step was drawn with a spike four decades down.

use glam::{DVec2, UVec2};
use image::RgbImage;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::geometry::distance_to_edge;

pub type Colour = [u8; 3];

#[derive(Clone, Copy)]
pub struct Pen {
    pub width: f64,
    pub colour: Colour,
}

/// For frames, and for the outline of the domain.
pub const INK: Pen = Pen { width: 2.0, colour: [0; 3] };

/// A rectangle of pixels.
#[derive(Clone, Copy)]
pub struct Panel {
    pub top_left: UVec2,
    pub size: UVec2,
}

impl Panel {
    /// The place at these shares of the sides, counted from the bottom left.
    pub fn at(&self, shares: DVec2) -> DVec2 {
        self.top_left.as_dvec2() + DVec2::new(shares.x, 1.0 - shares.y) * self.size.as_dvec2()
    }
}

pub struct Canvas(pub(super) RgbImage);

impl Canvas {
    pub fn white(width: u32, height: u32) -> Self {
        let bytes = vec![255; 3 * width as usize * height as usize];
        Self(RgbImage::from_raw(width, height, bytes).expect("a pixel has three bytes"))
    }

    /// Colours the panel's pixels, which are numbered row by row from the top. `None` skips one.
    pub fn fill(&mut self, panel: Panel, colour: impl Fn(usize) -> Option<Colour> + Sync) {
        let (top_left, size) = (panel.top_left.as_usizevec2(), panel.size.as_usizevec2());
        let length = 3 * self.0.width() as usize;
        self.0.par_chunks_mut(length).skip(top_left.y).zip(0..size.y).for_each(|(line, row)| {
            let pixels = &mut line.as_chunks_mut().0[top_left.x..][..size.x];
            for (pixel, ix) in pixels.iter_mut().zip(row * size.x..) {
                *pixel = colour(ix).unwrap_or(*pixel);
            }
        });
    }

    /// A line with round ends; between equal points, a dot.
    pub fn line(&mut self, from: DVec2, to: DVec2, pen: Pen) {
        // Short pieces keep the boxes of pixels to visit small.
        if from.distance(to) > 16.0 {
            self.line(from, from.midpoint(to), pen);
            return self.line(from.midpoint(to), to, pen);
        }
        let reach = pen.width / 2.0 + 0.5;
        let (low, high) = ((from.min(to) - reach).as_uvec2(), (from.max(to) + reach).as_uvec2());
        for (x, y) in (low.x..=high.x).flat_map(|x| (low.y..=high.y).map(move |y| (x, y))) {
            let Some(pixel) = self.0.get_pixel_mut_checked(x, y) else { continue };
            let center = DVec2::new(x.into(), y.into()) + 0.5;
            let cover = (reach - distance_to_edge(center, (from, to))).clamp(0.0, 1.0);
            for (old, new) in pixel.0.iter_mut().zip(pen.colour) {
                *old = (f64::from(*old) * (1.0 - cover) + f64::from(new) * cover + 0.5) as u8;
            }
        }
    }

    /// Joins the points, skipping those within a few pixels of the last.
    pub fn path(&mut self, points: impl IntoIterator<Item = DVec2>, pen: Pen) {
        let mut points = points.into_iter().peekable();
        let Some(mut last) = points.peek().copied() else { return };
        while let Some(point) = points.next() {
            if point.distance(last) >= 3.0 || points.peek().is_none() {
                self.line(std::mem::replace(&mut last, point), point, pen);
            }
        }
    }

    pub fn frame(&mut self, panel: Panel) {
        let corners = [DVec2::ZERO, DVec2::X, DVec2::ONE, DVec2::Y, DVec2::ZERO];
        self.path(corners.map(|corner| panel.at(corner)), INK);
    }

    /// Both pictures, this one on the left.
    fn beside(self, Canvas(right): Canvas) -> Canvas {
        let Canvas(left) = self;
        let mut both = Self::white(left.width() + right.width(), left.height().max(right.height()));
        image::imageops::replace(&mut both.0, &left, 0, 0);
        image::imageops::replace(&mut both.0, &right, left.width().into(), 0);
        both
    }
}

/// The pictures in a row, as one PNG.
pub fn side_by_side(pictures: impl IntoIterator<Item = Result<Canvas>>) -> Result<Vec<u8>> {
    let all = pictures.into_iter().reduce(|left, right| Ok(left?.beside(right?)));
    let mut bytes = Vec::new();
    let png = PngEncoder::new_with_quality(&mut bytes, CompressionType::Fast, FilterType::Adaptive);
    all.expect("there is a picture")?.0.write_with_encoder(png).map_err(cannot_draw)?;
    Ok(bytes)
}

pub fn cannot_draw(cause: impl std::fmt::Display) -> Error {
    Error::Run(format!("cannot draw a picture: {cause}"))
}
