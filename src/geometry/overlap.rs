//! How a box lies to a shape.

use super::{Bounds, Shape};

/// `Outside` and `Inside` are certain. In the order of the variants, a union is the greatest of
/// its operands and an intersection the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Overlap {
    Outside,
    /// The outline may pass through the box.
    Partly,
    Inside,
}

impl Overlap {
    /// For a convex primitive, which holds the box if it holds the corners.
    pub(super) fn convex(is_apart: bool, holds_corners: bool) -> Self {
        match (is_apart, holds_corners) {
            (true, _) => Overlap::Outside,
            (_, true) => Overlap::Inside,
            _ => Overlap::Partly,
        }
    }

    fn complement(self) -> Self {
        match self {
            Overlap::Outside => Overlap::Inside,
            Overlap::Partly => Overlap::Partly,
            Overlap::Inside => Overlap::Outside,
        }
    }
}

impl Shape {
    pub const NOTHING: Shape = Shape::Union(Vec::new());
    pub const EVERYTHING: Shape = Shape::Intersection(Vec::new());

    /// A shape that is the same within the box, without the primitives whose outlines miss it.
    pub fn restricted(&self, bounds: Bounds) -> Shape {
        let each = |operands: &[Shape], neutral: Overlap| -> Vec<Shape> {
            let kept = operands.iter().filter(|operand| operand.overlap(bounds) != neutral);
            kept.map(|operand| operand.restricted(bounds)).collect()
        };
        match (self.overlap(bounds), self) {
            (Overlap::Outside, _) => Shape::NOTHING,
            (Overlap::Inside, _) => Shape::EVERYTHING,
            (_, Shape::Union(operands)) => Shape::Union(each(operands, Overlap::Outside)),
            (_, Shape::Intersection(operands)) => {
                Shape::Intersection(each(operands, Overlap::Inside))
            }
            (_, Shape::Difference(operands)) => Shape::Difference(
                [vec![operands[0].restricted(bounds)], each(&operands[1..], Overlap::Outside)]
                    .concat(),
            ),
            _ => self.clone(),
        }
    }

    /// A box that holds what the shape has of `bounds`, and not much more. What lies within `slack`
    /// of its faces does not count.
    pub fn tight_bounds(&self, mut bounds: Bounds, slack: f64) -> Bounds {
        const BISECTIONS: usize = 6;
        const PASSES: usize = 4;
        let dims = bounds.dims();
        for _ in 0..PASSES {
            let before = bounds.extent();
            for (axis, end) in (0..dims).flat_map(|axis| [(axis, 0), (axis, 1)]) {
                let inner = bounds.grown(-slack.min(0.25 * before.truncate().min_element()));
                let ends = [bounds.min[axis], bounds.max[axis]];
                let (mut empty, mut filled) = (ends[end], ends[1 - end]);
                for _ in 0..BISECTIONS {
                    let middle = empty.midpoint(filled);
                    let slab = inner.split(axis, middle)[end];
                    let is_empty =
                        slab.extent()[axis] > 0.0 && self.overlap(slab) == Overlap::Outside;
                    *(if is_empty { &mut empty } else { &mut filled }) = middle;
                }
                bounds = bounds.split(axis, empty)[1 - end];
            }
            if bounds.extent().cmpge(before / 2.0).all() {
                break;
            }
        }
        bounds
    }

    pub fn overlap(&self, bounds: Bounds) -> Overlap {
        let mut each = self.operands().iter().map(|operand| operand.overlap(bounds));
        match self {
            Shape::Ellipse(ellipse) => ellipse.overlap(bounds),
            Shape::Polygon(polygon) => polygon.overlap(bounds),
            Shape::Solid(solid) => solid.overlap(bounds),
            Shape::Union(_) => each.fold(Overlap::Outside, Ord::max),
            Shape::Intersection(_) => each.fold(Overlap::Inside, Ord::min),
            Shape::Difference(_) => {
                let first = each.next().unwrap_or(Overlap::Outside);
                each.map(Overlap::complement).fold(first, Ord::min)
            }
            Shape::Component(..) => match each.fold(Overlap::Inside, Ord::min) {
                Overlap::Inside if !self.contains(bounds.center()) => Overlap::Outside,
                overlap => overlap,
            },
        }
    }
}
