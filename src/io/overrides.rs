//! `--set NAME=VALUE`, carried out on the scenario's text. The result is checked like any
//! scenario, so every setting can be set and none needs code of its own here.

use serde::Deserialize;
use serde::de::value::MapDeserializer;

use super::ron::Node;
use crate::error::{Error, Result, Source, Span, suggestion};
use crate::problem::spec::Spec;

pub(super) fn apply(source: &Source, assignment: &str) -> Result<Source> {
    let refuse = |message: String| Error::Input(format!("--set {assignment}: {message}"));
    let (name, value) =
        assignment.split_once('=').ok_or_else(|| refuse("expected NAME=VALUE".into()))?;
    let root = Node::parse(&source.text).map_err(|fault| source.error(fault))?;
    let (path, value) = (resolve(&root, name.trim()).map_err(refuse)?, value.trim());

    // The value is a formula that came without its quotes, unless it looks like RON, or is RON
    // that stands where no formula can.
    let quoted = ron::to_string(value).map_err(|error| refuse(error.to_string()))?;
    let mut edit = Edit::new(&root, &path, &quoted).map_err(refuse)?;
    if ron::value::RawValue::from_ron(value).is_ok()
        && (looks_like_ron(value, path[0]) || edit.is_refused(&source.text))
    {
        edit = Edit::new(&root, &path, value).map_err(refuse)?;
    }
    let name = format!("{} (after --set)", source.name.trim_end_matches(" (after --set)"));
    Ok(Source::new(name, edit.applied_to(&source.text)))
}

/// The keys that lead from the root to what `name` sets.
fn resolve<'a>(root: &Node, name: &'a str) -> Result<Vec<&'a str>, String> {
    let defined = child(root, "define").map(child_names).unwrap_or_default();
    let lone_field = MapDeserializer::new(std::iter::once((name, ())));
    if defined.iter().any(|known| known == name) {
        return Ok(vec!["define", name]);
    } else if !name.contains('.')
        && let Err(ron::Error::NoSuchStructField { .. }) = Spec::deserialize(lone_field)
    {
        let hint = suggestion(name, defined.iter().map(String::as_str));
        return Err(format!(
            "`define` has no `{name}`, and a setting has a dot, as in training.max_seconds; {hint}"
        ));
    }
    Ok(name.split('.').collect())
}

/// The fields of a struct, the keys of a map, or the numbers of a list's items from 0.
fn child_names(node: &Node) -> Vec<String> {
    match node.bracket {
        Some('[') => (0..node.items.len()).map(|ix| ix.to_string()).collect(),
        _ => node.keys.iter().map(|key| key.string.clone().unwrap_or_default()).collect(),
    }
}

fn child<'a>(node: &'a Node, name: &str) -> Option<&'a Node<'a>> {
    node.items.get(child_names(node).iter().position(|known| known == name)?)
}

/// Whether a value for the scenario's `field` is a number, a string, a collection or a variant.
fn looks_like_ron(value: &str, field: &str) -> bool {
    let is_word = value.chars().all(|c| c.is_alphanumeric() || c == '_');
    let is_tuple_or_struct =
        |node: Node| !node.keys.is_empty() || (2..=3).contains(&node.items.len());
    ron::from_str::<f64>(value).is_ok()
        || value.starts_with(['"', '[', '{'])
        || (value.starts_with('(') && Node::parse(value).is_ok_and(is_tuple_or_struct))
        || (value.starts_with(char::is_uppercase)
            && !is_word
            && (field != "define" || value.starts_with("Table(")))
}

/// The replacement of a span of the scenario's text.
struct Edit {
    span: Span,
    text: String,
}

impl Edit {
    /// Makes `path` within `node` hold `value`. A field that a struct lacks becomes its first.
    fn new(node: &Node, path: &[&str], value: &str) -> Result<Self, String> {
        let Some((&key, rest)) = path.split_first() else {
            return Ok(Self { span: node.span, text: value.into() });
        };
        if let Some(child) = child(node, key) {
            return Self::new(child, rest, value);
        }
        let is_field = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
        if !is_field || node.bracket != Some('(') {
            let hint = suggestion(key, child_names(node).iter().map(String::as_str));
            return Err(format!("there is no `{key}` to set; {hint}"));
        }
        let nested = rest.iter().rfold(value.into(), |inner, key| format!("({key}: {inner})"));
        let span = Span { start: node.inside, end: node.inside };
        Ok(Self { span, text: format!("{key}: {nested}, ") })
    }

    fn applied_to(&self, text: &str) -> String {
        [&text[..self.span.start], &self.text, &text[self.span.end..]].concat()
    }

    /// Whether the edited text has a fault in what this edit wrote.
    fn is_refused(&self, text: &str) -> bool {
        let written = self.span.start..self.span.start + self.text.len();
        let fault = super::ron::spec(&self.applied_to(text)).err();
        fault.and_then(|fault| fault.span).is_some_and(|span| written.contains(&span.start))
    }
}
