//! Values over a plane domain, or over a slice of one in space: true aspect unless it is very
//! thin, holes left white, and regions and interfaces outlined.

use glam::{DVec2, DVec3, UVec2};
use rayon::prelude::*;

use super::canvas::{Canvas, Colour, INK, Panel, Pen};
use super::colours::Colours;
use super::figure::{Figure, Key, Scale, ticks_width};
use super::ticks::{self, Tick};
use crate::error::Result;
use crate::geometry::{AXES, Bounds, Outline, Region, Shape};
use crate::report::Grid;
use crate::site::Site;

/// Pixels along the domain's longest side, in the plane and in space.
const SIDES: [f64; 2] = [800.0, 560.0];
/// A side shorter than this share of the longest would hide the field, and is drawn half as long
/// as the longest.
const THIN: f64 = 1.0 / 16.0;
/// They stand out on both colour scales. Further regions are drawn in the last, unnamed.
const REGION_COLOURS: [Colour; 5] =
    [[0, 0, 0], [230, 120, 0], [200, 0, 160], [0, 150, 70], [110, 110, 110]];
const INTERFACE: Pen = Pen { width: 1.5, colour: [70; 3] };
const EDGE: Pen = Pen { width: 0.8, colour: [255; 3] };
const DOMAIN_COLOUR: Colour = [242; 3];
const NORMAL: Pen = Pen { width: 2.0, colour: [130; 3] };

/// What a map shows.
#[derive(Clone)]
pub enum Content {
    /// A value for each pixel, row by row from the top. NaN is left white.
    Raster(Vec<f64>),
    Dots(Vec<(DVec3, f64)>),
}

impl Content {
    pub fn values(&self) -> impl Iterator<Item = f64> {
        let (pixels, dots) = match self {
            Content::Raster(pixels) => (&pixels[..], &[][..]),
            Content::Dots(dots) => (&[][..], &dots[..]),
        };
        pixels.iter().copied().chain(dots.iter().map(|dot| dot.1)).filter(|value| value.is_finite())
    }
}

/// The geometry that maps draw.
pub struct Scenery<'a> {
    pub domain: &'a Region,
    pub regions: &'a [(String, Shape)],
    pub interfaces: &'a [Shape],
}

/// A line through points given as shares of the map's sides. With one point it is a dot.
#[derive(Clone)]
struct Stroke {
    points: Vec<DVec2>,
    pen: Pen,
}

/// What all maps of one domain or slice share.
#[derive(Clone)]
pub struct Map {
    /// It has an extent along `axes` only.
    bounds: Bounds,
    axes: [usize; 2],
    pixels: UVec2,
    /// The names of the axes.
    names: [String; 2],
    /// The slice, for titles. Empty in the plane.
    place: String,
    /// Whether each pixel's centre is in the domain.
    inside: Vec<bool>,
    strokes: Vec<Stroke>,
    keys: Vec<Key>,
}

impl Map {
    /// The map of a plane domain, or of the three slices through the middle of one in space.
    pub fn all(scenery: &Scenery) -> Vec<Self> {
        let bounds = scenery.domain.bounds;
        let across = [2, 1, 0].into_iter().take(if bounds.dims() == 2 { 1 } else { 3 });
        across.map(|axis| Self::new(scenery, axis, bounds.center()[axis])).collect()
    }

    /// The map of the plane in which the coordinate `across` is `at`.
    pub fn new(scenery: &Scenery, across: usize, at: f64) -> Self {
        let (domain, axes) = (scenery.domain, [[1, 2], [0, 2], [0, 1]][across]);
        let (dims, relative) =
            (domain.bounds.dims(), domain.bounds.extent() / domain.bounds.size());
        let is_thin = |axis: usize| relative[axis] < THIN;
        let sides = axes.map(|axis| if is_thin(axis) { 0.5 } else { relative[axis] });
        let name =
            |axis| format!("{}{}", AXES[axis], if is_thin(axis) { " (stretched)" } else { "" });
        let place = format!(", {} = {}", AXES[across], at as f32);
        let mut map = Self {
            bounds: domain.bounds.slice(across, at),
            axes,
            pixels: (SIDES[dims - 2] * DVec2::from(sides)).round().as_uvec2(),
            names: axes.map(name),
            place: if dims == 2 { String::new() } else { place },
            inside: Vec::new(),
            strokes: Vec::new(),
            keys: Vec::new(),
        };
        map.inside = map.mask(&domain.shape);
        let within = |shape: &Shape| Shape::Intersection(vec![shape.clone(), domain.shape.clone()]);
        for shape in scenery.interfaces {
            map.outline(&within(shape), None, INTERFACE);
        }
        for (ix, (name, shape)) in scenery.regions.iter().enumerate() {
            // Earlier regions are wider, so that they still show where outlines coincide.
            let width = if ix == 0 && scenery.regions.len() > 1 { 4.0 } else { 2.0 };
            let pen = Pen { width, colour: REGION_COLOURS[ix.min(REGION_COLOURS.len() - 1)] };
            map.outline(&within(shape), None, pen);
            let key = Key::Line(name.chars().take(16).collect(), pen);
            map.keys.extend((ix + 1 < REGION_COLOURS.len()).then_some(key));
        }
        map.outline(&domain.shape, Some(&domain.outline), INK);
        map
    }

    fn mask(&self, shape: &Shape) -> Vec<bool> {
        let [across, up] = self.axes.map(|axis| DVec3::AXES[axis]);
        self.centers().map(|at| shape.contains(self.bounds.at(at.x * across + at.y * up))).collect()
    }

    /// The same, with the edges of the boxes that it passes through.
    pub fn with_boxes(&self, boxes: &[Bounds]) -> Self {
        let across = 3 - self.axes[0] - self.axes[1];
        let shown = boxes
            .iter()
            .filter(|it| (it.min[across]..=it.max[across]).contains(&self.bounds.min[across]));
        let edges = shown.map(|it| {
            let [low, high] =
                [it.min, it.max].map(|corner| self.shares(corner).clamp(DVec2::ZERO, DVec2::ONE));
            Stroke { points: vec![low, low.with_x(high.x), high], pen: EDGE }
        });
        Self { strokes: edges.chain(self.strokes.iter().cloned()).collect(), ..self.clone() }
    }

    /// In space, the outline is traced between the pixels.
    fn outline(&mut self, shape: &Shape, known: Option<&Outline>, pen: Pen) {
        let lines: Vec<Vec<DVec2>> = if shape.dims() == 2 {
            let outline = known.cloned().unwrap_or_else(|| Outline::of(shape));
            outline
                .lines()
                .map(|line| line.into_iter().map(|at| self.shares(at)).collect())
                .collect()
        } else {
            let (mask, columns) = (self.mask(shape), self.pixels.x as usize);
            let differs = |&ix: &usize| {
                ix % columns > 0 && (mask[ix] != mask[ix - 1] || mask[ix] != mask[ix - columns])
            };
            let corner = |ix| DVec2::new((ix % columns) as f64, -((ix / columns) as f64));
            let dot = |ix| vec![DVec2::Y + corner(ix) / self.pixels.as_dvec2()];
            (columns..mask.len()).filter(differs).map(dot).collect()
        };
        self.strokes.extend(lines.into_iter().map(|points| Stroke { points, pen }));
    }

    /// The centre of each pixel, as shares of the sides.
    fn centers(&self) -> impl IndexedParallelIterator<Item = DVec2> + use<> {
        let pixels = self.pixels;
        let center =
            move |ix: u32| UVec2::new(ix % pixels.x, pixels.y - 1 - ix / pixels.x).as_dvec2() + 0.5;
        (0..pixels.element_product()).into_par_iter().map(move |ix| center(ix) / pixels.as_dvec2())
    }

    /// A vector's parts across and up the map.
    fn flat(&self, vector: DVec3) -> DVec2 {
        self.axes.map(|axis| vector[axis]).into()
    }

    /// Where a point shows, as shares of the sides.
    fn shares(&self, point: DVec3) -> DVec2 {
        self.flat(point - self.bounds.min) / self.flat(self.bounds.extent())
    }

    /// Points over the map, `step` pixels apart.
    pub fn grid(&self, step: usize) -> Grid {
        let mut grid = Grid::new(self.bounds, 2);
        (0..2).for_each(|ix| grid.counts[self.axes[ix]] += self.pixels[ix] as usize / step);
        grid
    }

    /// `count` points along each side of the map.
    pub fn square_grid(&self, count: usize) -> Grid {
        Grid::new(self.bounds, count)
    }

    /// Interpolates bilinearly from the grid's points to the pixels.
    pub fn raster(&self, grid: Grid, values: &[f64]) -> Content {
        let columns = grid.counts[self.axes[0]];
        let last = self.flat((grid.counts - 1).as_dvec3());
        let pixel = |(shares, &inside): (DVec2, &bool)| {
            let cell = (shares * last).as_uvec2();
            let DVec2 { x, y } = shares * last - cell.as_dvec2();
            let first = cell.y as usize * columns + cell.x as usize;
            let corners = [
                (0, (1.0 - x) * (1.0 - y)),
                (1, x * (1.0 - y)),
                (columns, (1.0 - x) * y),
                (columns + 1, x * y),
            ];
            // A formula may have no value just outside the domain.
            let (mut sum, mut weights) = (0.0, 0.0);
            for (offset, weight) in corners {
                if inside && values[first + offset].is_finite() {
                    (sum, weights) = (sum + weight * values[first + offset], weights + weight);
                }
            }
            sum / weights
        };
        Content::Raster(self.centers().zip(&self.inside).map(pixel).collect())
    }

    /// Of values at points in space, those nearest to the slice.
    pub fn dots(&self, points: &[DVec3], values: &[f64]) -> Content {
        let away = |point: &DVec3| (point - self.bounds.min)[3 - self.axes[0] - self.axes[1]].abs();
        let reach =
            points.iter().map(away).fold(f64::INFINITY, f64::min) + 0.01 * self.bounds.size();
        let dots = points.iter().copied().zip(values.iter().copied());
        Content::Dots(dots.filter(|dot| away(&dot.0) <= reach).collect())
    }

    pub fn draw(&self, title: &str, content: &Content, colours: Colours) -> Result<Canvas> {
        let colour = colours.lookup();
        let figure = Figure { bar: Some(colours), ..self.figure(format!("{title}{}", self.place)) };
        figure.draw(|canvas, panel| {
            match content {
                Content::Raster(values) => {
                    canvas.fill(panel, |ix| values[ix].is_finite().then(|| colour(values[ix])))
                }
                Content::Dots(dots) => {
                    let area = self.inside.iter().filter(|inside| **inside).count() as f64;
                    let width = (0.8 * (area / dots.len() as f64).sqrt()).clamp(2.0, 18.0);
                    for &(point, value) in dots {
                        let at = panel.at(self.shares(point));
                        canvas.line(at, at, Pen { width, colour: colour(value) });
                    }
                }
            }
            self.draw_outlines(canvas, panel);
        })
    }

    /// The geometry alone: the domain, normals, and named sets of points, seen along the third axis.
    pub fn sketch(
        &self,
        title: &str,
        normals: &[Site],
        sets: &[(String, Vec<DVec3>)],
    ) -> Result<Canvas> {
        let pen =
            |ix: usize, width| Pen { width, colour: colorous::TABLEAU10[ix % 10].into_array() };
        let mut figure = self.figure(title.into());
        let keys =
            sets.iter().zip(0..24).map(|((name, _), ix)| Key::Dot(name.clone(), pen(ix, 14.0)));
        figure.keys.splice(..0, keys);
        figure.draw(|canvas, panel| {
            canvas.fill(panel, |ix| self.inside[ix].then_some(DOMAIN_COLOUR));
            for site in normals {
                // A normal is a gradient, so stretching an axis shrinks its part along that axis.
                let (at, normal) = (panel.at(self.shares(site.point)), self.flat(site.normal));
                let way = normal * self.flat(self.bounds.extent()) / self.pixels.as_dvec2();
                let way = way.normalize_or_zero() * normal.length();
                canvas.line(at, at + DVec2::new(20.0, -20.0) * way, NORMAL);
            }
            for (ix, (_, points)) in sets.iter().enumerate() {
                let width = match points.len() {
                    0..=2 => 16.0,
                    3..=5000 => 7.0,
                    _ => 2.0,
                };
                for at in points.iter().map(|&point| panel.at(self.shares(point))) {
                    canvas.line(at, at, pen(ix, width));
                }
            }
            self.draw_outlines(canvas, panel);
        })
    }

    fn draw_outlines(&self, canvas: &mut Canvas, panel: Panel) {
        for Stroke { points, pen } in &self.strokes {
            canvas.path(points.iter().map(|&shares| panel.at(shares)), *pen);
        }
    }

    /// Each axis has as many ticks as there is room to label.
    fn figure(&self, title: String) -> Figure<'_> {
        let [across, up] = self.axes.map(|axis| [self.bounds.min[axis], self.bounds.max[axis]]);
        let UVec2 { x: width, y: height } = self.pixels;
        let fits = |ticks: &Vec<Tick>| {
            (ticks_width(ticks) + 10) * (ticks.len() as u32).saturating_sub(1) <= width * 4 / 5
        };
        let ticks = (1..=7).rev().map(|most| ticks::linear(across, most)).find(fits);
        let x = Scale { name: &self.names[0], pixels: width, ticks: ticks.unwrap_or_default() };
        let ticks = ticks::linear(up, (height / 110).max(2.min(height / 40)) as usize);
        let y = Scale { name: &self.names[1], pixels: height, ticks };
        Figure { title, x, y, bar: None, keys: self.keys.clone() }
    }
}

#[test]
fn a_very_thin_side_is_stretched_and_others_keep_their_aspect() {
    let drawn = |x: f64, y: f64| {
        let domain = Region::new(Shape::block(DVec3::ZERO, DVec3::new(x, y, 0.0), 2)).unwrap();
        let map = Map::all(&Scenery { domain: &domain, regions: &[], interfaces: &[] }).remove(0);
        (map.pixels.to_array(), map.names.join(", "))
    };
    assert_eq!(drawn(0.05, 600.0), ([400, 800], "x (stretched), y".into()));
    assert_eq!(drawn(1000.0, 1.0), ([800, 400], "x, y (stretched)".into()));
    assert_eq!(drawn(10.0, 1.0), ([800, 80], "x, y".into()));
}
