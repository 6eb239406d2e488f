//! The model file: a field and its geometry, as safetensors. `docs/outputs.md` gives the format.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use faer::MatRef;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use super::Model;
use super::cells::Cells;
use crate::error::{Error, Result};
use crate::geometry::{Region, Shape, Sides};
use crate::space::{
    Architecture, Blur, Body, Field, Frame, MAX_OUTPUTS, Patch, Potential, Solution, Space, Terms,
};
use crate::{files, limits};

/// The one key of the file's metadata. With several, their order and so the bytes would vary.
const KEY: &str = "gpupinn";
/// The version that is written, and the oldest that is read.
const VERSION: u64 = 3;
const OLDEST: u64 = 2;
const POSTERIOR: &str = "spread";
const AMPLITUDES: &str = "cells.amplitudes";
const DEVIATIONS: &str = "deviations";
/// The names of a reference's tensors start with this.
const REFERENCE: &str = "reference.";
/// safetensors takes 100 MB of metadata, in which each quote counts twice. A longer header is the
/// tensor of this name.
const LONG_HEADER: (usize, &str) = (40 << 20, "header");

/// Why some bytes are not a model.
type Damage = Box<dyn std::error::Error>;

/// A name and a shape.
type Tensor = (String, Vec<usize>);

#[derive(Serialize, Deserialize)]
struct Header {
    version: u64,
    patches: Vec<PatchHeader>,
    sides: Sides,
    unknowns: Vec<String>,
    blurs: Vec<Blur>,
    domain: Shape,
    regions: Vec<(String, Shape)>,
    /// With cells, there are no `patches`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cells: Option<Cells>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reference: Option<Cells>,
}

#[derive(Serialize, Deserialize)]
struct PatchHeader {
    architecture: Architecture,
    frame: Frame,
    terms: Vec<Terms>,
    known: Vec<Potential>,
}

impl Header {
    fn of(model: &Model) -> Self {
        let patch = |patch: &Patch| PatchHeader {
            architecture: patch.architecture(),
            frame: patch.frame,
            terms: patch.terms.families.to_vec(),
            known: patch.known.potentials.clone(),
        };
        let (space, cells) = (&model.field.solution.space, Cells::of(&model.field.solution.space));
        Self {
            version: VERSION,
            patches: space.patches().iter().filter(|_| cells.is_none()).map(patch).collect(),
            cells,
            reference: model.field.reference.as_ref().and_then(|it| Cells::of(&it.solution.space)),
            sides: model.field.sides.clone(),
            unknowns: model.unknowns.clone(),
            blurs: model.field.blurs.clone(),
            domain: model.domain.shape.clone(),
            regions: model.regions.clone(),
        }
    }

    fn read(file: &[u8]) -> Result<Self, Damage> {
        let (_, metadata) = SafeTensors::read_metadata(file)?;
        let tensors = SafeTensors::deserialize(file)?;
        let short = metadata.metadata().as_ref().and_then(|all| all.get(KEY)).map(String::as_bytes);
        let text = tensors.tensor(LONG_HEADER.1).ok().map(|long| long.data()).or(short);
        let json: serde_json::Value =
            serde_json::from_slice(text.ok_or("it has no gpupinn header")?)?;
        let version = &json["version"];
        if !version.as_u64().is_some_and(|version| (OLDEST..=VERSION).contains(&version)) {
            let cause = format!(
                "its format is version {version}, and this gpupinn reads versions {OLDEST} to {VERSION}"
            );
            return Err(cause.into());
        }
        let header: Self = serde_json::from_value(json)?;
        if !header.is_sound() {
            return Err("its shapes, its networks or their frames are out of range".into());
        }
        Ok(header)
    }

    /// Those of the parameters.
    fn tensors(&self) -> Vec<Tensor> {
        let cells = self.cells.iter().map(|cells| amplitudes(cells, ""));
        self.patches
            .iter()
            .enumerate()
            .flat_map(|(ix, patch)| patch.tensors(ix))
            .chain(cells)
            .collect()
    }

    fn is_sound(&self) -> bool {
        let Self { patches, unknowns, domain, regions, .. } = self;
        let sides = self.sides.within.len();
        let outputs = |patch: &PatchHeader| patch.architecture.outputs;
        // Exports put these names into CSV and XML as they are.
        let is_word = |name: &String| name.chars().all(|c| c.is_alphanumeric() || c == '_');
        sides > 0
            && domain.is_in_range()
            && regions.iter().all(|(_, shape)| shape.is_in_range())
            && self.sides.is_sound()
            && unknowns.iter().all(is_word)
            && self
                .reference
                .iter()
                .all(|it| unknowns.is_empty() && it.is_sound(domain.dims(), sides))
            && match &self.cells {
                Some(cells) => {
                    patches.is_empty()
                        && unknowns.is_empty()
                        && cells.is_sound(domain.dims(), sides)
                }
                None => {
                    patches.len() == sides + unknowns.len()
                        && patches.iter().all(|patch| patch.is_sound(domain.dims()))
                        && patches[..sides]
                            .iter()
                            .all(|patch| outputs(patch) == outputs(&patches[0]))
                }
            }
    }
}

impl PatchHeader {
    /// The name and the shape of each tensor, in the order of the parameters.
    fn tensors(&self, patch: usize) -> Vec<Tensor> {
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
            && (1..=MAX_OUTPUTS).contains(&outputs)
            && (1..=limits::DEPTH).contains(&depth)
            && (1..=limits::DENSE_NEURONS).contains(&width)
            && self.terms.iter().all(Terms::is_sound)
            && self.frame.half.min_element() > 0.0
    }

    fn into_patch(self) -> Patch {
        let known = Arc::new(self.known.into_iter().collect());
        Patch::new(self.frame, Body::Network(self.architecture), self.terms.into(), known)
    }
}

impl Model {
    /// Whether a model's shapes and known fields leave room for its parameters, within the limit
    /// on what is read.
    pub(crate) fn has_room(contents: &impl Serialize) -> bool {
        struct Room(u64);
        impl io::Write for Room {
            fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
                self.0 =
                    self.0.checked_sub(bytes.len() as u64).ok_or(io::ErrorKind::StorageFull)?;
                Ok(bytes.len())
            }

            fn flush(&mut self) -> io::Result<()> {
                Ok(())
            }
        }
        serde_json::to_writer(Room(limits::MODEL_BYTES / 2), contents).is_ok()
    }

    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>> {
        self.to_bytes_with(LONG_HEADER.0)
    }

    pub(crate) fn to_bytes_with(&self, longest_header: usize) -> Result<Vec<u8>> {
        let header = Header::of(self);
        let (mut shapes, mut numbers) = (header.tensors(), Vec::new());
        store(&self.field, "", &mut shapes, &mut numbers);
        if let Some((field, cells)) = self.field.reference.as_ref().zip(header.reference.as_ref()) {
            shapes.push(amplitudes(cells, REFERENCE));
            store(field, REFERENCE, &mut shapes, &mut numbers);
        }
        let bytes: Vec<u8> = numbers.into_iter().flat_map(f64::to_le_bytes).collect();
        let mut rest = &bytes[..];
        let view = |(name, shape): Tensor| {
            let length = size_of::<f64>() * shape.iter().product::<usize>();
            let data = rest.split_off(..length).expect("the shapes add up to the numbers");
            let view = TensorView::new(Dtype::F64, shape, data);
            (name, view.expect("the length follows from the shape"))
        };
        let header = serde_json::to_string(&header).expect("the header is plain data");
        let (short, long) = match header.len() > longest_header {
            true => (format!("{{\"version\":{VERSION}}}"), Some(header.into_bytes())),
            false => (header, None),
        };
        let long = long.iter().flat_map(|text| TensorView::new(Dtype::U8, vec![text.len()], text));
        safetensors::serialize(
            shapes.into_iter().map(view).chain(long.map(|view| (LONG_HEADER.1.into(), view))),
            Some(HashMap::from([(KEY.into(), short)])),
        )
        .map_err(|error| Error::Run(format!("cannot store the model: {error}")))
    }

    pub(crate) fn read(path: &Path) -> Result<Self> {
        let bytes = files::read(path, limits::MODEL_BYTES).map_err(|error| {
            Error::Input(format!("cannot read the model {}: {error}", path.display()))
        })?;
        Self::from_bytes(&bytes).map_err(|cause| {
            Error::Input(format!("{} is not a usable gpupinn model: {cause}", path.display()))
        })
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self, Damage> {
        let (header, file) = (Header::read(bytes)?, SafeTensors::deserialize(bytes)?);
        let tensors = header.tensors();
        let Header { patches, cells, reference, sides, unknowns, blurs, domain, regions, .. } =
            header;
        let networks = || {
            let patches = patches.into_iter().map(PatchHeader::into_patch).collect();
            Space::new(patches, sides.within.len(), Vec::new())
        };
        let field =
            load(&file, "", tensors, cells.map_or_else(networks, Cells::into_space), &sides)?;
        let reference = reference.map(|cells| {
            load(&file, REFERENCE, vec![amplitudes(&cells, REFERENCE)], cells.into_space(), &sides)
        });
        let reference = reference.transpose()?.filter(Field::has_uncertainty).map(Arc::new);
        Ok(Self {
            field: Field { reference, blurs, ..field },
            others: Vec::new(),
            unknowns,
            domain: Region::new(domain).ok_or("its domain is empty")?,
            regions,
        })
    }
}

fn amplitudes(cells: &Cells, prefix: &str) -> Tensor {
    (format!("{prefix}{AMPLITUDES}"), vec![cells.parameters()])
}

/// Adds a field's parameters, whose `shapes` are there already, and the tensors of its uncertainty.
fn store(field: &Field, prefix: &str, shapes: &mut Vec<Tensor>, numbers: &mut Vec<f64>) {
    // Unknown constants have done their work, and are in the report.
    let count = field.solution.space.constant_range().start;
    numbers.extend(&field.solution.parameters[..count]);
    if let Some(samples) = &field.posterior {
        shapes.push((format!("{prefix}{POSTERIOR}"), vec![samples.ncols(), count]));
        numbers.extend(samples.subrows(0, count).col_iter().flat_map(|sample| sample.iter()));
    }
    if !field.deviations.is_empty() {
        shapes.push((format!("{prefix}{DEVIATIONS}"), vec![field.deviations.len()]));
        numbers.extend(&field.deviations);
    }
}

/// The field whose parameters are in these `tensors`.
fn load(
    file: &SafeTensors,
    prefix: &str,
    tensors: Vec<Tensor>,
    space: Space,
    sides: &Sides,
) -> Result<Field, Damage> {
    let mut parameters = Vec::new();
    for (name, shape) in tensors {
        parameters.extend(numbers(&name, &file.tensor(&name)?, &shape)?);
    }
    let mut field = Field::new(sides.clone(), Solution { space: space.into(), parameters });
    let [posterior, deviations] = [POSTERIOR, DEVIATIONS].map(|name| format!("{prefix}{name}"));
    if let Ok(view) = file.tensor(&posterior) {
        // A sample is a row of the tensor, and a column of the matrix.
        let (samples, count) =
            (view.shape().first().copied().unwrap_or(0), field.solution.parameters.len());
        let numbers = numbers(&posterior, &view, &[samples, count])?;
        field.posterior =
            Some(MatRef::from_column_major_slice(&numbers, count, samples).to_owned());
    }
    if let Ok(view) = file.tensor(&deviations) {
        field.deviations = numbers(&deviations, &view, &[field.solution.space.patches().len()])?;
    }
    Ok(field)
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
