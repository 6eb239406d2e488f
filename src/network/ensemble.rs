//! The models of several seeds as one.

use std::path::{Path, PathBuf};

use glam::DVec3;
use num_complex::Complex64 as C;

use super::{Field, MAX_OUTPUTS, Model};
use crate::error::{Error, Result};

/// The model files of the folders `seed_N` in a folder, by their seeds.
fn seeds(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let numbered = entries.filter_map(|entry| {
        Some((
            entry.file_name().to_str()?.strip_prefix("seed_")?.parse::<u64>().ok()?,
            entry.path().join(Model::FILE),
        ))
    });
    let mut found: Vec<_> = numbered.filter(|(_, path)| path.exists()).collect();
    found.sort();
    found.into_iter().map(|(_, path)| path).collect()
}

impl Model {
    /// Reads a model file, or the one in a folder that `train` wrote. The folder of a sweep's cell,
    /// or of a sweep that varies nothing, gives the mean of its seeds.
    pub fn load(path: &Path) -> Result<Self> {
        let own = if path.is_dir() { path.join(Self::FILE) } else { path.to_path_buf() };
        let members = [seeds(path), seeds(&path.join("runs"))].concat();
        let Some((first, rest)) = members.split_first().filter(|_| !own.exists()) else {
            if !own.exists() && path.join("summary.csv").exists() {
                return Err(Error::Input(format!(
                    "{} is a sweep; give the folder of one of its cells, as summary.csv lists them",
                    path.display()
                )));
            }
            return Self::read(&own);
        };
        let mut model = Self::read(first)?;
        let key = |model: &Model| {
            let complex: Vec<bool> =
                (0..=model.unknowns.len()).map(|field| model.field.is_complex(field)).collect();
            (model.unknowns.clone(), complex, model.domain.bounds)
        };
        for path in rest {
            let other = Self::read(path)?;
            if key(&other) != key(&model) {
                return Err(Error::Input(format!(
                    "{} and {} are models of different problems",
                    first.display(),
                    path.display()
                )));
            }
            model.others.push(other.field);
        }
        Ok(model)
    }

    fn members(&self) -> impl Iterator<Item = &Field> {
        [&self.field].into_iter().chain(&self.others)
    }

    /// The mean over the members of `each`, which gives a list with an item for each point.
    fn average<T: Copy + std::ops::Add<Output = T> + std::ops::Div<f64, Output = T>>(
        &self,
        each: impl Fn(&Field) -> Vec<T>,
    ) -> Vec<T> {
        let add = |sums: Vec<T>, items: Vec<T>| {
            sums.into_iter().zip(items).map(|(sum, item)| sum + item).collect()
        };
        let sums = self.members().map(each).reduce(add).unwrap_or_default();
        sums.into_iter().map(|sum| sum / (1 + self.others.len()) as f64).collect()
    }

    pub(crate) fn mean(&self, field: usize, points: &[DVec3]) -> Vec<C> {
        self.average(|member| member.values(field, points))
    }

    /// Of u's real or imaginary part.
    pub(crate) fn mean_gradients(&self, part: usize, points: &[DVec3]) -> Vec<DVec3> {
        self.average(|member| {
            member
                .gradients(points)
                .iter()
                .map(|parts: &[DVec3; MAX_OUTPUTS]| parts[part])
                .collect()
        })
    }

    pub(crate) fn has_uncertainty(&self) -> bool {
        self.members().all(|member| member.spread.is_some())
    }

    /// Seeds share much of their error, so their mean is taken as no surer than one of them. It
    /// gets the root mean square of their uncertainties, or their scatter where that is larger.
    pub(crate) fn uncertainties(&self, field: usize, points: &[DVec3]) -> Vec<f64> {
        let squares = |member: &Field| {
            member.uncertainties(field, points).into_iter().flatten().map(|own| own * own).collect()
        };
        if self.others.is_empty() {
            return self.field.uncertainties(field, points).unwrap_or_default();
        }
        let mean = self.mean(field, points);
        let scatter = self.average(|member| {
            member
                .values(field, points)
                .iter()
                .zip(&mean)
                .map(|(own, mean)| (own - mean).norm_sqr())
                .collect()
        });
        self.average::<f64>(squares)
            .into_iter()
            .zip(scatter)
            .map(|(own, scatter)| own.max(scatter).sqrt())
            .collect()
    }
}
