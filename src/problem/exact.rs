//! `exact`: a solution that is known as a formula of position.

use glam::DVec3;
use num_complex::Complex64 as C;

use super::reader::Reader;
use super::scene::Scene;
use super::spec::Expression;
use crate::error::Checked;
use crate::formula::{Context, Program};

pub struct Exact {
    /// Each gives the real part's numbers, then the imaginary part's.
    value: Program,
    gradient: Program,
    scene: Scene,
}

impl Exact {
    pub(super) fn read(reader: &mut Reader, stated: &Expression, scene: &Scene) -> Checked<Self> {
        let value = reader.expression(stated, Context::Plain)?;
        if reader.varies(value) || reader.uses_normal(value) {
            let message =
                "`exact` is a formula of position: it cannot use u, an unknown or the normal";
            return Err(stated.fault(message));
        }
        let graph = &mut reader.scope.graph;
        let parts = graph.both(value);
        let gradient = (0..6).map(|ix| graph.derivative(parts[ix / 3], ix % 3));
        let gradient = gradient.collect::<Checked<Vec<_>>>()?;
        let (value, gradient) = (graph.program(&parts), graph.program(&gradient));
        Ok(Self { value, gradient, scene: scene.clone() })
    }

    pub fn at(&self, point: DVec3) -> Checked<C> {
        let parts = self.value.finite_values(point.into(), &self.scene)?;
        Ok(C::new(parts[0], parts[1]))
    }

    /// The gradients of the real and the imaginary part, finite or not.
    pub fn gradient_at(&self, point: DVec3) -> [DVec3; 2] {
        let components = self.gradient.values(point.into(), &self.scene);
        [0, 3].map(|start| DVec3::from_slice(&components[start..]))
    }
}
