//! Row scaling: the factor that brings each residual to the units of u.

use super::block::{Block, Linear, Role};
use crate::formula::Slot;
use crate::space::{Frame, Order, Row, Space};

/// A row whose operator is smaller than this share of its block's median is not scaled up
/// further. Where an operator vanishes, its rows say little and would be mostly rounding. One that
/// changes in training may only vanish for now, and gets the second share.
const LEAST_SIZE: [f64; 2] = [1e-3, 0.5];

/// A row's size over that of its second-order part counts up to this many times its block's median.
/// At a steep step of a coefficient, the first-order factor is huge, and yet a residual there
/// is a source like any other.
const MOST_RATIO: f64 = 4.0;

/// The natural units of one patch.
#[derive(Clone, Copy, Debug)]
pub struct PatchScaling {
    pub frame: Frame,
    /// Rows are measured by what they make of a wave of this frequency in the frame.
    pub frequency: f64,
    /// The side's factor of the flux, in units common to all sides.
    pub conductance: f64,
    /// The conductance of its best way to a place where u is held. If that is lower than its
    /// own, the side floats: a small error in its flux shifts all of it.
    pub path_conductance: f64,
}

impl PatchScaling {
    pub fn stiffness(&self) -> f64 {
        self.conductance / self.path_conductance
    }
}

/// Brings every residual to units of u. The equation, the conditions and the data then each add
/// their mean square to the loss, the equation's residuals times `equation`.
#[derive(Clone, Debug)]
pub struct RowScaling {
    /// For each patch.
    pub patches: Vec<PatchScaling>,
    /// The expected size of u.
    pub unit: f64,
    pub equation: f64,
}

impl RowScaling {
    /// The factor for each row of a block, but for the block's weight.
    pub(super) fn scales(&self, block: &Block, linear: &Linear, space: &Space) -> Vec<f64> {
        let mut functions = block.functions();
        // A statement about an unknown field alone is in that field's units.
        let holds_u = functions[0].field == 0;
        functions.retain(|function| function.field == 0 || !holds_u);
        let size = |row: usize, function: Slot| {
            let patch = &self.patches[block.patch(function, space)];
            let frame =
                Frame { scale: if holds_u { self.unit } else { patch.frame.scale }, ..patch.frame };
            let Row { factors: [a, b], .. } = Row::new(
                &frame,
                block.points[row],
                &linear.operators(row, function),
                block.order(),
            );
            let (first, second) =
                (a.first.length().hypot(b.first.length()), a.second.hypot(b.second));
            let principal = patch.frequency * patch.frequency * second;
            (
                a.value.hypot(b.value) + patch.frequency * (first + patch.frequency * second),
                principal,
            )
        };
        let largest = |row: usize| {
            let sizes = functions.iter().map(|&function| size(row, function));
            sizes.fold((0.0, 0.0), |a, b| if b.0 > a.0 { b } else { a })
        };
        let sizes: Vec<(f64, f64)> = (0..block.points.len()).map(largest).collect();
        let median = |of: fn(&(f64, f64)) -> f64| {
            let even = sizes.iter().zip(&block.shares).filter(|(_, share)| **share >= 1.0);
            let mut sorted: Vec<f64> =
                even.map(|it| of(it.0)).filter(|it| it.is_normal()).collect();
            let middle = sorted.len() / 2;
            (middle < sorted.len())
                .then(|| *sorted.select_nth_unstable_by(middle, f64::total_cmp).1)
        };
        let share = LEAST_SIZE[usize::from(block.statement.varies())];
        let least = median(|size| size.0).map_or(self.unit, |median| share * median);
        let most_ratio = median(|size| size.0 / size.1).map_or(f64::NAN, |it| MOST_RATIO * it);
        let boost = Self::boost(&self.patches, block);
        let capped = |(size, principal): (f64, f64)| match principal > 0.0 {
            true => size.min(most_ratio * principal),
            false => size,
        };
        sizes.into_iter().map(|size| boost / capped(size).max(least)).collect()
    }

    /// How much more a residual of this block moves u than its size suggests.
    pub fn boost(patches: &[PatchScaling], block: &Block) -> f64 {
        let [a, b] = block.sides.map(|side| &patches[side]);
        let conductance = match block.order() {
            _ if block.role == Role::Data => return 1.0,
            Order::Full => a.conductance.max(b.conductance),
            Order::Value => a.conductance.min(b.conductance),
        };
        (conductance / a.path_conductance.max(b.path_conductance)).max(1.0)
    }
}
