//! A problem as its author states it, unchecked. `docs/scenarios.md` describes every field.
//!
//! A scenario's text leaves out the names of the variants `Value`, `Count`, `Path`, `List` and
//! `Map`, and has no `Arrays`.

mod listing;
mod values;

use std::num::NonZeroUsize;

use serde::Deserialize;

pub use crate::geometry::Sampler;
pub use crate::placement::{Place, Schedule};
pub use crate::space::{Activation, Init};
pub(crate) use values::SPANNED;
use values::entries;
pub use values::{Expression, NumberOrFormula, Point, Spanned, Text};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename = "Scenario")]
pub struct Spec {
    pub version: Option<Expression>,
    #[serde(default, deserialize_with = "entries")]
    pub define: Vec<(Text, Definition)>,
    #[serde(default, deserialize_with = "entries")]
    pub unknowns: Vec<(Text, Unknown)>,
    pub domain: Spanned<Shape>,
    #[serde(default, deserialize_with = "entries")]
    pub regions: Vec<(Text, Shape)>,
    pub equation: Text,
    #[serde(default)]
    pub boundary: Spanned<Vec<Boundary>>,
    #[serde(default)]
    pub interfaces: Spanned<Vec<Interface>>,
    #[serde(default)]
    pub point_sources: Vec<PointSource>,
    #[serde(default)]
    pub data: Vec<Data>,
    pub exact: Option<Expression>,
    pub reference: Option<Table>,
    #[serde(default)]
    pub network: Network,
    #[serde(default)]
    pub training: Training,
}

#[derive(Clone, Debug, Deserialize)]
pub enum Definition {
    Value(Expression),
    Table(Table),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Unknown {
    Constant { guess: Expression, range: Option<[Expression; 2]> },
    Field { guess: Expression },
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Shape {
    Box { x: [Expression; 2], y: [Expression; 2], z: Option<[Expression; 2]> },
    Ball { center: Spanned<Point>, radius: Expression },
    Cylinder { from: Spanned<Point>, to: Spanned<Point>, radius: Expression },
    Ellipse { center: [Expression; 2], radii: [Expression; 2], degrees: Option<Expression> },
    Polygon(Spanned<Vertices>),
    Polyline(Spanned<Vertices>),
    Curve { x: Expression, y: Expression, t: [Expression; 2] },
    Union(Vec<Shape>),
    Intersection(Vec<Shape>),
    Difference(Vec<Shape>),
    Region(Text),
    Domain,
}

/// Lets a `Spec` end in `..Default::default()`.
impl Default for Shape {
    fn default() -> Self {
        Shape::Union(Vec::new())
    }
}

#[derive(Clone, Debug, Deserialize)]
pub enum Vertices {
    List(Vec<Spanned<Point>>),
    File(Table),
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Boundary {
    pub on: Option<Text>,
    pub when: Option<Expression>,
    pub holds: Spanned<Vec<Text>>,
    pub points: Option<Expression>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Interface {
    pub shape: Shape,
    pub force: Option<Expression>,
    pub holds: Option<Spanned<Vec<Text>>>,
    pub method: Option<Method>,
    pub points: Option<Expression>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PointSource {
    pub at: Spanned<Point>,
    pub strength: Expression,
    pub method: Option<Method>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Method {
    Sharp,
    Smeared { markers: Option<Expression>, h: Option<Expression>, weights: Option<ArcWeights> },
}

/// The length of curve that a marker stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum ArcWeights {
    Speed,
    Chord,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Data {
    Sample(Sample),
    File { path: Spanned<Rows>, columns: Option<Spanned<Columns>>, measures: Option<Text> },
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    pub region: Option<Text>,
    pub points: Expression,
    pub noise: Option<Expression>,
    pub sampler: Option<Sampler>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename = "File")]
pub struct Table {
    pub path: Spanned<Rows>,
    pub columns: Option<Spanned<Columns>>,
}

/// Where a table's numbers are.
#[derive(Clone, Debug, Deserialize)]
pub enum Rows {
    Path(String),
    /// Columns in memory, under the names that a file's header would give them.
    Arrays(#[serde(deserialize_with = "entries")] Vec<(String, Vec<f64>)>),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(expecting = r#"a map or a list; for example {"x": "X_mm"}, or ["x", "y", "", "u"]"#)]
pub enum Columns {
    /// What each column holds, in order.
    List(Vec<Text>),
    Map(#[serde(deserialize_with = "entries")] Vec<(Text, Spanned<Column>)>),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "expected a name in quotes, or a number from 1")]
pub enum Column {
    Name(String),
    Number(NonZeroUsize),
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Network {
    pub depth: Option<Expression>,
    pub width: Option<Expression>,
    pub activation: Option<Activation>,
    pub init: Option<Init>,
    pub terms: Option<bool>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Training {
    pub stages: Option<Spanned<Vec<Stage>>>,
    pub max_seconds: Option<Expression>,
    pub tolerance: Option<Expression>,
    pub points: Option<Points>,
    pub sampler: Option<Sampler>,
    pub scaling: Option<Scaling>,
    pub loss: Option<Spanned<Loss>>,
    pub kernels: Option<Schedule>,
    pub algebra: Option<Place>,
}

#[derive(Clone, Debug, Deserialize)]
pub enum Points {
    Count(Expression),
    File(Table),
}

/// What is brought to a size of 1 for the network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Scaling {
    /// The coordinates, u, and every row.
    #[serde(rename = "true")]
    All,
    Inputs,
    #[serde(rename = "false")]
    None,
}

/// What each residual adds to its statement's mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Loss {
    Mse,
    L1,
    LogCosh,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Stage {
    Adam { steps: Expression, rate: Option<Expression>, decay: Option<Decay> },
    Lbfgs { steps: Expression, memory: Option<Expression> },
    Bfgs { steps: Expression },
    Lm { steps: Expression },
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Decay {
    Cosine { to: Expression },
    Exponential { to: Expression },
}
