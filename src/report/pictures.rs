//! Which pictures a run gets, and what goes into each.

use std::time::Instant;

use glam::{DVec2, DVec3};
use num_complex::Complex64 as C;
use rayon::prelude::*;

use super::grid::Grid;
use super::plot::{Axis, Chart, Colours, Content, Map, Scenery, Series, side_by_side};
use crate::backend::device::Gpu;
use crate::error::Result;
use crate::model::Model;
use crate::problem::Problem;
use crate::progress::Record;

/// Pixels between the points at which the field is evaluated, and its uncertainty, which is
/// smoother and costs ten times as much.
const FIELD_STEP: usize = 2;
const UNCERTAINTY_STEP: usize = 6;
/// The pictures cost about as much as the values and the uncertainty at this many points.
pub(super) const POINTS: usize = 40_000;
/// Weights past which a field is evaluated at half as many points along each axis.
const COSTLY: usize = 4000;

/// One picture: its file, its title, what each map shows, and the colours.
#[derive(Clone)]
struct Picture {
    file: String,
    title: String,
    contents: Vec<Content>,
    colours: Colours,
}

impl Picture {
    fn new(
        file: &str,
        title: &str,
        contents: Vec<Content>,
        colours: fn(Vec<f64>) -> Colours,
    ) -> Self {
        let colours = colours(contents.iter().flat_map(Content::values).collect());
        Self { file: format!("{file}.png"), title: title.into(), contents, colours }
    }

    fn png(&self, maps: &[Map]) -> Result<Vec<u8>> {
        side_by_side(
            maps.iter()
                .zip(&self.contents)
                .map(|(map, content)| map.draw(&self.title, content, self.colours)),
        )
    }
}

/// Complex values on a grid over each map.
struct Sampled<'a>(Vec<(&'a Map, Grid, Vec<C>)>);

impl<'a> Sampled<'a> {
    fn new(
        maps: &'a [Map],
        grid: impl Fn(&Map) -> Grid,
        values: impl Fn(&[DVec3]) -> Result<Vec<C>>,
    ) -> Result<Self> {
        let one =
            |map: &'a Map| Ok((map, grid(map), values(&grid(map).points().collect::<Vec<_>>())?));
        maps.iter().map(one).collect::<Result<_>>().map(Self)
    }

    fn contents(&self, part: impl Fn(C) -> f64) -> Vec<Content> {
        self.0
            .iter()
            .map(|(map, grid, values)| {
                map.raster(*grid, &values.iter().map(|&value| part(value)).collect::<Vec<_>>())
            })
            .collect()
    }

    fn real_parts(&self) -> Vec<Content> {
        self.contents(|value| value.re)
    }

    /// The parts are interpolated, since the phase itself wraps round.
    fn phases(&self) -> Vec<Content> {
        let both = self.real_parts().into_iter().zip(self.contents(|value| value.im));
        let phase = |pair| match pair {
            (Content::Raster(re), Content::Raster(im)) => Content::Raster(
                im.iter().zip(re).map(|(im, re)| im.atan2(re).to_degrees()).collect(),
            ),
            (dots, _) => dots,
        };
        both.map(phase).collect()
    }
}

fn scenery(model: &Model) -> Scenery<'_> {
    Scenery {
        domain: &model.domain,
        regions: &model.regions,
        interfaces: &model.field.sides.interfaces,
    }
}

fn real_part(name: &str, complex: bool) -> String {
    if complex { format!("Re {name}") } else { name.into() }
}

/// The names of the files that [`of_run`] may give.
pub(super) fn names(problem: &Problem) -> Vec<String> {
    let truth = problem.scoring.exact.is_some() || problem.scoring.reference.is_some();
    let fixed = [
        ("u", true),
        ("loss", true),
        ("uncertainty", true),
        ("cells", !problem.network.is_trained),
        ("exact", truth),
        ("error", truth),
        ("magnitude", problem.is_complex()),
        ("phase", problem.is_complex()),
        ("source", !problem.sources.smeared.is_empty()),
    ];
    let fixed = fixed.into_iter().filter(|picture| picture.1).map(|picture| picture.0.to_string());
    let unknowns =
        problem.unknowns.fields.iter().map(|unknown| format!("unknown_{}", unknown.name));
    fixed.chain(unknowns).map(|name| name + ".png").collect()
}

pub(super) fn of_run(
    problem: &Problem,
    model: &Model,
    history: &[Record],
    gpu: &Gpu,
    is_late: bool,
) -> Result<Vec<(String, Vec<u8>)>> {
    let (maps, field) = (Map::all(&scenery(model)), &model.field);
    let is_costly = field.solution.space.largest().parameters() > COSTLY && problem.dims == 3;
    let coarseness =
        if is_late { hurried_coarseness(model, &maps) } else { 1 + usize::from(is_costly) };
    let fine = |values: &dyn Fn(&[DVec3]) -> Result<Vec<C>>| {
        Sampled::new(&maps, |map| map.grid(coarseness * FIELD_STEP), values)
    };
    let u = fine(&|points| Ok(field.values(0, points)))?;
    let mut pictures = vec![Picture::new(
        "u",
        &real_part("u", problem.is_complex()),
        u.real_parts(),
        Colours::diverging,
    )];

    if let Some((title, exact, errors)) = truth(problem, model, &u) {
        // The field and the truth share one scale, so that they can be compared by eye.
        pictures[0].colours = Colours::diverging(
            pictures[0].contents.iter().chain(&exact).flat_map(Content::values).collect(),
        );
        let exact = Picture::new(
            "exact",
            &real_part(title, problem.is_complex()),
            exact,
            Colours::diverging,
        );
        pictures.push(Picture { colours: pictures[0].colours, ..exact });
        pictures.push(Picture::new("error", "error |u \u{2212} u*|", errors, Colours::logarithmic));
    }
    if problem.is_complex() {
        pictures.push(Picture::new("magnitude", "|u|", u.contents(C::norm), Colours::sequential));
        pictures
            .push(Picture::new("phase", "phase of u in degrees", u.phases(), |_| Colours::Phase));
    }
    let mut cells = None;
    if field.has_uncertainty() {
        let picture = uncertainty(model, &maps, coarseness)?;
        cells = field.solution.space.tree.as_ref().map(|tree| {
            let boxes: Vec<_> = tree.cells().into_iter().map(|cell| cell.0).collect();
            let title = format!(
                "{} cell{}, and the estimated error",
                boxes.len(),
                if boxes.len() == 1 { "" } else { "s" }
            );
            let maps: Vec<Map> = maps.iter().map(|map| map.with_boxes(&boxes)).collect();
            (Picture { file: "cells.png".into(), title, ..picture.clone() }, maps)
        });
        pictures.push(picture);
    }
    // A late run may have left work on the device that it would wait behind.
    if !problem.sources.smeared.is_empty() && !is_late {
        let source = fine(&|points| gpu.spread(problem.sources.smears(), points))?.real_parts();
        pictures.push(Picture::new(
            "source",
            &real_part("smeared force", problem.is_complex()),
            source,
            Colours::diverging,
        ));
    }
    for (name, ix) in model.unknowns.iter().zip(1..) {
        let values = fine(&|points| Ok(field.values(ix, points)))?.real_parts();
        pictures.push(Picture::new(
            &format!("unknown_{name}"),
            &real_part(name, field.is_complex(ix)),
            values,
            Colours::sequential,
        ));
    }
    let all = pictures
        .par_iter()
        .map(|picture| (picture, &maps))
        .chain(cells.as_ref().map(|it| (&it.0, &it.1)));
    let drawn = all.map(|(picture, maps)| Ok((picture.file.clone(), picture.png(maps)?)));
    drawn
        .chain(rayon::iter::once(history).map(|history| Ok(("loss.png".into(), loss(history)?))))
        .collect()
}

/// The factor on the step between points at which a run that is late is drawn in a moment.
fn hurried_coarseness(model: &Model, maps: &[Map]) -> usize {
    const SECONDS: f64 = 0.2;
    const TRIED: usize = 16;
    let start = Instant::now();
    let points = maps.iter().flat_map(|map| map.grid(TRIED * FIELD_STEP).points());
    model.field.values(0, &points.collect::<Vec<_>>());
    ((TRIED as f64 * (start.elapsed().as_secs_f64() / SECONDS).sqrt()).ceil() as usize)
        .clamp(1, TRIED)
}

fn uncertainty(model: &Model, maps: &[Map], coarseness: usize) -> Result<Picture> {
    let field = &model.field;
    // A smeared curve's error is as narrow as its h.
    let step = if field.blurs.is_empty() { coarseness * UNCERTAINTY_STEP } else { 2 * FIELD_STEP };
    let deviations = Sampled::new(
        maps,
        |map| map.grid(step),
        |points| Ok(field.uncertainties(0, points).into_iter().flatten().map(C::from).collect()),
    )?;
    let title = match model.dims() {
        2 => "uncertainty of u (one standard deviation)",
        _ => "uncertainty of u",
    };
    Ok(Picture::new("uncertainty", title, deviations.real_parts(), Colours::logarithmic))
}

/// What the true field is called, its real part, and the size of the error.
fn truth(
    problem: &Problem,
    model: &Model,
    u: &Sampled,
) -> Option<(&'static str, Vec<Content>, Vec<Content>)> {
    let misses = |found: &[C], truth: &[C]| {
        found.iter().zip(truth).map(|(found, truth)| (found - truth).norm()).collect::<Vec<_>>()
    };
    let real_parts = |values: &[C]| values.iter().map(|value| value.re).collect::<Vec<_>>();
    if let Some(exact) = &problem.scoring.exact {
        let both = u.0.iter().map(|(map, grid, found)| {
            let points: Vec<DVec3> = grid.points().collect();
            let exact: Vec<C> = points
                .par_iter()
                .map(|&point| exact.at(point).unwrap_or(f64::NAN.into()))
                .collect();
            (map.raster(*grid, &real_parts(&exact)), map.raster(*grid, &misses(found, &exact)))
        });
        let (exact, errors) = both.unzip();
        return Some(("exact solution u*", exact, errors));
    }
    let rows = problem.scoring.reference.as_ref()?;
    let dots =
        |values: Vec<f64>| u.0.iter().map(|(map, ..)| map.dots(&rows.points, &values)).collect();
    Some((
        "reference u*",
        dots(real_parts(&rows.values)),
        dots(misses(&model.field.values(0, &rows.points), &rows.values)),
    ))
}

fn loss(history: &[Record]) -> Result<Vec<u8>> {
    let stage = |records: &[Record]| Series {
        name: format!("{}, {}\u{d7}{}", records[0].method, records[0].depth, records[0].width),
        points: records.iter().map(|record| DVec2::new(record.step as f64, record.loss)).collect(),
    };
    let series = history.chunk_by(|a, b| a.stage == b.stage).map(stage).collect();
    Chart { x: Axis::linear("step"), y: Axis::logarithmic("loss"), series }.png()
}

/// u from its values at `count` x `count` points: over the plane domain, one `slice` across an
/// axis, or the three middle slices.
pub fn of_grid(model: &Model, count: usize, slice: Option<(usize, f64)>) -> Result<Vec<u8>> {
    let maps = slice.map_or_else(
        || Map::all(&scenery(model)),
        |(axis, at)| vec![Map::new(&scenery(model), axis, at)],
    );
    let u = Sampled::new(&maps, |map| map.square_grid(count), |points| Ok(model.mean(0, points)))?;
    Picture::new(
        "u",
        &real_part("u", model.field.is_complex(0)),
        u.real_parts(),
        Colours::diverging,
    )
    .png(&maps)
}

/// u along a line, against the distance from its first point.
pub fn of_line(model: &Model, points: &[DVec3]) -> Result<Vec<u8>> {
    let values = model.values(&points.iter().map(|point| point.to_array()).collect::<Vec<_>>());
    let series = |name: &str, part: fn(C) -> f64| Series {
        name: name.into(),
        points: points
            .iter()
            .zip(&values)
            .map(|(point, &value)| DVec2::new(point.distance(points[0]), part(value)))
            .collect(),
    };
    let series = match model.field.is_complex(0) {
        true => vec![
            series("Re u", |value| value.re),
            series("Im u", |value| value.im),
            series("|u|", C::norm),
        ],
        false => vec![series("u", |value| value.re)],
    };
    let start = crate::error::shown(points[0], model.dims());
    Chart { x: Axis::linear(&format!("distance from {start}")), y: Axis::linear("u"), series }.png()
}
