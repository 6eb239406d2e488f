//! `gpupinn eval`. It needs no adapter.

use std::io::BufWriter;
use std::path::{Path, PathBuf};

use glam::DVec3;

use crate::error::{Error, Result};
use crate::geometry::AXES;
use crate::network::Model;
use crate::report::{self, Export, Grid};
use crate::scenario::Table;
use crate::{files, limits};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("at").required(true))]
pub struct Arguments {
    /// A folder that `train` wrote, or the model file in it
    #[arg(value_name = "DIR")]
    model: PathBuf,
    /// A table with the columns x, y and in space z
    #[arg(long, value_name = "FILE", group = "at")]
    points: Option<PathBuf>,
    /// N points along each side of the domain's bounding box
    #[arg(long, value_name = "N", group = "at")]
    grid: Option<usize>,
    /// Points along a straight line
    #[arg(long, value_name = "X0,Y0:X1,Y1", group = "at", allow_hyphen_values = true)]
    line: Option<String>,
    /// The points of the line, its ends included
    #[arg(long, value_name = "N", default_value_t = 1001, conflicts_with_all = ["points", "grid"])]
    samples: usize,
    /// In space, the one plane that the grid covers
    #[arg(long, value_name = "z=0.5", conflicts_with_all = ["points", "line"])]
    slice: Option<String>,
    /// Add the gradient of u; a .vti always has it
    #[arg(long)]
    gradient: bool,
    /// A .csv or .npy file; for a grid or a line also .png, and for a grid .vti [default: CSV on stdout]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let model = Model::load(&arguments.model)?;
    let extension = arguments
        .out
        .as_ref()
        .map(|path| path.extension().unwrap_or_default().to_string_lossy().to_lowercase());
    let slice = arguments.slice.as_deref().map(|text| slice(text, &model)).transpose()?;
    let bounds =
        slice.map_or(model.domain.bounds, |(axis, at)| model.domain.bounds.slice(axis, at));
    let grid = arguments.grid.map(|count| Grid::new(bounds, count));
    if let Some((count, grid)) = arguments.grid.zip(grid) {
        // A picture shows slices.
        check_count(
            "--grid",
            count,
            if extension.as_deref() == Some("png") {
                count.saturating_mul(count)
            } else {
                grid.count()
            },
        )?;
    }
    let listed = match (&arguments.points, &arguments.line) {
        (Some(path), _) => Table::points(path, model.dims())?,
        (_, Some(text)) => line(text, arguments.samples, model.dims())?,
        _ => Vec::new(),
    };
    let total = grid.map_or(listed.len(), Grid::count);
    let points = listed.iter().copied().chain(grid.into_iter().flat_map(Grid::points));
    let export = Export::new(&model, arguments.gradient || extension.as_deref() == Some("vti"));

    let outside = match arguments.out.as_deref().zip(extension.as_deref()) {
        None => super::output(|out| export.csv(points, out))?,
        Some((path, extension)) => {
            let refuse =
                |cause: &str| Err(Error::Input(format!("--out {}: {cause}", path.display())));
            let same = |other: &Path| {
                other
                    .canonicalize()
                    .is_ok_and(|other| path.canonicalize().is_ok_and(|path| path == other))
            };
            let picture = |png: Vec<u8>| files::write_together(&[(prepared(path)?, png)]);
            match (extension, arguments.grid.zip(grid)) {
                _ if arguments.points.as_deref().is_some_and(same) => {
                    return refuse("it would replace the table of points");
                }
                ("png", Some((count, _))) => {
                    return picture(report::of_grid(&model, count, slice)?);
                }
                ("png", None) if arguments.line.is_some() => {
                    return picture(report::of_line(&model, &listed)?);
                }
                ("csv", _) => files::write_with(prepared(path)?, |file| {
                    export.csv(points, &mut BufWriter::new(file))
                })?,
                ("vti", Some((_, grid))) => files::write_with(prepared(path)?, |file| {
                    export.vti(grid, &mut BufWriter::new(file))
                })?,
                ("npy", _) => {
                    let axes = |grid: Grid| {
                        grid.counts
                            .to_array()
                            .into_iter()
                            .rev()
                            .filter(|&count| count > 1)
                            .collect()
                    };
                    let shape: Vec<usize> = grid.map_or(vec![total], axes);
                    files::write_with(prepared(path)?, |file| {
                        export.npy(points, &shape, &mut BufWriter::new(file))
                    })?
                }
                _ => {
                    return refuse(
                        "the name must end in .csv or .npy; with --grid or --line also in .png, and with --grid in .vti",
                    );
                }
            }
        }
    };
    if outside > 0 {
        super::tell(&format!(
            "{outside} of {total} points are outside the domain, and have the value nan"
        ));
    }
    Ok(())
}

fn check_count(flag: &str, count: usize, total: usize) -> Result<()> {
    if count >= 2 && total <= limits::GRID {
        return Ok(());
    }
    Err(Error::Input(format!(
        "{flag} is {count}; it must be at least 2, and the limit is {} points in all",
        limits::GRID
    )))
}

fn line(text: &str, count: usize, dims: usize) -> Result<Vec<DVec3>> {
    check_count("--samples", count, count)?;
    let point = |text: &str| {
        let numbers: Option<Vec<f64>> = text
            .trim_matches(['(', ')', ' '])
            .split(',')
            .map(|number| number.trim().parse().ok())
            .collect();
        let numbers = numbers.filter(|numbers| numbers.len() == dims)?;
        Some(DVec3::from_slice(&[numbers, vec![0.0]].concat())).filter(|point| point.is_finite())
    };
    let ends = text
        .split_once(':')
        .and_then(|(from, to)| point(from).zip(point(to)))
        .filter(|(from, to)| from != to);
    let example = ["X0,Y0:X1,Y1", "X0,Y0,Z0:X1,Y1,Z1"][dims - 2];
    let (from, to) = ends.ok_or_else(|| {
        Error::Input(format!("--line {text}: expected two different points, as {example}"))
    })?;
    Ok((0..count).map(|ix| from + (to - from) * (ix as f64 / (count - 1) as f64)).collect())
}

fn slice(text: &str, model: &Model) -> Result<(usize, f64)> {
    let refuse = |cause: &str| Error::Input(format!("--slice {text}: {cause}"));
    let (name, at) = text.split_once('=').unwrap_or_default();
    let axis = AXES.iter().position(|axis| axis.eq_ignore_ascii_case(name.trim()));
    let (axis, at) = axis
        .zip(at.trim().parse().ok())
        .ok_or_else(|| refuse("expected an axis and a number, as in z=0.5"))?;
    let range = model.domain.bounds.min[axis]..=model.domain.bounds.max[axis];
    match model.dims() {
        2 => Err(refuse("the domain is plane")),
        _ if range.contains(&at) => Ok((axis, at)),
        _ => Err(refuse(&format!("the domain reaches from {} to {}", range.start(), range.end()))),
    }
}

/// The path, once its folder exists.
fn prepared(path: &Path) -> Result<&Path> {
    files::prepare_folder(path.parent().unwrap_or(Path::new("."))).map(|()| path)
}
