//! The part of a model's header that describes cells. Pieces share their layers and their sides'
//! known fields.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::limits;
use crate::space::{
    Basis, Body, Frame, Known, MAX_OUTPUTS, Patch, Potential, SineLayer, Space, Terms, Tree,
};

#[derive(Serialize, Deserialize)]
pub struct Cells {
    tree: Tree,
    layers: Vec<Arc<SineLayer>>,
    /// For each side.
    known: Vec<Vec<Potential>>,
    /// One for each of the tree's supports.
    pieces: Vec<Piece>,
}

#[derive(Serialize, Deserialize)]
struct Piece {
    layer: usize,
    frame: Frame,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    terms: Vec<Terms>,
}

impl Cells {
    pub fn of(space: &Space) -> Option<Self> {
        let tree = space.tree.clone()?;
        let (mut layers, mut known, mut pieces) =
            (Vec::new(), vec![Vec::new(); space.sides], Vec::new());
        for (patch, support) in space.patches().iter().zip(&tree.supports) {
            let Body::Layer(own) = &patch.body else { return None };
            let layer =
                layers.iter().position(|other| Arc::ptr_eq(own, other)).unwrap_or_else(|| {
                    layers.push(own.clone());
                    layers.len() - 1
                });
            if known[support.side].is_empty() {
                known[support.side].clone_from(&patch.known.potentials);
            }
            pieces.push(Piece { layer, frame: patch.frame, terms: patch.terms.families.to_vec() });
        }
        Some(Self { tree, layers, known, pieces })
    }

    pub fn parameters(&self) -> usize {
        let own = |Piece { layer, terms, .. }: &Piece| {
            self.layers[*layer].parameters()
                + self.layers[*layer].outputs * terms.iter().map(Terms::count).sum::<usize>()
        };
        self.pieces.iter().map(own).sum()
    }

    pub fn is_sound(&self, dims: usize, sides: usize) -> bool {
        let is_sound = |layer: &Arc<SineLayer>| {
            layer.dims == dims
                && layer.outputs == self.layers[0].outputs
                && (1..=MAX_OUTPUTS).contains(&layer.outputs)
                && layer.runs.len() <= limits::DENSE_NEURONS
                && (1..=limits::DENSE_NEURONS).contains(&layer.neurons())
        };
        self.tree.is_sound(sides)
            && self.known.len() == sides
            && !self.pieces.is_empty()
            && self.pieces.len() == self.tree.supports.len()
            && self.layers.iter().all(is_sound)
            && self.pieces.iter().all(|it| {
                it.layer < self.layers.len()
                    && it.terms.iter().all(Terms::is_sound)
                    && it.frame.half.min_element() > 0.0
            })
    }

    pub fn into_space(self) -> Space {
        let known: Vec<Arc<Known>> =
            self.known.into_iter().map(|own| Arc::new(own.into_iter().collect())).collect();
        let patches = self.pieces.into_iter().zip(&self.tree.supports).map(|(piece, support)| {
            let body = Body::Layer(self.layers[piece.layer].clone());
            Patch::new(piece.frame, body, piece.terms.into(), known[support.side].clone())
        });
        Space::new(patches.collect(), known.len(), Vec::new()).on_cells(self.tree)
    }
}
