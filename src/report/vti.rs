//! A grid as VTK's XML image data, with its arrays appended as raw bytes.

use std::io::{self, Write};

use glam::{DVec3, USizeVec3};

use super::export::{Export, Quantity};
use super::grid::Grid;

/// The bits of `vtkGhostType` that hide a point and a cell.
const HIDDEN_POINT: u8 = 2;
const HIDDEN_CELL: u8 = 32;
const MASK: &str = "vtkGhostType";
/// VTK's vectors have three components, in the plane too.
const DIMS: usize = 3;

impl Export<'_> {
    /// Points outside the domain are NaN and hidden, and so is each cell that touches one.
    pub fn vti(&self, grid: Grid, out: &mut impl Write) -> io::Result<usize> {
        let mut hidden: Vec<u8> = Vec::new();
        let outside = self.in_chunks(grid.points(), |_, inside| {
            hidden.extend(inside.iter().map(|&inside| if inside { 0 } else { HIDDEN_POINT }));
            Ok(())
        })?;
        out.write_all(self.opening(grid).as_bytes())?;
        for mask in [hidden_cells(grid, &hidden), hidden] {
            out.write_all(&(mask.len() as u64).to_le_bytes())?;
            out.write_all(&mask)?;
        }
        for &quantity in &self.quantities {
            out.write_all(&(bytes(quantity, grid) as u64).to_le_bytes())?;
            self.in_chunks(grid.points(), |points, inside| {
                let values = self.evaluate(quantity, points, inside);
                let mut numbers = values
                    .iter()
                    .flat_map(|value| value.to_array().into_iter().take(quantity.components(DIMS)));
                numbers.try_for_each(|number| out.write_all(&number.to_le_bytes()))
            })?;
        }
        out.write_all(b"\n</AppendedData>\n</VTKFile>\n").map(|()| outside)
    }

    /// The XML up to the appended arrays: the cells' mask, the points' mask, and the quantities.
    /// Each of them starts with its length in bytes, as a u64.
    fn opening(&self, grid: Grid) -> String {
        let mut offset = 0;
        // A name is an identifier of a formula, so it needs no escaping.
        let mut array = |kind: &str, name: &str, components: usize, bytes: usize| {
            let element = format!(
                "<DataArray type=\"{kind}\" Name=\"{name}\" NumberOfComponents=\"{components}\" \
                 format=\"appended\" offset=\"{offset}\"/>\n"
            );
            offset += size_of::<u64>() + bytes;
            element
        };
        let cell_mask = array("UInt8", MASK, 1, grid.cells().element_product());
        let point_mask = array("UInt8", MASK, 1, grid.count());
        let arrays = self.quantities.iter().map(|&quantity| {
            array("Float64", &self.name(quantity), quantity.components(DIMS), bytes(quantity, grid))
        });
        let arrays: String = arrays.collect();

        let last = grid.counts - 1;
        let extent = format!("0 {} 0 {} 0 {}", last.x, last.y, last.z);
        // Even an axis of one point needs a spacing above zero.
        let steps = grid.bounds.extent() / grid.cells().as_dvec3();
        let spacing =
            DVec3::select(steps.cmpgt(DVec3::ZERO), steps, DVec3::splat(steps.max_element()));
        let [origin, spacing] =
            [grid.bounds.min, spacing].map(|DVec3 { x, y, z }| format!("{x:?} {y:?} {z:?}"));
        let scalars = self.name(self.quantities[0]);
        format!(
            "<?xml version=\"1.0\"?>\n\
             <VTKFile type=\"ImageData\" version=\"1.0\" byte_order=\"LittleEndian\" \
             header_type=\"UInt64\">\n\
             <ImageData WholeExtent=\"{extent}\" Origin=\"{origin}\" Spacing=\"{spacing}\">\n\
             <Piece Extent=\"{extent}\">\n\
             <PointData Scalars=\"{scalars}\">\n{arrays}{point_mask}</PointData>\n\
             <CellData>\n{cell_mask}</CellData>\n\
             </Piece>\n</ImageData>\n<AppendedData encoding=\"raw\">\n_"
        )
    }
}

fn bytes(quantity: Quantity, grid: Grid) -> usize {
    size_of::<f64>() * quantity.components(DIMS) * grid.count()
}

fn hidden_cells(grid: Grid, points: &[u8]) -> Vec<u8> {
    let (cells, counts) = (grid.cells(), grid.counts);
    let cell = |ix: usize| {
        let first = USizeVec3::new(ix % cells.x, ix / cells.x % cells.y, ix / (cells.x * cells.y));
        let mut corners = (0..8).map(|bits| {
            (first + USizeVec3::new(bits & 1, bits >> 1 & 1, bits >> 2)).min(counts - 1)
        });
        if corners.any(|at| points[at.x + counts.x * (at.y + counts.y * at.z)] != 0) {
            HIDDEN_CELL
        } else {
            0
        }
    };
    (0..cells.element_product()).map(cell).collect()
}
