//! The sizes past which input is refused. `docs/scenarios.md` lists them for users.

pub const SCENARIO_BYTES: u64 = 4 << 20;
pub const TABLE_BYTES: u64 = 1 << 30;
pub const MODEL_BYTES: u64 = 1 << 30;
/// Brackets within brackets in a formula; shapes within shapes.
pub const NESTING: usize = 32;
/// Operations in all of a scenario's formulas, with their derivatives.
pub const OPERATIONS: usize = 200_000;
pub const BESSEL_ORDER: f64 = 1000.0;
/// Entries of any list or map of a scenario but `define`.
pub const ENTRIES: usize = 256;
/// Boxes, balls, ellipses, polygons and curves in one shape, with regions written out.
pub const PRIMITIVES: usize = 1000;
pub const POLYGON_VERTICES: usize = 20_000;
/// Straight pieces that follow one `Curve`.
pub const CURVE_PIECES: usize = 500_000;
/// The least share of its bounding box that a sampled region must fill.
pub const LEAST_FILL: f64 = 1e-4;
/// Residual rows of one problem, and rows of one table.
pub const ROWS: usize = 4_000_000;
/// Parts into which sharp interfaces cut the domain. Each has a network.
pub const SIDES: usize = 128;
/// Markers of one smeared interface. The kernel loops over them.
pub const MARKERS: usize = 20_000;
/// Panels of the potential of one open curve.
pub const PANELS: usize = 4096;
pub const UNKNOWNS: usize = 16;
pub const DEPTH: usize = 64;
/// One invocation owns one neuron, and a workgroup has at most 256 on baseline devices.
pub const WIDTH: usize = 256;
/// Neurons of one cell that is solved through a dense matrix.
pub const DENSE_NEURONS: usize = 4096;
/// The memory of a round on cells. Past it, a run ends with the field that it has.
pub const CELL_BYTES: u64 = 4 << 30;
pub const PARAMETERS: usize = 1_500_000;
/// Levenberg-Marquardt factors a dense matrix with this many rows and columns.
pub const LM_PARAMETERS: usize = 8000;
pub const STEPS: usize = 100_000_000;
/// Runs of a sweep, and trials of a search.
pub const RUNS: usize = 100_000;
pub const TRIALS: usize = 1000;
/// Points of `eval --grid` and `--line`.
pub const GRID: usize = 4096 * 4096;
/// Of the size of u, and of its inverse, so that their squares are numbers.
pub const FIELD: f64 = 1e100;
/// Of any coordinate of a shape. No shape may be smaller than its inverse.
pub const LENGTH: f64 = 1e50;
