//! What surrounds a map or a chart: axes, a title, a colour bar and a legend. plotters draws them,
//! but cannot tell how much room labels need, so the layout is ours.

use std::sync::Once;

use glam::UVec2;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::canvas::{Canvas, Panel, Pen, cannot_draw};
use super::colours::Colours;
use super::ticks::Tick;
use crate::error::Result;

const FONT: &str = "DejaVu Sans";
/// The height of a line of text with its space, on its own and in a legend.
const LINE: u32 = 40;
const LEGEND_LINE: u32 = 35;
const TICK: u32 = 8;
const BAR_WIDTH: u32 = 32;
const LEAST_BAR_HEIGHT: u32 = 360;

type Area<'a> = DrawingArea<BitMapBackend<'a>, Shift>;
type Drawn = std::result::Result<(), Box<dyn std::error::Error>>;

#[derive(Default)]
pub struct Scale<'a> {
    pub name: &'a str,
    pub pixels: u32,
    pub ticks: Vec<Tick>,
}

/// An entry of a legend.
#[derive(Clone)]
pub enum Key {
    Line(String, Pen),
    Dot(String, Pen),
}

pub struct Figure<'a> {
    pub title: String,
    pub x: Scale<'a>,
    pub y: Scale<'a>,
    pub bar: Option<Colours>,
    pub keys: Vec<Key>,
}

fn font() -> TextStyle<'static> {
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| {
        let done = plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular());
        assert!(done.is_ok(), "the bundled font is valid");
    });
    (FONT, 28).into()
}

fn text_width(text: &str) -> u32 {
    font().font.box_size(text).map_or(0, |size| size.0)
}

/// The room that ticks and their labels take beside a panel.
pub fn ticks_width(ticks: &[Tick]) -> u32 {
    2 * TICK + ticks.iter().map(|tick| text_width(&tick.label)).max().unwrap_or(0)
}

impl Figure<'_> {
    /// Lays out a picture, draws what surrounds its panel, and lets `paint` fill that.
    pub fn draw(&self, paint: impl FnOnce(&mut Canvas, Panel)) -> Result<Canvas> {
        let (size, title) = (UVec2::new(self.x.pixels, self.y.pixels), text_width(&self.title));
        let left = self.y.room().max((title / 2 + 10).saturating_sub(size.x / 2));
        let (top, height) = (7 * LINE / 4, size.y.max(LEAST_BAR_HEIGHT));
        let panel = Panel { top_left: UVec2::new(left, top + (height - size.y) / 2), size };
        let bar_left = left + size.x + LINE;
        let bar =
            Panel { top_left: UVec2::new(bar_left, top), size: UVec2::new(BAR_WIDTH, height) };
        let ticks = self.bar.map_or(Vec::new(), Colours::ticks);
        let width =
            20 + (bar_left + BAR_WIDTH + ticks_width(&ticks)).max(left + (size.x + title) / 2);
        let legend_top = top + height + 9 * LINE / 4;
        let whole = (width, legend_top + 10 + LEGEND_LINE * self.keys.len() as u32);

        let mut canvas = Canvas::white(whole.0, whole.1);
        let surround = |root: Area| -> Drawn {
            let above = (left + size.x / 2, panel.top_left.y - LINE);
            let centred = font().pos(Pos::new(HPos::Center, VPos::Center));
            root.draw_text(&self.title, &centred, (above.0 as i32, above.1 as i32))?;
            axes(&root, panel, &self.x, &self.y, LabelAreaPosition::Left)?;
            if self.bar.is_some() {
                let scale = Scale { name: "", pixels: height, ticks };
                axes(&root, bar, &Scale::default(), &scale, LabelAreaPosition::Right)?;
            }
            legend(&root.margin(legend_top, 0, left, 0), &self.keys)
        };
        surround(BitMapBackend::with_buffer(&mut canvas.0, whole).into()).map_err(cannot_draw)?;
        paint(&mut canvas, panel);
        canvas.frame(panel);
        if let Some(colours) = self.bar {
            let share =
                |ix: usize| 1.0 - ((ix as u32 / BAR_WIDTH) as f64 + 0.5) / f64::from(height);
            canvas.fill(bar, |ix| Some(colours.along(share(ix))));
            canvas.frame(bar);
        }
        Ok(canvas)
    }
}

impl Scale<'_> {
    /// For its ticks and its name, if it stands upright.
    fn room(&self) -> u32 {
        ticks_width(&self.ticks) + LINE + 10
    }

    fn places(&self) -> Vec<i32> {
        self.ticks.iter().map(|tick| (tick.share * f64::from(self.pixels)).round() as i32).collect()
    }

    fn label(&self, place: &i32) -> String {
        let tick = self.ticks.iter().zip(self.places()).find(|(_, own)| own == place);
        tick.map_or(String::new(), |(tick, _)| tick.label.clone())
    }
}

/// The ticks, labels and names below a panel and on one `side` of it.
fn axes(root: &Area, panel: Panel, x: &Scale, y: &Scale, side: LabelAreaPosition) -> Drawn {
    let (beside, below) = (y.room() - 10, if x.pixels > 0 { 2 * LINE } else { 0 });
    let left = panel.top_left.x - if matches!(side, LabelAreaPosition::Left) { beside } else { 0 };
    let size = (panel.size.x + beside, panel.size.y + below);
    let range = |scale: &Scale| (0..scale.pixels as i32).with_key_points(scale.places());
    ChartBuilder::on(&root.clone().shrink((left, panel.top_left.y), size))
        .set_label_area_size(side, beside)
        .x_label_area_size(below)
        .build_cartesian_2d(range(x), range(y))?
        .configure_mesh()
        .disable_mesh()
        .label_style(font())
        .set_all_tick_mark_size(TICK)
        .x_desc(x.name)
        .y_desc(y.name)
        .x_label_formatter(&|place| x.label(place))
        .y_label_formatter(&|place| y.label(place))
        .draw()?;
    Ok(())
}

/// plotters puts a legend within a chart, where it would hide the field, so it gets an empty one.
fn legend(area: &Area, keys: &[Key]) -> Drawn {
    let mut chart = ChartBuilder::on(area).build_cartesian_2d(0..1, 0..1)?;
    for key in keys {
        let (Key::Line(name, Pen { width, colour }) | Key::Dot(name, Pen { width, colour })) = key;
        let (style, half) = (RGBColor(colour[0], colour[1], colour[2]).filled(), *width as i32 / 2);
        let is_dot = matches!(key, Key::Dot(..));
        chart.draw_series::<_, Pixel<_>, Pixel<_>, _>([])?.label(name).legend(move |(x, y)| {
            match is_dot {
                true => Circle::new((x + 18, y), half, style).into_dyn(),
                false => Rectangle::new([(x, y - half), (x + 36, y + half)], style).into_dyn(),
            }
        });
    }
    let mut labels = chart.configure_series_labels();
    labels.position(SeriesLabelPosition::UpperLeft).margin(0).legend_area_size(50);
    Ok(labels.label_font(font()).draw()?)
}
