//! The models of several seeds as one.

use std::path::{Path, PathBuf};

use glam::DVec3;
use num_complex::Complex64 as C;

use super::Model;
use crate::error::{Error, Result};
use crate::space::Field;

impl Model {
    /// The mean of the models in these files.
    pub(crate) fn read_mean(first: &Path, rest: &[PathBuf]) -> Result<Self> {
        let mut model = Self::read(first)?;
        for path in rest {
            let other = Self::read(path)?;
            if !model.is_like(&other) {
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

    /// Whether both have the same fields over the same box.
    fn is_like(&self, other: &Self) -> bool {
        self.unknowns == other.unknowns
            && self.domain.bounds == other.domain.bounds
            && (0..=self.unknowns.len())
                .all(|field| self.field.is_complex(field) == other.field.is_complex(field))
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
        self.average(|member| member.gradients(points).iter().map(|parts| parts[part]).collect())
    }

    pub(crate) fn has_uncertainty(&self) -> bool {
        self.members().all(|member| member.has_uncertainty())
    }

    /// Seeds share much of their error, so their mean is taken as no surer than one of them. It
    /// gets the root mean square of their uncertainties, or their scatter where that is larger.
    pub(crate) fn uncertainties(&self, field: usize, points: &[DVec3]) -> Vec<f64> {
        let own = |member: &Field| member.uncertainties(field, points).unwrap_or_default();
        if self.others.is_empty() {
            return own(&self.field);
        }
        let variances: Vec<f64> =
            self.average(|member| own(member).iter().map(|sd| sd * sd).collect());
        let means = self.mean(field, points);
        let scatters = self.average(|member| {
            let values = member.values(field, points);
            values.iter().zip(&means).map(|(value, mean)| (value - mean).norm_sqr()).collect()
        });
        variances
            .iter()
            .zip(scatters)
            .map(|(variance, scatter)| variance.max(scatter).sqrt())
            .collect()
    }
}
