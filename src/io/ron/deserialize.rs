//! Feeds the tree to serde, with the places of its values and the shorthands of a scenario.

use std::cell::Cell;
use std::fmt::Display;
use std::iter::once;

use ron::Error as Syntax;
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, Expected, IntoDeserializer, Visitor};

use super::{Node, syntax_fault};
use crate::error::{Checked, Fault, Span};
use crate::problem::spec::SPANNED;

/// Variants whose names a scenario does not write. The form of the value implies them.
const UNWRITTEN: [&str; 6] = ["Value", "Count", "Path", "List", "Map", "Arrays"];
/// Enums whose variants may stand in quotes, as `--set` writes them. Fingerprints cover that text.
const QUOTABLE: [&str; 2] = ["Method", "Scaling"];

/// These faults have no span yet: the node that is being read adds its own.
impl de::Error for Fault {
    /// What follows a semicolon is help.
    fn custom<T: Display>(message: T) -> Self {
        let mut message = message.to_string();
        let help = message.find("; ").map(|at| message.split_off(at)[2..].into());
        Fault { span: None, message, help }
    }

    fn invalid_type(_: de::Unexpected, expected: &dyn Expected) -> Self {
        Self::custom(format!("expected {expected}"))
    }

    fn unknown_field(field: &str, known: &[&str]) -> Self {
        let fault = Fault::unknown(Span::default(), "field", field, known.iter().copied());
        Fault { span: None, ..fault }
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::custom(format!("the field `{field}` is given twice"))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::custom(format!("the field `{field}` is missing"))
    }
}

fn placed<T>(span: Span, read: Checked<T>) -> Checked<T> {
    read.map_err(|fault| Fault { span: fault.span.or(Some(span)), ..fault })
}

impl Node<'_> {
    fn expected<T>(&self, what: impl Display) -> Checked<T> {
        placed(self.span, Err(de::Error::custom(format!("expected {what}"))))
    }

    /// The token's span, where it is a name before brackets.
    fn name_span(&self) -> Span {
        Span { end: self.span.start + self.token.len(), ..self.span }
    }

    fn is_tuple(&self) -> bool {
        self.token.is_empty() && self.bracket == Some('(') && self.keys.is_empty()
    }

    /// The span without the quotes of a string, and without the `r#` of a raw one.
    fn unquoted(&self) -> Span {
        let (Some(open), Some(close)) = (self.token.find('"'), self.token.rfind('"')) else {
            return self.span;
        };
        Span { start: self.span.start + open + 1, end: self.span.start + close }
    }

    /// Visits the items as a struct's fields.
    fn visit_fields<'de, V: Visitor<'de>>(self, known: &[&str], visitor: V) -> Checked<V::Value> {
        if let Some(item) = self.items.get(self.keys.len()) {
            return Err(match item.token {
                name if known.contains(&name) => {
                    syntax_fault(item.name_span().end, Syntax::ExpectedMapColon)
                }
                name if name.starts_with(char::is_alphabetic) => {
                    Fault::unknown(item.name_span(), "field", name, known.iter().copied())
                }
                _ => syntax_fault(item.span.start, Syntax::ExpectedIdentifier),
            });
        }
        // A repeated field is reported at its key, and a missing one at the closing bracket.
        let end = self.span.end - usize::from(self.bracket.is_some());
        let (mut keys, place) = (self.keys.into_iter(), Cell::new(self.span));
        let keys = std::iter::from_fn(|| {
            let key = keys.next();
            place.set(key.as_ref().map_or(Span { start: end, end }, |key| key.span));
            key
        });
        let read = visitor.visit_map(MapDeserializer::new(keys.zip(self.items)));
        placed(place.get(), read)
    }
}

impl<'de> Deserializer<'de> for Node<'_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Checked<V::Value> {
        let read = if let Some(string) = self.string {
            visitor.visit_string(string)
        } else if let Ok(whole) = self.token.parse() {
            visitor.visit_u64(whole)
        } else if let Ok(number) = ron::from_str(self.token) {
            visitor.visit_f64(number)
        } else if let Ok(truth) = self.token.parse() {
            visitor.visit_bool(truth)
        } else {
            // Nothing in a `Spec` is a unit, so the visitor will say what it expected.
            visitor.visit_unit()
        };
        placed(self.span, read)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Checked<V::Value> {
        let Some(string) = self.string else { return self.expected("text in double quotes") };
        visitor.visit_string(string)
    }

    /// `Some(...)` is implied.
    fn deserialize_option<V: Visitor<'de>>(mut self, visitor: V) -> Checked<V::Value> {
        match (self.token, self.items.len()) {
            ("None", 0) => visitor.visit_none(),
            ("Some", 1) => visitor.visit_some(self.items.remove(0)),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &str,
        visitor: V,
    ) -> Checked<V::Value> {
        debug_assert_eq!(name, SPANNED, "a scenario has no other newtype");
        let spans = [self.span, self.unquoted(), self.key].map(|span| vec![span.start, span.end]);
        placed(self.span, visitor.visit_map(MapDeserializer::new(once((spans.to_vec(), self)))))
    }

    /// A lone token is a list of one, as in `holds: "u = 0"`.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Checked<V::Value> {
        let items = match self.bracket {
            Some('[') => self.items,
            None => vec![self],
            _ => return Err(syntax_fault(self.span.start, Syntax::ExpectedArray)),
        };
        visitor.visit_seq(SeqDeserializer::new(items.into_iter()))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Checked<V::Value> {
        let wrong_at = match self.items.get(len) {
            _ if !self.is_tuple() => Some(self.span.start),
            Some(surplus) => Some(surplus.span.start),
            None => (self.items.len() < len).then(|| self.span.end - 1),
        };
        if let Some(start) = wrong_at {
            let message = format!("expected {len} values in round brackets");
            return Err(Fault::new(Span { start, end: start }, message));
        }
        visitor.visit_seq(SeqDeserializer::new(self.items.into_iter()))
    }

    /// A point, whose last coordinate may be left out.
    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        len: usize,
        visitor: V,
    ) -> Checked<V::Value> {
        if !self.is_tuple() || !(len - 1..=len).contains(&self.items.len()) {
            return self.expected(&visitor as &dyn Expected);
        }
        visitor.visit_seq(SeqDeserializer::new(self.items.into_iter()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Checked<V::Value> {
        if self.bracket != Some('{') {
            return Err(syntax_fault(self.span.start, Syntax::ExpectedMap));
        }
        visitor.visit_map(MapDeserializer::new(self.keys.into_iter().zip(self.items)))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &[&str],
        visitor: V,
    ) -> Checked<V::Value> {
        if self.bracket == Some('(') && !["", name].contains(&self.token) {
            return Err(Fault::unknown(self.name_span(), "name", self.token, [name]));
        } else if self.bracket != Some('(') {
            return Err(syntax_fault(self.span.start, Syntax::ExpectedNamedStructLike(name)));
        }
        self.visit_fields(fields, visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        mut self,
        name: &str,
        variants: &[&'static str],
        visitor: V,
    ) -> Checked<V::Value> {
        let word =
            self.string.as_deref().filter(|_| QUOTABLE.contains(&name)).unwrap_or(self.token);
        let written = variants.iter().copied().filter(|variant| !UNWRITTEN.contains(variant));
        let is_implied = |variant: &&str| match *variant {
            "List" => self.bracket == Some('['),
            "Map" => self.bracket == Some('{') || !self.keys.is_empty(),
            other => ["Value", "Count", "Path"].contains(&other),
        };
        let variant = written.clone().find(|&variant| variant == word);
        match variant.or(variants.iter().copied().find(is_implied)) {
            Some(name) => {
                // The keys of `columns` may also be written as those of a struct.
                self.bracket = if name == "Map" { Some('{') } else { self.bracket };
                visitor.visit_enum(Variant { name, node: self })
            }
            None if written.clone().count() == 0 => self.expected(&visitor as &dyn Expected),
            None if word.starts_with(char::is_alphabetic) => {
                Err(Fault::unknown(self.name_span(), "name", word, written))
            }
            None => Err(syntax_fault(self.span.start, Syntax::ExpectedIdentifier)),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str bytes byte_buf unit unit_struct
        identifier ignored_any
    }
}

impl IntoDeserializer<'_, Fault> for Node<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

struct Variant<'a> {
    name: &'static str,
    node: Node<'a>,
}

impl<'de> de::EnumAccess<'de> for Variant<'_> {
    type Error = Fault;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Checked<(S::Value, Self)> {
        seed.deserialize(self.name.into_deserializer()).map(|name| (name, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_> {
    type Error = Fault;

    fn unit_variant(self) -> Checked<()> {
        self.node.bracket.map_or(Ok(()), |_| self.node.expected(format!("`{}` alone", self.name)))
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Checked<S::Value> {
        let Self { name, mut node } = self;
        if UNWRITTEN.contains(&name) {
            return seed.deserialize(node);
        } else if node.items.is_empty() || !node.keys.is_empty() {
            // A struct shares the brackets of its variant, as in `File(path: "a.csv")`.
            let span = Span { start: node.inside, ..node.span };
            return seed.deserialize(Node { token: "", span, ..node });
        }
        let value = seed.deserialize(node.items.remove(0))?;
        let surplus = |item: &Node| syntax_fault(item.span.start, Syntax::ExpectedStructLikeEnd);
        node.items.first().map(surplus).map_or(Ok(value), Err)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Checked<V::Value> {
        Node { token: "", ..self.node }.deserialize_tuple(len, visitor)
    }

    /// A variant that sets no field needs no brackets, as `Smeared`.
    fn struct_variant<V: Visitor<'de>>(self, fields: &[&str], visitor: V) -> Checked<V::Value> {
        self.node.visit_fields(fields, visitor)
    }
}
