//! `gpupinn eval`. It needs no adapter.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::console::{output, tell};
use super::places::Places;
use crate::error::{Error, Result};
use crate::files;
use crate::network::Model;
use crate::report::{self, Export};
use crate::scenario::Table;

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

impl Arguments {
    fn places(&self, model: &Model) -> Result<Places> {
        match (&self.points, &self.line, self.grid) {
            (Some(path), ..) => Table::points(path, model.dims()).map(Places::Table),
            (_, Some(ends), _) => Places::line(model, ends, self.samples),
            (.., Some(count)) => {
                let is_drawn = self.out.as_deref().is_some_and(|path| extension(path) == "png");
                Places::grid(model, count, self.slice.as_deref(), is_drawn)
            }
            _ => unreachable!("the group `at` is required"),
        }
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let model = Model::load(&arguments.model)?;
    let places = arguments.places(&model)?;
    let outside = match &arguments.out {
        None => output(|out| Export::new(&model, arguments.gradient).csv(places.points(), out))?,
        Some(path) if arguments.points.as_ref().is_some_and(|table| is_same_file(table, path)) => {
            return Err(refusal(path, "it would replace the table of points"));
        }
        Some(path) => write_file(path, &model, &places, arguments.gradient)?,
    };
    if outside > 0 {
        let total: usize = places.shape().iter().product();
        tell(&format!(
            "{outside} of {total} points are outside the domain, and have the value nan"
        ));
    }
    Ok(())
}

/// In the format that its extension names. It returns how many points got the value nan.
fn write_file(path: &Path, model: &Model, places: &Places, gradient: bool) -> Result<usize> {
    let export = Export::new(model, gradient);
    let picture = |png: Vec<u8>| create(path, |out| out.write_all(&png)).map(|()| 0);
    match (extension(path).as_str(), places) {
        ("csv", _) => create(path, |out| export.csv(places.points(), out)),
        ("npy", _) => create(path, |out| export.npy(places.points(), &places.shape(), out)),
        ("vti", &Places::Grid { grid, .. }) => {
            create(path, |out| Export::new(model, true).vti(grid, out))
        }
        ("png", &Places::Grid { count, slice, .. }) => {
            picture(report::of_grid(model, count, slice)?)
        }
        ("png", Places::Line(points)) => picture(report::of_line(model, points)?),
        _ => Err(refusal(
            path,
            "the name must end in .csv or .npy; with --grid or --line also in .png, \
             and with --grid in .vti",
        )),
    }
}

/// Makes the file, and its folder if need be.
fn create<T>(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<&mut File>) -> io::Result<T>,
) -> Result<T> {
    files::prepare_folder(path.parent().unwrap_or(Path::new(".")))?;
    files::write_with(path, |file| {
        let mut out = BufWriter::new(file);
        let value = write(&mut out)?;
        out.flush().map(|()| value)
    })
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    matches!((one.canonicalize(), other.canonicalize()), (Ok(one), Ok(other)) if one == other)
}

fn refusal(out: &Path, cause: &str) -> Error {
    Error::Input(format!("--out {}: {cause}", out.display()))
}
