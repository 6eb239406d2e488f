//! The scenario format as RON sees it. Numbers, formulas and names stay raw text here, which
//! keeps their place in the file for messages.

use std::fmt;
use std::marker::PhantomData;

use ron::extensions::Extensions;
use ron::value::RawValue;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::settings::Loss;
use crate::error::{Fault, Span};
use crate::formula::Formula;
use crate::geometry::Sampler;
use crate::limits;
use crate::placement::{Place, Schedule};
use crate::space::{Activation, Init};

pub(super) type Raw<'a> = &'a RawValue;
pub(super) type Pair<'a> = (Raw<'a>, Raw<'a>);

/// Those of [`Scenario`].
pub(super) const FIELDS: [&str; 14] = [
    "version",
    "define",
    "unknowns",
    "domain",
    "regions",
    "equation",
    "boundary",
    "interfaces",
    "point_sources",
    "data",
    "exact",
    "reference",
    "network",
    "training",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'a")]
pub(super) struct Scenario<'a> {
    pub version: Option<Raw<'a>>,
    #[serde(default)]
    pub define: Entries<Raw<'a>, Raw<'a>>,
    #[serde(default)]
    pub unknowns: Entries<Raw<'a>, Unknown<'a>>,
    pub domain: Shape<'a>,
    #[serde(default)]
    pub regions: Entries<Raw<'a>, Shape<'a>>,
    pub equation: Raw<'a>,
    #[serde(default)]
    pub boundary: Vec<Boundary<'a>>,
    #[serde(default)]
    pub interfaces: Vec<Interface<'a>>,
    #[serde(default)]
    pub point_sources: Vec<PointSource<'a>>,
    #[serde(default)]
    pub data: Vec<Data<'a>>,
    pub exact: Option<Raw<'a>>,
    pub reference: Option<File<'a>>,
    #[serde(default)]
    pub network: Network<'a>,
    #[serde(default)]
    pub training: Training<'a>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'a")]
pub(super) enum Shape<'a> {
    Box {
        x: Pair<'a>,
        y: Pair<'a>,
        z: Option<Pair<'a>>,
    },
    Ball {
        center: Raw<'a>,
        radius: Raw<'a>,
    },
    Cylinder {
        from: Raw<'a>,
        to: Raw<'a>,
        radius: Raw<'a>,
    },
    Ellipse {
        center: Pair<'a>,
        radii: Pair<'a>,
        degrees: Option<Raw<'a>>,
    },
    /// A list of points, or a [`File`].
    Polygon(Raw<'a>),
    Polyline(Raw<'a>),
    Curve {
        x: Raw<'a>,
        y: Raw<'a>,
        t: Pair<'a>,
    },
    Union(Vec<Shape<'a>>),
    Intersection(Vec<Shape<'a>>),
    Difference(Vec<Shape<'a>>),
    Region(Raw<'a>),
    Domain,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'a")]
pub(super) struct Boundary<'a> {
    pub on: Option<Raw<'a>>,
    pub when: Option<Raw<'a>>,
    /// One formula, or a list.
    pub holds: Raw<'a>,
    pub points: Option<Raw<'a>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'a")]
pub(super) enum Data<'a> {
    Sample {
        region: Option<Raw<'a>>,
        points: Raw<'a>,
        noise: Option<Raw<'a>>,
        sampler: Option<Sampler>,
    },
    File {
        path: Raw<'a>,
        columns: Option<Raw<'a>>,
        measures: Option<Raw<'a>>,
    },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'a")]
pub(super) enum File<'a> {
    File { path: Raw<'a>, columns: Option<Raw<'a>> },
}

/// An entry of `define` that is no formula.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'a")]
pub(super) enum Table<'a> {
    Table { path: Raw<'a>, columns: Option<Raw<'a>> },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'a")]
pub(super) enum Unknown<'a> {
    Constant { guess: Raw<'a>, range: Option<Pair<'a>> },
    Field { guess: Raw<'a> },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'a")]
pub(super) struct Interface<'a> {
    pub shape: Shape<'a>,
    pub force: Option<Raw<'a>>,
    pub holds: Option<Raw<'a>>,
    pub method: Option<Raw<'a>>,
    pub points: Option<Raw<'a>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'a")]
pub(super) struct PointSource<'a> {
    pub at: Raw<'a>,
    pub strength: Raw<'a>,
    pub method: Option<Raw<'a>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'a")]
pub(super) enum Method<'a> {
    Sharp,
    Smeared { markers: Option<Raw<'a>>, h: Option<Raw<'a>>, weights: Option<ArcWeights> },
}

/// The length of curve that a marker stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(super) enum ArcWeights {
    Speed,
    Chord,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'a")]
pub(super) struct Network<'a> {
    pub depth: Option<Raw<'a>>,
    pub width: Option<Raw<'a>>,
    pub activation: Option<Activation>,
    pub init: Option<Init>,
    pub terms: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'a")]
pub(super) struct Training<'a> {
    pub stages: Option<Vec<Stage<'a>>>,
    pub max_seconds: Option<Raw<'a>>,
    pub tolerance: Option<Raw<'a>>,
    pub points: Option<Raw<'a>>,
    pub sampler: Option<Sampler>,
    pub scaling: Option<Raw<'a>>,
    pub loss: Option<Loss>,
    pub kernels: Option<Schedule>,
    pub algebra: Option<Place>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'a")]
pub(super) enum Stage<'a> {
    Adam { steps: Raw<'a>, rate: Option<Raw<'a>>, decay: Option<Decay<'a>> },
    Lbfgs { steps: Raw<'a>, memory: Option<Raw<'a>> },
    Bfgs { steps: Raw<'a> },
    Lm { steps: Raw<'a> },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'a")]
pub(super) enum Decay<'a> {
    Cosine { to: Raw<'a> },
    Exponential { to: Raw<'a> },
}

/// A map as written: in order, and with any repeated keys, which a map type would hide.
pub(super) struct Entries<K, V>(pub Vec<(K, V)>);

impl<K, V> Default for Entries<K, V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

struct EntriesVisitor<K, V>(PhantomData<(K, V)>);

impl<'de, K: Deserialize<'de>, V: Deserialize<'de>> Visitor<'de> for EntriesVisitor<K, V> {
    type Value = Entries<K, V>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("names with values")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Entries)
    }
}

impl<'de, K: Deserialize<'de>, V: Deserialize<'de>> Deserialize<'de> for Entries<K, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(EntriesVisitor(PhantomData))
    }
}

pub(super) fn options() -> ron::Options {
    // RON counts up to four levels for each shape within a shape.
    ron::Options::default()
        .with_default_extension(Extensions::IMPLICIT_SOME)
        .with_recursion_limit(4 * limits::NESTING + 16)
}

pub(super) fn parse(text: &str) -> Result<Scenario<'_>, Fault> {
    options().from_str(text).map_err(|error| fault(text, error))
}

/// A raw value of `text` as one of the types here.
pub(super) fn parse_part<'a, T: Deserialize<'a>>(text: &str, raw: Raw<'a>) -> Result<T, Fault> {
    let literal = literal(raw);
    options().from_str(literal).map_err(|error| {
        let (found, start) = (fault(literal, error), span_in(text, literal).start);
        let span = found.span.map(|span| Span { start: start + span.start, end: start + span.end });
        Fault { span, ..found }
    })
}

/// The value as it is written, without the space and the comments around it.
pub(super) fn literal(raw: Raw<'_>) -> &str {
    raw.trim().get_ron()
}

/// The name of a choice. `--set` puts a bare word in quotes.
pub(super) fn word(raw: Raw<'_>) -> &str {
    literal(raw).trim_matches('"')
}

/// Whether the value is written as `word(...)` or is that word.
pub(super) fn starts_with(raw: Raw, word: &str) -> bool {
    literal(raw).starts_with(word)
}

/// The coordinates of a point, if it is a tuple of two or three.
pub(super) fn coordinates<'a>(raw: Raw<'a>) -> Option<Vec<Raw<'a>>> {
    let plane = raw.into_rust::<[Raw; 2]>().map(Vec::from);
    plane.or_else(|_| raw.into_rust::<[Raw; 3]>().map(Vec::from)).ok()
}

/// The place in `text` of one of its own slices.
pub(super) fn span_in(text: &str, slice: &str) -> Span {
    let start = slice.as_ptr() as usize - text.as_ptr() as usize;
    Span { start, end: start + slice.len() }
}

/// A quoted formula, or a number as a formula.
pub(super) fn formula(text: &str, raw: Raw) -> Result<Formula, Fault> {
    let literal = literal(raw);
    let span = span_in(text, literal);
    if let Ok(number) = ron::from_str::<f64>(literal) {
        if !number.is_finite() {
            return Err(Fault::new(span, format!("`{literal}` is not a finite number")));
        }
        return Ok(Formula { text: format!("{number:e}"), span });
    }
    string(text, raw).map_err(|_| {
        Fault::new(span, "expected a number, or a formula in quotes")
            .help("for example 0.5 or \"pi/2\"")
    })
}

/// A string in quotes; its span leaves them out.
pub(super) fn string(text: &str, raw: Raw) -> Result<Formula, Fault> {
    let literal = literal(raw);
    let span = span_in(text, literal);
    match (ron::from_str(literal), literal.find('"'), literal.rfind('"')) {
        (Ok(text), Some(open), Some(close)) => Ok(Formula {
            text,
            span: Span { start: span.start + open + 1, end: span.start + close },
        }),
        _ => Err(Fault::new(span, "expected text in double quotes")),
    }
}

fn fault(text: &str, error: ron::error::SpannedError) -> Fault {
    use ron::Error as E;
    let offset = |at: ron::error::Position| {
        let line: usize = text.split_inclusive('\n').take(at.line - 1).map(str::len).sum();
        line + text[line..].chars().take(at.col - 1).map(char::len_utf8).sum::<usize>()
    };
    let end = offset(error.span.end);
    let span = Span { start: end, end };
    let word = |found: &str| match text[..end].rfind(found) {
        Some(start) => Span { start, end: start + found.len() },
        None => span,
    };
    match error.code {
        E::NoSuchStructField { expected, found, .. } => {
            Fault::unknown(word(&found), "field", &found, expected.iter().copied())
        }
        E::NoSuchEnumVariant { expected, found, .. } => {
            Fault::unknown(word(&found), "name", &found, expected.iter().copied())
        }
        E::MissingStructField { field, .. } => {
            Fault::new(span, format!("the field `{field}` is missing"))
        }
        E::DuplicateStructField { field, .. } => {
            Fault::new(word(field), format!("the field `{field}` is given twice"))
        }
        E::ExceededRecursionLimit => {
            Fault::new(span, format!("this is nested past the limit of {} levels", limits::NESTING))
        }
        E::InvalidEscape(_) => {
            Fault::new(span, "a backslash starts an escape, and this is not one")
                .help("write paths with `/`")
        }
        E::ExpectedNamedStructLike("Scenario") => {
            Fault::new(span, "expected `(`: a scenario is a list of fields in round brackets")
                .help("`gpupinn examples k5_convex` prints one")
        }
        code @ (E::ExpectedComma | E::ExpectedStructLikeEnd | E::ExpectedMapEnd) => {
            Fault::new(span, format!("syntax error: {code}"))
                .help("look for a missing comma or bracket, or a formula without quotes")
        }
        code => Fault::new(span, format!("syntax error: {code}")),
    }
}

/// The fields of a struct, the entries of a map, or the items of a list by number from 0.
pub(super) fn fields(node: &str) -> Vec<(String, &str)> {
    let node = node.trim_start_matches(char::is_alphanumeric).trim_start();
    let items = options().from_str::<Vec<Raw>>(node);
    let children = match items {
        Ok(items) => {
            items.into_iter().enumerate().map(|(ix, item)| (ix.to_string(), item)).collect()
        }
        Err(_) => {
            let visitor = EntriesVisitor::<String, Raw>(PhantomData);
            let entries = ron::Deserializer::from_str(node)
                .ok()
                .and_then(|mut ron| ron.deserialize_any(visitor).ok());
            entries.unwrap_or_default().0
        }
    };
    children.into_iter().map(|(name, raw): (String, Raw)| (name, literal(raw))).collect()
}
