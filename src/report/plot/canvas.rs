//! A picture under construction: pixels, lines, text in a bundled font, and framed axes.

use std::sync::Once;

use glam::DVec2;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{Rgb, RgbImage};
use plotters::prelude::{BitMapBackend, Color, DrawingBackend, FontStyle, IntoFont, RGBColor};
use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters::style::{BLACK, FontTransform, TextStyle};
use rayon::prelude::*;

use super::axis::Tick;
use crate::error::{Error, Result};

pub type Colour = [u8; 3];
pub const INK: Colour = [0; 3];

const FONT: &str = "DejaVu Sans";
const FONT_SIZE: f64 = 28.0;
const TICK: f64 = 9.0;
/// The height of a line of text, with its space.
pub const LINE: u32 = 40;

/// A rectangle of pixels.
#[derive(Clone, Copy, Debug)]
pub struct Panel {
    pub left: u32,
    pub top: u32,
    pub width: u32,
    pub height: u32,
}

impl Panel {
    /// The place at these shares of the sides, counted from the bottom left.
    pub fn at(&self, x: f64, y: f64) -> DVec2 {
        DVec2::new(
            f64::from(self.left) + x * f64::from(self.width),
            f64::from(self.top) + (1.0 - y) * f64::from(self.height),
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Bottom,
    Left,
    Right,
}

pub struct Canvas {
    image: RgbImage,
    /// The first failure to draw text.
    failure: Option<String>,
}

fn style() -> TextStyle<'static> {
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| {
        let registered =
            plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular());
        assert!(registered.is_ok(), "the bundled font is valid");
    });
    (FONT, FONT_SIZE).into_font().color(&BLACK)
}

pub fn text_width(text: &str) -> u32 {
    style().font.box_size(text).map_or(0, |size| size.0)
}

/// The room that ticks and their labels take beside a panel.
pub fn ticks_width(ticks: &[Tick]) -> u32 {
    2 * TICK as u32 + ticks.iter().map(|tick| text_width(&tick.1)).max().unwrap_or(0)
}

impl Canvas {
    pub fn new(width: u32, height: u32) -> Self {
        Self { image: RgbImage::from_pixel(width, height, Rgb([255; 3])), failure: None }
    }

    /// Both pictures, this one on the left.
    pub fn beside(self, right: Canvas) -> Canvas {
        let (left_width, height) =
            (self.image.width(), self.image.height().max(right.image.height()));
        let mut both = Self::new(left_width + right.image.width(), height);
        image::imageops::replace(&mut both.image, &self.image, 0, 0);
        image::imageops::replace(&mut both.image, &right.image, left_width.into(), 0);
        Self { failure: self.failure.or(right.failure), ..both }
    }

    /// Colours the panel's pixels, by column and by row from the top. `None` leaves one white.
    pub fn fill(&mut self, panel: Panel, colour: impl Fn(u32, u32) -> Option<Colour> + Sync) {
        let length = 3 * self.image.width() as usize;
        let lines = self.image.par_chunks_mut(length).skip(panel.top as usize);
        lines.zip(0..panel.height).for_each(|(line, row)| {
            let pixels = &mut line.as_chunks_mut().0[panel.left as usize..];
            for (pixel, column) in pixels.iter_mut().zip(0..panel.width) {
                *pixel = colour(column, row).unwrap_or(*pixel);
            }
        });
    }

    /// A smooth line with round ends; between equal points, a dot.
    pub fn line(&mut self, from: DVec2, to: DVec2, width: f64, colour: Colour) {
        // Short pieces keep the boxes of pixels to visit small.
        if from.distance(to) > 16.0 {
            self.line(from, from.midpoint(to), width, colour);
            return self.line(from.midpoint(to), to, width, colour);
        }
        let (low, high) = ((from.min(to) - width).as_uvec2(), (from.max(to) + width).as_uvec2());
        for (x, y) in (low.x..=high.x).flat_map(|x| (low.y..=high.y).map(move |y| (x, y))) {
            let Some(pixel) = self.image.get_pixel_mut_checked(x, y) else { continue };
            let center = DVec2::new(x.into(), y.into()) + 0.5;
            let cover = (width / 2.0 + 0.5 - crate::geometry::distance_to_edge(center, (from, to)))
                .clamp(0.0, 1.0);
            pixel.0 = std::array::from_fn(|ix| {
                (f64::from(pixel[ix]) * (1.0 - cover) + f64::from(colour[ix]) * cover).round() as u8
            });
        }
    }

    /// Joins the points, skipping those within a few pixels of the last.
    pub fn path(&mut self, points: impl IntoIterator<Item = DVec2>, width: f64, colour: Colour) {
        let mut points = points.into_iter().peekable();
        let Some(mut last) = points.peek().copied() else { return };
        while let Some(point) = points.next() {
            if point.distance(last) >= 3.0 || points.peek().is_none() {
                self.line(std::mem::replace(&mut last, point), point, width, colour);
            }
        }
    }

    pub fn text(&mut self, text: &str, at: DVec2, anchor: HPos, colour: Colour) {
        let [red, green, blue] = colour;
        let colour = RGBColor(red, green, blue).to_backend_color();
        self.draw_text(
            text,
            at,
            TextStyle { color: colour, ..style().pos(Pos::new(anchor, VPos::Center)) },
        );
    }

    /// Text that runs upwards, centred on `at`.
    pub fn upright_text(&mut self, text: &str, at: DVec2) {
        self.draw_text(
            text,
            at,
            style().transform(FontTransform::Rotate270).pos(Pos::new(HPos::Center, VPos::Center)),
        );
    }

    fn draw_text(&mut self, text: &str, at: DVec2, style: TextStyle) {
        let size = self.image.dimensions();
        let drawn = BitMapBackend::with_buffer(&mut self.image, size).draw_text(
            text,
            &style,
            (at.x as i32, at.y as i32),
        );
        self.failure = self.failure.take().or(drawn.err().map(|error| error.to_string()));
    }

    pub fn frame(&mut self, panel: Panel) {
        self.path(
            [(0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0), (0.0, 0.0)]
                .map(|(x, y)| panel.at(x, y)),
            2.0,
            INK,
        );
    }

    pub fn ticks(&mut self, panel: Panel, side: Side, ticks: &[Tick]) {
        for (share, label) in ticks {
            let (foot, outward, anchor, gap) = match side {
                Side::Bottom => (panel.at(*share, 0.0), DVec2::Y, HPos::Center, 3.0),
                Side::Left => (panel.at(0.0, *share), DVec2::NEG_X, HPos::Right, 1.7),
                Side::Right => (panel.at(1.0, *share), DVec2::X, HPos::Left, 1.7),
            };
            self.line(foot.round(), (foot + TICK * outward).round(), 2.0, INK);
            self.text(label, foot + gap * TICK * outward, anchor, INK);
        }
    }

    /// A frame with ticks and a name for each axis. It takes [`ticks_width`] and a line to the
    /// left, and two lines below.
    pub fn axes(
        &mut self,
        panel: Panel,
        (x_name, x_ticks): (&str, &[Tick]),
        (y_name, y_ticks): (&str, &[Tick]),
    ) {
        self.frame(panel);
        self.ticks(panel, Side::Bottom, x_ticks);
        self.ticks(panel, Side::Left, y_ticks);
        self.text(x_name, panel.at(0.5, 0.0) + DVec2::Y * 1.6 * f64::from(LINE), HPos::Center, INK);
        self.upright_text(
            y_name,
            panel.at(0.0, 0.5) - DVec2::X * f64::from(ticks_width(y_ticks) + LINE / 2),
        );
    }

    pub fn png(self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let encoded = self.image.write_with_encoder(PngEncoder::new_with_quality(
            &mut bytes,
            CompressionType::Fast,
            FilterType::Adaptive,
        ));
        match self.failure.or(encoded.err().map(|error| error.to_string())) {
            Some(cause) => Err(Error::Run(format!("cannot draw a picture: {cause}"))),
            None => Ok(bytes),
        }
    }
}
