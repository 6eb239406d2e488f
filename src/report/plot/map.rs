//! Values over a plane domain, or over a slice of one in space: true aspect, holes left white, and
//! regions and interfaces outlined.

use glam::{DVec2, DVec3, UVec2};
use rayon::prelude::*;

use super::canvas::{Canvas, Colour, INK, Panel};
use super::colours::Colours;
use super::legend::Key;
use super::sheet::Sheet;
use crate::geometry::AXES;
use crate::geometry::{Bounds, Mark, Outline, Region, Shape};
use crate::report::Grid;

/// Pixels along the domain's longest side, in the plane and in space.
const SIDES: [f64; 2] = [800.0, 560.0];
/// They stand out on both colour scales. Further regions are drawn in the last, unnamed.
const REGION_COLOURS: [Colour; 5] =
    [[0, 0, 0], [230, 120, 0], [200, 0, 160], [0, 150, 70], [110, 110, 110]];
const INTERFACE_COLOUR: Colour = [70; 3];
const DOMAIN_COLOUR: Colour = [242; 3];
const NORMAL_COLOUR: Colour = [130; 3];

/// What a map shows.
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

/// Lines in one pen, in pixels from the panel's top left. A line of one point is a dot.
struct Strokes {
    lines: Vec<Vec<DVec2>>,
    width: f64,
    colour: Colour,
}

/// What all maps of one domain or slice share.
pub struct Map {
    /// It has an extent along `axes` only.
    bounds: Bounds,
    axes: [usize; 2],
    pixels: UVec2,
    /// The slice, for titles. Empty in the plane.
    place: String,
    /// Whether each pixel's centre is in the domain.
    inside: Vec<bool>,
    strokes: Vec<Strokes>,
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
        let (domain, dims, axes) =
            (scenery.domain, scenery.domain.bounds.dims(), [[1, 2], [0, 2], [0, 1]][across]);
        let extent = DVec2::from(axes.map(|axis| domain.bounds.extent()[axis]));
        let mut map = Self {
            bounds: domain.bounds.slice(across, at),
            axes,
            pixels: (SIDES[dims - 2] * extent / domain.bounds.size())
                .round()
                .max(DVec2::ONE)
                .as_uvec2(),
            place: if dims == 2 {
                String::new()
            } else {
                format!(", {} = {}", AXES[across], at as f32)
            },
            inside: Vec::new(),
            strokes: Vec::new(),
            keys: Vec::new(),
        };
        map.inside = map.mask(&domain.shape);
        let within = |shape: &Shape| Shape::Intersection(vec![shape.clone(), domain.shape.clone()]);
        for shape in scenery.interfaces {
            map.outline(&within(shape), None, 1.5, INTERFACE_COLOUR);
        }
        for (ix, (name, shape)) in scenery.regions.iter().enumerate() {
            // Earlier regions are wider, so that they still show where outlines coincide.
            let width = if ix == 0 && scenery.regions.len() > 1 { 4.0 } else { 2.0 };
            let colour = REGION_COLOURS[ix.min(REGION_COLOURS.len() - 1)];
            map.outline(&within(shape), None, width, colour);
            let key = Key { name: name.chars().take(16).collect(), length: 36.0, width, colour };
            map.keys.extend((ix + 1 < REGION_COLOURS.len()).then_some(key));
        }
        map.outline(&domain.shape, Some(&domain.outline), 2.0, INK);
        map
    }

    fn mask(&self, shape: &Shape) -> Vec<bool> {
        let point = |shares: DVec2| {
            self.bounds
                .at(shares.x * DVec3::AXES[self.axes[0]] + shares.y * DVec3::AXES[self.axes[1]])
        };
        self.shares().map(|shares| shape.contains(point(shares))).collect()
    }

    /// In space, the outline is traced between the pixels.
    fn outline(&mut self, shape: &Shape, known: Option<&Outline>, width: f64, colour: Colour) {
        let lines = if shape.dims() == 2 {
            let outline = known.cloned().unwrap_or_else(|| Outline::of(shape));
            outline
                .lines()
                .map(|line| line.into_iter().map(|point| self.pixel(point)).collect())
                .collect()
        } else {
            let (mask, columns) = (self.mask(shape), self.pixels.x as usize);
            let differs = |&ix: &usize| {
                ix % columns > 0 && (mask[ix] != mask[ix - 1] || mask[ix] != mask[ix - columns])
            };
            (columns..mask.len())
                .filter(differs)
                .map(|ix| vec![DVec2::new((ix % columns) as f64, (ix / columns) as f64)])
                .collect()
        };
        self.strokes.push(Strokes { lines, width, colour });
    }

    /// The centre of each pixel, as shares of the sides.
    fn shares(&self) -> impl IndexedParallelIterator<Item = DVec2> + use<> {
        let pixels = self.pixels;
        let center =
            move |ix: u32| UVec2::new(ix % pixels.x, pixels.y - 1 - ix / pixels.x).as_dvec2() + 0.5;
        (0..pixels.element_product()).into_par_iter().map(move |ix| center(ix) / pixels.as_dvec2())
    }

    /// Where a point shows, from the panel's top left.
    fn pixel(&self, point: DVec3) -> DVec2 {
        let [x, y] = self
            .axes
            .map(|axis| (point[axis] - self.bounds.min[axis]) / self.bounds.extent()[axis]);
        DVec2::new(x, 1.0 - y) * self.pixels.as_dvec2()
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

    /// Interpolates values at the grid's points to the pixels.
    pub fn raster(&self, grid: Grid, values: &[f64]) -> Content {
        let columns = grid.counts[self.axes[0]];
        let last = DVec2::from(self.axes.map(|axis| (grid.counts[axis] - 1) as f64));
        let pixel = |(shares, &inside): (DVec2, &bool)| {
            let (cell, DVec2 { x, y }) = ((shares * last).floor(), (shares * last).fract());
            let first = cell.y as usize * columns + cell.x as usize;
            let corners = [
                (0, (1.0 - x) * (1.0 - y)),
                (1, x * (1.0 - y)),
                (columns, (1.0 - x) * y),
                (columns + 1, x * y),
            ];
            // A formula may have no value just outside the domain.
            let known = corners
                .iter()
                .map(|&(offset, weight)| (values[first + offset], weight))
                .filter(|(value, _)| inside && value.is_finite());
            let (sum, weights) = known.fold((0.0, 0.0), |(sum, weights), (value, weight)| {
                (sum + weight * value, weights + weight)
            });
            sum / weights
        };
        Content::Raster(self.shares().zip(&self.inside).map(pixel).collect())
    }

    /// Of values at points in space, those nearest to the slice.
    pub fn dots(&self, points: &[DVec3], values: &[f64]) -> Content {
        let away = |point: &DVec3| (point - self.bounds.min)[3 - self.axes[0] - self.axes[1]].abs();
        let reach =
            points.iter().map(away).fold(f64::INFINITY, f64::min) + 0.01 * self.bounds.size();
        Content::Dots(
            points
                .iter()
                .copied()
                .zip(values.iter().copied())
                .filter(|dot| away(&dot.0) <= reach)
                .collect(),
        )
    }

    pub fn draw(&self, title: &str, content: &Content, colours: Colours) -> Canvas {
        self.sheet(format!("{title}{}", self.place), Some(colours), Vec::new(), |canvas, panel| {
            match content {
                Content::Raster(pixels) => canvas.fill(panel, |column, row| {
                    let value = pixels[(row * self.pixels.x + column) as usize];
                    value.is_finite().then(|| colours.of(value))
                }),
                Content::Dots(dots) => {
                    let room = self.inside.iter().filter(|inside| **inside).count() as f64
                        / dots.len() as f64;
                    for &(point, value) in dots {
                        let at = panel.at(0.0, 1.0) + self.pixel(point);
                        canvas.line(
                            at,
                            at,
                            (0.8 * room.sqrt()).clamp(2.0, 18.0),
                            colours.of(value),
                        );
                    }
                }
            }
        })
    }

    /// The geometry alone: the domain, normals, and named sets of points, seen along the third axis.
    pub fn sketch(&self, title: &str, normals: &[Mark], sets: &[(String, Vec<DVec3>)]) -> Canvas {
        let colour = |ix: usize| colorous::TABLEAU10[ix % 10].into_array();
        let key = |(ix, (name, _)): (usize, &(String, _))| Key {
            name: name.clone(),
            length: 0.0,
            width: 14.0,
            colour: colour(ix),
        };
        self.sheet(
            title.into(),
            None,
            sets.iter().enumerate().take(24).map(key).collect(),
            |canvas, panel| {
                canvas.fill(panel, |column, row| {
                    self.inside[(row * self.pixels.x + column) as usize].then_some(DOMAIN_COLOUR)
                });
                let place = |point: DVec3| panel.at(0.0, 1.0) + self.pixel(point);
                for mark in normals {
                    let way = DVec2::new(mark.normal[self.axes[0]], -mark.normal[self.axes[1]]);
                    canvas.line(
                        place(mark.point),
                        place(mark.point) + 20.0 * way,
                        2.0,
                        NORMAL_COLOUR,
                    );
                }
                for (ix, (_, points)) in sets.iter().enumerate() {
                    let width = match points.len() {
                        0..=2 => 16.0,
                        3..=5000 => 7.0,
                        _ => 2.0,
                    };
                    points.iter().for_each(|&point| {
                        canvas.line(place(point), place(point), width, colour(ix))
                    });
                }
            },
        )
    }

    fn sheet(
        &self,
        title: String,
        colours: Option<Colours>,
        mut keys: Vec<Key>,
        paint: impl FnOnce(&mut Canvas, Panel),
    ) -> Canvas {
        keys.extend(self.keys.iter().cloned());
        let axis = |ix: usize| {
            (
                AXES[self.axes[ix]],
                [self.bounds.min, self.bounds.max].map(|end| end[self.axes[ix]]),
                self.pixels[ix],
            )
        };
        Sheet { title, axes: [0, 1].map(axis), colours, keys }.draw(|canvas, panel| {
            paint(canvas, panel);
            for Strokes { lines, width, colour } in &self.strokes {
                lines.iter().for_each(|line| {
                    canvas.path(line.iter().map(|at| panel.at(0.0, 1.0) + at), *width, *colour)
                });
            }
        })
    }
}
