//! `gpupinn eval`. It needs no adapter, but may use one for a large request.

use std::path::{Path, PathBuf};

use super::arguments::ForceArgument;
use super::console::{output, tell};
use super::places::Places;
use crate::backend::device::Gpu;
use crate::error::{Error, Result};
use crate::files::{self, Ledger};
use crate::io::read_points;
use crate::model::Model;
use crate::report::{self, Export};
use crate::study::ModelFiles;

/// Of a mean's doubtful runs, so many are named with their causes.
const DOUBTS_SHOWN: usize = 3;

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
    #[command(flatten)]
    force: ForceArgument,
}

impl Arguments {
    fn places(&self, model: &Model) -> Result<Places> {
        match (&self.points, &self.line, self.grid) {
            (Some(path), ..) => read_points(path, model.dims()).map(Places::Table),
            (_, Some(ends), _) => Places::line(model, ends, self.samples),
            (.., Some(count)) => {
                let is_drawn = self.out.as_deref().is_some_and(|path| extension(path) == "png");
                Places::grid(model, count, self.slice.as_deref(), is_drawn)
            }
            _ => unreachable!("the group `at` is required"),
        }
    }

    /// The file of `--out`. It is never one that this command reads, not even with `--force`.
    fn destination(&self, models: &ModelFiles) -> Result<Option<PathBuf>> {
        let Some(out) = &self.out else { return Ok(None) };
        let path = files::without_detours(out);
        match models.paths().chain(&self.points).find(|input| files::is_same(input, &path)) {
            Some(input) => {
                Err(refusal(out, &format!("it would replace the input {}", input.display())))
            }
            None => Ok(Some(path)),
        }
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let models = ModelFiles::find(&arguments.model)?;
    let mut model = models.read()?;
    let places = arguments.places(&model)?;
    let destination = arguments.destination(&models)?;
    tell_doubts(&models.doubts());
    let total: usize = places.shape().iter().product();
    if model.work(total).is_large()
        && let Ok(gpu) = Gpu::open(None)
    {
        model.accelerate(&gpu, None, total);
    }
    let outside = match destination {
        None => output(|out| Export::new(&model, arguments.gradient).csv(places.points(), out))?,
        Some(path) => {
            let ledger = Ledger::new(models.folder(), "eval", arguments.force.get());
            write_file(&path, &ledger, &model, &places, arguments.gradient)?
        }
    };
    if outside > 0 {
        tell(&format!(
            "{outside} of {total} points are outside the domain, and have the value nan"
        ));
    }
    Ok(())
}

fn tell_doubts(doubts: &[String]) {
    for doubt in doubts.iter().take(DOUBTS_SHOWN) {
        tell(&format!("warning: {doubt}"));
    }
    if let more @ 1.. = doubts.len().saturating_sub(DOUBTS_SHOWN) {
        tell(&format!("warning: the mean has {more} more of such runs"));
    }
}

/// In the format that its extension names. It returns how many points got the value nan.
fn write_file(
    path: &Path,
    ledger: &Ledger,
    model: &Model,
    places: &Places,
    gradient: bool,
) -> Result<usize> {
    let export = Export::new(model, gradient);
    let picture = |png: Vec<u8>| ledger.write(path, png).map(|()| 0);
    match (extension(path).as_str(), places) {
        ("csv", _) => ledger.write_with(path, |mut out| export.csv(places.points(), &mut out)),
        ("npy", _) => ledger
            .write_with(path, |mut out| export.npy(places.points(), &places.shape(), &mut out)),
        ("vti", &Places::Grid { grid, .. }) => {
            ledger.write_with(path, |mut out| Export::new(model, true).vti(grid, &mut out))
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

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn refusal(out: &Path, cause: &str) -> Error {
    Error::Input(format!("--out {}: {cause}", out.display()))
}
