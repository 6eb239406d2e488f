//! The values in a `Spec` that a message can point at.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::error::{Checked, Fault, Source, Span};
use crate::formula::Formula;

/// A value and its place in the problem's source. Make one with `into()`.
#[derive(Clone, Debug, Default)]
pub struct Spanned<T> {
    pub value: T,
    pub(crate) span: Span,
    /// The span without the quotes of a string.
    pub(crate) unquoted: Span,
    /// The place of the name of the field that holds the value.
    pub(crate) key: Span,
}

/// A name or an equation.
pub type Text = Spanned<String>;
pub type Expression = Spanned<NumberOrFormula>;

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
#[serde(expecting = r#"expected a number, or a formula in quotes; for example 0.5 or "pi/2""#)]
pub enum NumberOrFormula {
    Number(f64),
    Formula(String),
}

/// The coordinates x and y, and z in space.
#[derive(Clone, Debug, Deserialize)]
#[serde(expecting = "a point such as (0.5, 1) or (0.5, 1, 0)")]
pub struct Point(pub Expression, pub Expression, #[serde(default)] pub Option<Expression>);

impl<T> Spanned<T> {
    pub(crate) fn fault(&self, message: impl Into<String>) -> Fault {
        Fault::new(self.span, message)
    }

    /// The name of the field that holds it.
    pub(crate) fn field<'a>(&self, source: &'a Source) -> &'a str {
        &source.text[self.key.start..self.key.end]
    }
}

impl Text {
    pub(crate) fn formula(&self) -> Formula {
        Formula { text: self.value.clone(), span: self.unquoted }
    }
}

impl Expression {
    pub(crate) fn formula(&self) -> Checked<Formula> {
        let text = match self.value {
            NumberOrFormula::Formula(ref text) => text.clone(),
            NumberOrFormula::Number(number) if number.is_finite() => format!("{number:e}"),
            NumberOrFormula::Number(number) => {
                return Err(self.fault(format!("`{number}` is not a finite number")));
            }
        };
        Ok(Formula { text, span: self.unquoted })
    }
}

impl<T> From<T> for Spanned<T> {
    fn from(value: T) -> Self {
        Self { value, span: Span::default(), unquoted: Span::default(), key: Span::default() }
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        String::from(text).into()
    }
}

impl From<&str> for Expression {
    fn from(formula: &str) -> Self {
        NumberOrFormula::Formula(formula.into()).into()
    }
}

impl From<f64> for Expression {
    fn from(number: f64) -> Self {
        NumberOrFormula::Number(number).into()
    }
}

/// The newtype that a [`Spanned`] asks a format for. A format that knows places answers with a map
/// of one entry, from the three spans to the value. Any other format just gives the value.
pub(crate) const SPANNED: &str = "Spanned";

struct SpannedVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for SpannedVisitor<T> {
    type Value = Spanned<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, value: D) -> Result<Spanned<T>, D::Error> {
        T::deserialize(value).map(Spanned::from)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Spanned<T>, A::Error> {
        let ([span, unquoted, key], value) = map.next_entry()?.ok_or(Error::custom("no value"))?;
        Ok(Spanned { value, span, unquoted, key })
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Spanned<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(SPANNED, SpannedVisitor(PhantomData))
    }
}

/// Reads a map as it is written: in order, and with any repeated keys, which a map type would hide.
pub(super) fn entries<'de, D: Deserializer<'de>, K: Deserialize<'de>, V: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<(K, V)>, D::Error> {
    deserializer.deserialize_map(EntriesVisitor(PhantomData))
}

struct EntriesVisitor<K, V>(PhantomData<(K, V)>);

impl<'de, K: Deserialize<'de>, V: Deserialize<'de>> Visitor<'de> for EntriesVisitor<K, V> {
    type Value = Vec<(K, V)>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("names with values")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
