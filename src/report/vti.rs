//! A grid as VTK's XML image data, with its arrays appended as raw bytes.

use std::io::{self, Write};

use glam::{DVec3, USizeVec3};

use super::export::{Export, Quantity};
use super::grid::Grid;

/// The bits of `vtkGhostType` that hide a point and a cell.
const HIDDEN_POINT: u8 = 2;
const HIDDEN_CELL: u8 = 32;

impl Export<'_> {
    /// Points outside the domain are NaN and hidden, and so is each cell that touches one.
    pub fn vti(&self, grid: Grid, out: &mut impl Write) -> io::Result<usize> {
        let mut hidden: Vec<u8> = Vec::new();
        let outside = self.in_chunks(grid.points(), |_, inside| {
            hidden.extend(inside.iter().map(|&inside| if inside { 0 } else { HIDDEN_POINT }));
            Ok(())
        })?;
        let masks = [hidden_cells(grid, &hidden), hidden];
        let components =
            |quantity: Quantity| if let Quantity::Gradient(_) = quantity { 3 } else { 1 };
        let bytes = |quantity: Quantity| 8 * components(quantity) * grid.count();

        let triple = |vector: DVec3| format!("{:?} {:?} {:?}", vector.x, vector.y, vector.z);
        let (last, steps) = (grid.counts - 1, grid.bounds.extent() / grid.cells().as_dvec3());
        let (extent, mut offset) = (format!("0 {} 0 {} 0 {}", last.x, last.y, last.z), 0);
        let spacing =
            DVec3::select(steps.cmpgt(DVec3::ZERO), steps, DVec3::splat(steps.max_element()));
        // A name is an identifier of a formula, so it needs no escaping.
        let mut array = |kind: &str, name: &str, components: usize, bytes: usize| {
            offset += 8 + bytes;
            format!(
                "<DataArray type=\"{kind}\" Name=\"{name}\" NumberOfComponents=\"{components}\" format=\"appended\" offset=\"{}\"/>\n",
                offset - 8 - bytes
            )
        };
        let [cell_mask, point_mask] =
            masks.each_ref().map(|mask| array("UInt8", "vtkGhostType", 1, mask.len()));
        let arrays = self.quantities.iter().map(|&quantity| {
            array("Float64", &self.name(quantity), components(quantity), bytes(quantity))
        });
        let arrays: String = arrays.collect();
        write!(
            out,
            "<?xml version=\"1.0\"?>\n\
             <VTKFile type=\"ImageData\" version=\"1.0\" byte_order=\"LittleEndian\" header_type=\"UInt64\">\n\
             <ImageData WholeExtent=\"{extent}\" Origin=\"{}\" Spacing=\"{}\">\n<Piece Extent=\"{extent}\">\n\
             <PointData Scalars=\"{}\">\n{arrays}{point_mask}</PointData>\n<CellData>\n{cell_mask}</CellData>\n\
             </Piece>\n</ImageData>\n<AppendedData encoding=\"raw\">\n_",
            triple(grid.bounds.min),
            triple(spacing),
            self.name(self.quantities[0]),
        )?;

        for mask in &masks {
            out.write_all(&(mask.len() as u64).to_le_bytes())?;
            out.write_all(mask)?;
        }
        for &quantity in &self.quantities {
            out.write_all(&(bytes(quantity) as u64).to_le_bytes())?;
            self.in_chunks(grid.points(), |points, inside| {
                let values = self.evaluate(quantity, points, inside);
                let mut numbers = values
                    .iter()
                    .flat_map(|value| value.to_array().into_iter().take(components(quantity)));
                numbers.try_for_each(|number| out.write_all(&number.to_le_bytes()))
            })?;
        }
        out.write_all(b"\n</AppendedData>\n</VTKFile>\n")?;
        out.flush().map(|()| outside)
    }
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
