//! A model's values at points of the user's choice, as CSV or as a NumPy array.

use std::io::{self, Write};

use glam::{DVec3, Vec3Swizzles, dvec3};
use npyz::WriterBuilder;
use rayon::prelude::*;

use crate::geometry::AXES;
use crate::model::Model;

/// Rows evaluated at a time.
const CHUNK: usize = 1 << 15;

/// Some columns that are computed together. A field is 0 for u, and counts unknown fields from 1.
#[derive(Clone, Copy, Debug)]
pub(super) enum Quantity {
    /// A field, and 0 or 1 for its real or imaginary part.
    Value(usize, usize),
    Uncertainty(usize),
    /// Of u's real or imaginary part.
    Gradient(usize),
}

impl Quantity {
    /// How many numbers it has at a point, where a vector has `dims`.
    pub fn components(self, dims: usize) -> usize {
        if let Quantity::Gradient(_) = self { dims } else { 1 }
    }
}

/// What to write of a model. Each writer returns how many points lay outside the domain, and leaves
/// flushing to its caller.
pub struct Export<'a> {
    pub(super) model: &'a Model,
    pub(super) quantities: Vec<Quantity>,
}

impl<'a> Export<'a> {
    pub fn new(model: &'a Model, gradient: bool) -> Self {
        let mut quantities = Vec::new();
        for field in 0..=model.unknowns.len() {
            let parts = 0..1 + usize::from(model.field.is_complex(field));
            quantities.extend(parts.clone().map(|part| Quantity::Value(field, part)));
            quantities.extend(model.has_uncertainty().then_some(Quantity::Uncertainty(field)));
            quantities.extend(parts.filter(|_| gradient && field == 0).map(Quantity::Gradient));
        }
        Self { model, quantities }
    }

    pub(super) fn name(&self, quantity: Quantity) -> String {
        let prefix = |field: usize| {
            field.checked_sub(1).map_or(String::new(), |ix| format!("{}_", self.model.unknowns[ix]))
        };
        match quantity {
            Quantity::Value(field, part) if self.model.field.is_complex(field) => {
                prefix(field) + ["re", "im"][part]
            }
            Quantity::Value(0, _) => "u".into(),
            Quantity::Value(field, _) => self.model.unknowns[field - 1].clone(),
            Quantity::Uncertainty(field) => prefix(field) + "uncertainty",
            Quantity::Gradient(part) => format!("d{}", self.name(Quantity::Value(0, part))),
        }
    }

    /// The names of all columns, the coordinates first.
    fn header(&self) -> Vec<String> {
        let axes = &AXES[..self.model.dims()];
        let names = |&quantity: &Quantity| match quantity {
            Quantity::Gradient(_) => {
                axes.iter().map(|axis| format!("{}_d{axis}", self.name(quantity))).collect()
            }
            _ => vec![self.name(quantity)],
        };
        axes.iter()
            .map(|axis| axis.to_string())
            .chain(self.quantities.iter().flat_map(names))
            .collect()
    }

    /// The quantity at each point; all but a gradient in x, and a value's other part in y. It is NaN where `inside` is false.
    pub(super) fn evaluate(
        &self,
        quantity: Quantity,
        points: &[DVec3],
        inside: &[bool],
    ) -> Vec<DVec3> {
        let model = self.model;
        let kept: Vec<DVec3> = points
            .iter()
            .zip(inside)
            .filter_map(|(&point, inside)| inside.then_some(point))
            .collect();
        let found: Vec<DVec3> = match quantity {
            Quantity::Value(ix, part) => model
                .mean(ix, &kept)
                .iter()
                .map(|value| [dvec3(value.re, value.im, 0.0), dvec3(value.im, value.re, 0.0)][part])
                .collect(),
            Quantity::Uncertainty(ix) => {
                model.uncertainties(ix, &kept).into_iter().map(DVec3::splat).collect()
            }
            Quantity::Gradient(part) => model.mean_gradients(part, &kept),
        };
        let mut found = found.into_iter();
        inside
            .iter()
            .map(|&inside| inside.then(|| found.next()).flatten().unwrap_or(DVec3::NAN))
            .collect()
    }

    /// Hands the points over in chunks, with whether each is in the domain.
    pub(super) fn in_chunks(
        &self,
        mut points: impl Iterator<Item = DVec3>,
        mut take: impl FnMut(&[DVec3], &[bool]) -> io::Result<()>,
    ) -> io::Result<usize> {
        let mut outside = 0;
        loop {
            let points: Vec<DVec3> = points.by_ref().take(CHUNK).collect();
            if points.is_empty() {
                return Ok(outside);
            }
            let inside: Vec<bool> =
                points.par_iter().map(|&point| self.model.domain.covers(point)).collect();
            outside += inside.iter().filter(|inside| !**inside).count();
            take(&points, &inside)?;
        }
    }

    fn each_row(
        &self,
        points: impl Iterator<Item = DVec3>,
        mut take: impl FnMut(&[f64]) -> io::Result<()>,
    ) -> io::Result<usize> {
        let (dims, mut row) = (self.model.dims(), Vec::new());
        self.in_chunks(points, |points, inside| {
            let mut columns = Vec::<(Quantity, Vec<DVec3>)>::new();
            for &quantity in &self.quantities {
                let column = match (quantity, columns.last()) {
                    (Quantity::Value(_, 1), Some((_, real))) => {
                        real.iter().map(|it| it.yxz()).collect()
                    }
                    _ => self.evaluate(quantity, points, inside),
                };
                columns.push((quantity, column));
            }
            points.iter().enumerate().try_for_each(|(ix, point)| {
                row.clear();
                row.extend(&point.to_array()[..dims]);
                for (quantity, column) in &columns {
                    row.extend(&column[ix].to_array()[..quantity.components(dims)]);
                }
                take(&row)
            })
        })
    }

    /// A header, and a row for each point.
    pub fn csv(
        &self,
        points: impl Iterator<Item = DVec3>,
        out: &mut impl Write,
    ) -> io::Result<usize> {
        writeln!(out, "{}", self.header().join(","))?;
        self.each_row(points, |row| {
            for (ix, number) in row.iter().enumerate() {
                let end = if ix + 1 == row.len() { '\n' } else { ',' };
                // `{:?}` gives the shortest digits that read back as the same number.
                if number.is_nan() {
                    write!(out, "nan{end}")
                } else {
                    write!(out, "{number:?}{end}")
                }?;
            }
            Ok(())
        })
    }

    /// An array whose last axis has the columns of the CSV. `shape` is that of the others.
    pub fn npy(
        &self,
        points: impl Iterator<Item = DVec3>,
        shape: &[usize],
        out: &mut impl Write,
    ) -> io::Result<usize> {
        let shape: Vec<u64> =
            shape.iter().chain([&self.header().len()]).map(|&count| count as u64).collect();
        let mut writer = npyz::WriteOptions::<f64>::new()
            .default_dtype()
            .shape(&shape)
            .writer(out)
            .begin_nd()?;
        let outside = self.each_row(points, |row| writer.extend(row.iter().copied()))?;
        writer.finish().map(|()| outside)
    }
}
