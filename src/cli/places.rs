//! The points at which `eval` evaluates a model.

use glam::DVec3;

use crate::error::{Error, Result};
use crate::geometry::AXES;
use crate::limits;
use crate::model::Model;
use crate::report::Grid;

pub enum Places {
    Table(Vec<DVec3>),
    Line(Vec<DVec3>),
    Grid {
        grid: Grid,
        /// The points along each side.
        count: usize,
        /// An axis, and the coordinate on it.
        slice: Option<(usize, f64)>,
    },
}

impl Places {
    /// Those of `--line` and `--samples`.
    pub fn line(model: &Model, ends: &str, count: usize) -> Result<Self> {
        check_count("--samples", count, count)?;
        let (from, to) = line_ends(ends, model.dims())?;
        let point = |ix: usize| from + (to - from) * (ix as f64 / (count - 1) as f64);
        Ok(Self::Line((0..count).map(point).collect()))
    }

    /// Those of `--grid` and `--slice`.
    pub fn grid(model: &Model, count: usize, slice: Option<&str>, is_drawn: bool) -> Result<Self> {
        let slice = slice.map(|text| plane(text, model)).transpose()?;
        let bounds = model.domain.bounds;
        let grid = Grid::new(slice.map_or(bounds, |(axis, at)| bounds.slice(axis, at)), count);
        // A picture shows only slices.
        let total = if is_drawn { count.saturating_mul(count) } else { grid.count() };
        check_count("--grid", count, total)?;
        Ok(Self::Grid { grid, count, slice })
    }

    pub fn points(&self) -> Box<dyn Iterator<Item = DVec3> + '_> {
        match self {
            Self::Table(points) | Self::Line(points) => Box::new(points.iter().copied()),
            Self::Grid { grid, .. } => Box::new(grid.points()),
        }
    }

    /// That of an array of the points, the slowest axis first.
    pub fn shape(&self) -> Vec<usize> {
        match self {
            Self::Table(points) | Self::Line(points) => vec![points.len()],
            Self::Grid { grid, .. } => {
                grid.counts.to_array().into_iter().rev().filter(|&count| count > 1).collect()
            }
        }
    }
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

fn line_ends(text: &str, dims: usize) -> Result<(DVec3, DVec3)> {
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
    ends.ok_or_else(|| {
        Error::Input(format!("--line {text}: expected two different points, as {example}"))
    })
}

fn plane(text: &str, model: &Model) -> Result<(usize, f64)> {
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
