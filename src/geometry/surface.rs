//! The outline of a shape in space, as clouds of sites: those of a low-discrepancy sequence on
//! its primitives' faces that have the shape on exactly one side.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::Shape;
use super::sample::sobol;
use crate::site::Site;

/// Sites on one face, and on all faces together.
const MOST_ON_FACE: usize = 1 << 14;
const MOST_IN_ALL: usize = 1 << 18;

/// All or part of a face. Any run of its sites spreads evenly over it.
#[derive(Clone, Debug)]
pub(super) struct Cloud {
    pub sites: Vec<Site>,
    /// The area that one site stands for.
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
                let site = |number: usize| {
                    let site = (face.at)(sobol(number as u64, 1));
                    let sign = super::outline::facing(shape, &primitives[..*ix], site, probe)?;
                    Some(Site { normal: sign * site.normal, ..site })
                };
                let sites = (0..count).into_par_iter().filter_map(site).collect();
                Cloud { sites, cell: face.measure / count as f64 }
            })
            .collect();
        clouds.retain(|cloud| !cloud.sites.is_empty());
        clouds
    }

    pub fn area(&self) -> f64 {
        self.cell * self.sites.len() as f64
    }

    /// Drops a label that so few sites have that it is a line or a rounding error.
    pub fn split<L: Ord + Send>(&self, label: &(impl Fn(Site) -> L + Sync)) -> Vec<(L, Cloud)> {
        let mut parts = BTreeMap::<L, Vec<Site>>::new();
        let labels: Vec<L> = self.sites.par_iter().map(|&site| label(site)).collect();
        for (label, &site) in labels.into_iter().zip(&self.sites) {
            parts.entry(label).or_default().push(site);
        }
        let large = parts.into_iter().filter(|(_, sites)| sites.len() > 2);
        large.map(|(label, sites)| (label, Cloud { sites, cell: self.cell })).collect()
    }
}
