//! The outline of a shape in space, as clouds of marks: those of a low-discrepancy sequence on
//! its primitives' faces that have the shape on exactly one side.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::sample::sobol;
use super::{Mark, Shape};

/// Marks on one face, and on all faces together.
const MOST_ON_FACE: usize = 1 << 14;
const MOST_IN_ALL: usize = 1 << 18;

/// All or part of a face. Any run of its marks spreads evenly over it.
#[derive(Clone, Debug)]
pub(super) struct Cloud {
    pub marks: Vec<Mark>,
    /// The area that one mark stands for.
    pub cell: f64,
}

impl Cloud {
    pub fn all_of(shape: &Shape) -> Vec<Cloud> {
        let (bounds, primitives) = (shape.rough_bounds(), shape.primitives());
        let mut faces = Vec::new();
        for (ix, primitive) in primitives.iter().enumerate() {
            let Shape::Solid(solid) = primitive else { continue };
            faces.extend(solid.faces(bounds).into_iter().map(|face| (ix, face)));
        }
        let count = (MOST_IN_ALL / faces.len().max(1)).clamp(256, MOST_ON_FACE);
        let probe = bounds.rounding() / 4.0;
        let mut clouds: Vec<Cloud> = (faces.iter().filter(|(_, face)| face.measure > 0.0))
            .map(|(ix, face)| {
                let mark = |number: usize| {
                    let mark = (face.at)(sobol(number as u64, 1));
                    let sign = super::outline::facing(shape, &primitives[..*ix], mark, probe)?;
                    Some(Mark { normal: sign * mark.normal, ..mark })
                };
                let marks = (0..count).into_par_iter().filter_map(mark).collect();
                Cloud { marks, cell: face.measure / count as f64 }
            })
            .collect();
        clouds.retain(|cloud| !cloud.marks.is_empty());
        clouds
    }

    pub fn area(&self) -> f64 {
        self.cell * self.marks.len() as f64
    }

    /// Drops a label that so few marks have that it is a line or a rounding error.
    pub fn split<L: Ord + Send>(&self, label: &(impl Fn(Mark) -> L + Sync)) -> Vec<(L, Cloud)> {
        let mut parts = BTreeMap::<L, Vec<Mark>>::new();
        let labels: Vec<L> = self.marks.par_iter().map(|&mark| label(mark)).collect();
        for (label, &mark) in labels.into_iter().zip(&self.marks) {
            parts.entry(label).or_default().push(mark);
        }
        let large = parts.into_iter().filter(|(_, marks)| marks.len() > 2);
        large.map(|(label, marks)| (label, Cloud { marks, cell: self.cell })).collect()
    }
}
