//! The model file: a field and its geometry, as safetensors. `docs/outputs.md` gives the format.

use std::collections::HashMap;
use std::path::Path;

use faer::MatRef;
use glam::DVec3;
use num_complex::Complex64;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use super::{Architecture, Blur, Field, Frame, Network, Patch, Potential, Solution, Terms};
use crate::error::{Error, Result};
use crate::geometry::{Region, Shape, Sides};
use crate::limits;

/// The one key of the file's metadata. With several, their order and so the bytes would vary.
const KEY: &str = "gpupinn";
const VERSION: u64 = 2;
const SPREAD: &str = "spread";

/// All that `eval` needs.
pub struct Model {
    pub(crate) field: Field,
    /// Those of further seeds. Its values are the mean of all.
    pub(crate) others: Vec<Field>,
    /// The names of the unknown fields.
    pub(crate) unknowns: Vec<String>,
    pub(crate) domain: Region,
    /// Named shapes, to outline in pictures.
    pub(crate) regions: Vec<(String, Shape)>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    version: u64,
    patches: Vec<PatchHeader>,
    sides: Sides,
    unknowns: Vec<String>,
    blurs: Vec<Blur>,
    domain: Shape,
    regions: Vec<(String, Shape)>,
}

#[derive(Serialize, Deserialize)]
struct PatchHeader {
    architecture: Architecture,
    frame: Frame,
    terms: Vec<Terms>,
    known: Vec<Potential>,
}

impl PatchHeader {
    /// The name and the shape of each tensor, in the order of [`Solution::parameters`].
    fn tensors(&self, patch: usize) -> Vec<(String, Vec<usize>)> {
        let layers = self.architecture.layers().enumerate().flat_map(|(ix, layer)| {
            [
                (format!("layers.{ix}.weight"), vec![layer.neurons, layer.inputs]),
                (format!("layers.{ix}.bias"), vec![layer.neurons]),
            ]
        });
        let terms = self.terms.iter().map(Terms::count).sum();
        let amplitudes = ("amplitudes".to_string(), vec![self.architecture.outputs, terms]);
        let all = layers.chain((terms > 0).then_some(amplitudes));
        all.map(|(name, shape)| (format!("patches.{patch}.{name}"), shape)).collect()
    }

    fn is_sound(&self, dims: usize) -> bool {
        let Architecture { outputs, depth, width, .. } = self.architecture;
        self.architecture.dims == dims
            && (1..=super::MAX_OUTPUTS).contains(&outputs)
            && (1..=limits::DEPTH).contains(&depth)
            && (1..=limits::PLANE_WAVES).contains(&width)
            && self.frame.half.min_element() > 0.0
    }
}

impl Model {
    pub const FILE: &str = "model.safetensors";

    /// 2 or 3.
    pub fn dims(&self) -> usize {
        self.domain.bounds.dims()
    }

    /// u at each point, or NaN outside the domain. A point of the plane has z = 0.
    pub fn values(&self, points: &[[f64; 3]]) -> Vec<Complex64> {
        let points: Vec<DVec3> = points.iter().map(|&point| point.into()).collect();
        let values = self.mean(0, &points).into_iter().zip(points);
        values
            .map(
                |(value, point)| {
                    if self.domain.covers(point) { value } else { f64::NAN * Complex64::I }
                },
            )
            .collect()
    }

    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>> {
        let Field { sides, solution, spread, blurs } = &self.field;
        let patch = |patch: &Patch| PatchHeader {
            architecture: patch.network.architecture,
            frame: patch.frame,
            terms: patch.terms.to_vec(),
            known: patch.known.to_vec(),
        };
        let header = Header {
            version: VERSION,
            patches: solution.patches.iter().map(patch).collect(),
            sides: sides.clone(),
            unknowns: self.unknowns.clone(),
            blurs: blurs.clone(),
            domain: self.domain.shape.clone(),
            regions: self.regions.clone(),
        };
        // Unknown constants have done their work, and are in the report.
        let count = solution.constant_range().start;
        let mut shapes: Vec<_> =
            header.patches.iter().enumerate().flat_map(|(ix, patch)| patch.tensors(ix)).collect();
        shapes
            .extend(spread.iter().map(|spread| (SPREAD.to_string(), vec![spread.ncols(), count])));
        let columns = spread.iter().flat_map(|spread| spread.subrows(0, count).col_iter());
        let numbers = solution.parameters().into_iter().take(count);
        let bytes: Vec<u8> = (numbers.chain(columns.flat_map(|column| column.iter().copied())))
            .flat_map(f64::to_le_bytes)
            .collect();
        let mut rest = &bytes[..];
        let view = |(name, shape): (String, Vec<usize>)| {
            let data = rest
                .split_off(..8 * shape.iter().product::<usize>())
                .expect("the shapes add up to the numbers");
            (
                name,
                TensorView::new(Dtype::F64, shape, data)
                    .expect("the length follows from the shape"),
            )
        };
        let header = serde_json::to_string(&header).expect("the header is plain data");
        safetensors::serialize(
            shapes.into_iter().map(view),
            Some(HashMap::from([(KEY.into(), header)])),
        )
        .map_err(|error| Error::Run(format!("cannot store the model: {error}")))
    }

    pub(super) fn read(path: &Path) -> Result<Self> {
        let bytes = crate::files::read(path, limits::MODEL_BYTES).map_err(|error| {
            Error::Input(format!("cannot read the model {}: {error}", path.display()))
        })?;
        Self::from_bytes(&bytes).map_err(|cause| {
            Error::Input(format!("{} is not a usable gpupinn model: {cause}", path.display()))
        })
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self, Box<dyn std::error::Error>> {
        let (_, metadata) = SafeTensors::read_metadata(bytes)?;
        let header = metadata
            .metadata()
            .as_ref()
            .and_then(|all| all.get(KEY))
            .ok_or("it has no gpupinn header")?;
        let header: serde_json::Value = serde_json::from_str(header)?;
        if header["version"] != VERSION {
            return Err(format!(
                "its format is version {}, and this gpupinn reads version {VERSION}",
                header["version"]
            )
            .into());
        }
        let Header { patches, sides, unknowns, blurs, domain, regions, .. } =
            serde_json::from_value(header)?;
        let side_count = sides.within.len();
        if side_count == 0
            || !regions.iter().map(|region| &region.1).chain([&domain]).all(Shape::is_in_range)
            || patches.len() != side_count + unknowns.len()
            || !patches.iter().all(|patch| patch.is_sound(domain.dims()))
            || !unknowns.iter().all(|name| name.chars().all(|c| c.is_alphanumeric() || c == '_'))
            || !patches[..side_count]
                .iter()
                .all(|patch| patch.architecture.outputs == patches[0].architecture.outputs)
        {
            return Err("its shapes, its networks or their frames are out of range".into());
        }

        let file = SafeTensors::deserialize(bytes)?;
        let mut solution =
            Solution { patches: Vec::new(), sides: side_count, constants: Vec::new() };
        for (ix, patch) in patches.into_iter().enumerate() {
            let mut weights = Vec::new();
            for (name, shape) in patch.tensors(ix) {
                weights.extend(numbers(&name, &file.tensor(&name)?, &shape)?);
            }
            let PatchHeader { architecture, frame, terms, known } = patch;
            solution.patches.push(Patch {
                frame,
                amplitudes: weights.split_off(architecture.parameters()),
                network: Network { architecture, weights },
                terms: terms.into(),
                known: known.into(),
            });
        }
        let spread = file.tensor(SPREAD).ok().map(|view| {
            let (columns, count) = (view.shape().first().copied().unwrap_or(0), solution.count());
            let numbers = numbers(SPREAD, &view, &[columns, count])?;
            Ok::<_, String>(MatRef::from_column_major_slice(&numbers, count, columns).to_owned())
        });
        let field = Field { sides, spread: spread.transpose()?, solution, blurs };
        Ok(Self {
            field,
            others: Vec::new(),
            unknowns,
            domain: Region::new(domain).ok_or("its domain is empty")?,
            regions,
        })
    }
}

fn numbers(name: &str, view: &TensorView, shape: &[usize]) -> Result<Vec<f64>, String> {
    let numbers: Vec<f64> =
        view.data().as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect();
    if view.dtype() != Dtype::F64
        || view.shape() != shape
        || !numbers.iter().all(|number| number.is_finite())
    {
        return Err(format!(
            "the tensor {name} must hold finite F64 numbers in the shape {shape:?}"
        ));
    }
    Ok(numbers)
}
