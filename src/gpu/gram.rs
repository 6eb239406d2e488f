//! Q'Q and Q'r on the device, for Q = J or, given a basis T, Q = J T.

use bytemuck::{Pod, Zeroable};
use faer::{Mat, MatRef};
use wgpu::Buffer;

use super::device::Dispatch;
use super::kernel::{Kernel, Product};
use super::self_test;
use super::session::Session;
use super::submit::{Staging, Work};
use crate::error::Result;

/// Invocations along each side of a workgroup of `multiply.wgsl`.
pub(super) const SIDE: usize = 8;
/// Q is kept between calls up to this size. Past it, batches are computed again when needed.
const KEPT_BYTES: usize = 512 << 20;

/// Mirrors `Sizes` in `shaders/multiply.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Sizes {
    pub rows: u32,
    pub columns: u32,
    pub inner: u32,
    pub unused: u32,
}

/// The dispatches for one batch.
struct Part {
    jacobian: Dispatch,
    change_basis: Dispatch,
    square: Dispatch,
    project: Dispatch,
    q: Buffer,
    /// Whether `q` is this batch's alone.
    kept: bool,
}

/// All matrices here have their columns in the device's layout of the weights.
pub struct Gram<'a> {
    session: &'a Session<'a>,
    parts: Vec<Part>,
    jacobian: Buffer,
    basis: Buffer,
    has_basis: bool,
    square: Buffer,
    residuals: Buffer,
    projection: Buffer,
    staging: Staging,
}

/// A row of R or of Q'R.
type Line = [f32; Gram::COLUMNS];

impl<'a> Gram<'a> {
    /// The width of a workgroup's tile, so fewer columns would cost the same.
    pub const COLUMNS: usize = 4 * SIDE;

    /// `None` if the square matrix is larger than a buffer may be, or the device gets it wrong.
    pub fn new(session: &'a Session) -> Result<Option<Self>> {
        let fits = 4 * session.layout.len().pow(2) <= session.gpu.binding_limit();
        Ok((fits && self_test::trusts_algebra(session)?)
            .then(|| Self::keeping(session, KEPT_BYTES)))
    }

    pub(super) fn keeping(session: &'a Session, kept_bytes: usize) -> Self {
        let (gpu, len, largest) = (session.gpu, session.layout.len(), session.largest_batch());
        let [jacobian, spare] =
            ["jacobian", "spare Q"].map(|label| gpu.storage::<f32>(label, largest * len));
        let [basis, square] = ["basis", "Q'Q"].map(|label| gpu.storage::<f32>(label, len * len));
        let residuals = gpu.storage::<Line>("residuals", largest);
        let projection = gpu.storage::<Line>("Q'r", len);
        let multiply = |transposed, [rows, columns, inner]: [usize; 3], [a, b, c]: [&Buffer; 3]| {
            let sizes = Sizes {
                rows: rows as u32,
                columns: columns as u32,
                inner: inner as u32,
                unused: 0,
            };
            let groups = [columns, rows].map(|size| size.div_ceil(4 * SIDE));
            gpu.dispatch(
                Kernel::Multiply { transposed },
                &[&gpu.uniform("sizes", &[sizes]), a, b, c],
                groups,
            )
        };
        let part = |(dispatch, rows): (Dispatch, std::ops::Range<usize>)| {
            let kept = 4 * rows.end * len <= kept_bytes;
            let q = if kept { gpu.storage::<f32>("Q", rows.len() * len) } else { spare.clone() };
            Part {
                jacobian: dispatch,
                change_basis: multiply(false, [rows.len(), len, len], [&jacobian, &basis, &q]),
                square: multiply(true, [len, len, rows.len()], [&q, &q, &square]),
                project: multiply(
                    true,
                    [len, Self::COLUMNS, rows.len()],
                    [&q, &residuals, &projection],
                ),
                q,
                kept,
            }
        };
        let parts = session
            .dispatches(Product::Jacobian, &jacobian)
            .into_iter()
            .zip(session.batches())
            .map(part)
            .collect();
        let staging = gpu.staging::<f32>(len * len.max(Self::COLUMNS));
        Self {
            session,
            parts,
            jacobian,
            basis,
            has_basis: false,
            square,
            residuals,
            projection,
            staging,
        }
    }

    /// Q'Q at the session's weights.
    pub fn square(&mut self, basis: Option<MatRef<f64>>) -> Result<Mat<f64>> {
        let (gpu, len, places) =
            (self.session.gpu, self.session.layout.len(), self.session.places());
        self.has_basis = basis.is_some();
        if let Some(basis) = basis {
            let mut scattered = vec![0.0; len * len];
            for (column, &across) in places.iter().enumerate() {
                for (row, &down) in places.iter().enumerate() {
                    scattered[down * len + across] = basis[(row, column)] as f32;
                }
            }
            gpu.write(&self.basis, &scattered);
        }
        let pieces = self.parts.iter().enumerate().map(|(ix, part)| {
            let mut work = self.work_on(&self.square, ix);
            self.encode_q(part, &mut work);
            work.run(&part.square);
            work
        });
        gpu.run_reading(pieces, (&self.square, len * len), &self.staging, |lower: &[f32]| {
            Mat::from_fn(places.len(), places.len(), |row, column| {
                let (a, b) = (places[row], places[column]);
                lower[a.max(b) * len + a.min(b)].into()
            })
        })
    }

    /// Q'R for the Q of the last [`Gram::square`], and up to [`Gram::COLUMNS`] columns of
    /// residuals R. The session's weights must be as they were.
    pub fn project(&self, residuals: MatRef<f64>) -> Result<Mat<f64>> {
        let (gpu, len, places) =
            (self.session.gpu, self.session.layout.len(), self.session.places());
        let line = |row: usize| -> Line {
            std::array::from_fn(|ix| {
                if ix < residuals.ncols() { residuals[(row, ix)] as f32 } else { 0.0 }
            })
        };
        let parts = self.parts.iter().zip(self.session.batches());
        let pieces = parts.enumerate().map(|(ix, (part, rows))| {
            let mut work = self.work_on(&self.projection, ix);
            gpu.write(&self.residuals, &rows.map(line).collect::<Vec<_>>());
            if !part.kept {
                self.encode_q(part, &mut work);
            }
            work.run(&part.project);
            work
        });
        gpu.run_reading(pieces, (&self.projection, len), &self.staging, |lines: &[Line]| {
            Mat::from_fn(places.len(), residuals.ncols(), |row, ix| lines[places[row]][ix].into())
        })
    }

    /// Work for a part that adds to `sum`. The first part's empties it.
    fn work_on(&self, sum: &Buffer, part: usize) -> Work {
        let mut work = self.session.gpu.work();
        if part == 0 {
            work.encoder.clear_buffer(sum, 0, None);
        }
        work
    }

    fn encode_q(&self, part: &Part, work: &mut Work) {
        work.run(&part.jacobian);
        if self.has_basis {
            work.run(&part.change_basis);
        } else {
            work.encoder.copy_buffer_to_buffer(&self.jacobian, 0, &part.q, 0, part.q.size());
        }
    }
}
