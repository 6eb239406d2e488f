//! `--set NAME=VALUE`, carried out on the scenario's text. The result is checked like any
//! scenario, so every setting can be set and none needs code of its own here.

use super::syntax::{self, fields};
use crate::error::{Error, Result, Source, Span, suggestion};

pub(super) fn apply(source: &Source, assignment: &str) -> Result<Source> {
    let refuse = |message: String| Error::Input(format!("--set {assignment}: {message}"));
    let Some((name, value)) = assignment.split_once('=') else {
        return Err(refuse("expected NAME=VALUE".into()));
    };
    let (name, value) = (name.trim(), value.trim());
    let text = source.text.as_str();
    let scenario = syntax::parse(text).map_err(|fault| source.error(fault))?;
    let defined: Vec<String> = scenario
        .define
        .0
        .iter()
        .filter_map(|(name, _)| Some(syntax::string(text, name).ok()?.text))
        .collect();
    let root = root(text);

    let path: Vec<&str> = if defined.iter().any(|known| known == name) {
        vec!["define", name]
    } else if name.contains('.') || syntax::FIELDS.contains(&name) {
        name.split('.').collect()
    } else {
        let hint = suggestion(name, defined.iter().map(String::as_str));
        return Err(refuse(format!(
            "`define` has no `{name}`, and a setting has a dot, as in training.max_seconds; {hint}"
        )));
    };

    // A value is RON if it reads as that, and else a formula that came without its quotes.
    let is_word = value.starts_with(|c: char| c.is_alphabetic())
        && value.chars().all(|c| c.is_alphanumeric() || c == '_');
    let quoted = ron::to_string(value).map_err(|error| refuse(error.to_string()))?;
    let edit = |value: &str| {
        let (span, inserted) = edit(text, root, &path, value).map_err(refuse)?;
        let edited = [&text[..span.start], &inserted, &text[span.end..]].concat();
        let name = format!("{} (after --set)", source.name.trim_end_matches(" (after --set)"));
        Ok(Source { name, text: edited })
    };
    let as_formula = edit(&quoted)?;
    let is_plain = ron::from_str::<f64>(value).is_ok()
        || value.starts_with(['"', '[', '{'])
        || is_tuple(value);
    let is_shape = value.starts_with(char::is_uppercase)
        && !is_word
        && (path[0] != "define" || value.starts_with("Table("));
    let is_ron = ron::value::RawValue::from_ron(value).is_ok();
    if is_ron && (is_plain || is_shape || syntax::parse(&as_formula.text).is_err()) {
        return edit(value);
    }
    Ok(as_formula)
}

/// A point or a struct, as against a formula in brackets.
fn is_tuple(value: &str) -> bool {
    let raw = ron::value::RawValue::from_ron(value);
    value.starts_with('(')
        && (raw.is_ok_and(|raw| syntax::coordinates(raw).is_some()) || !fields(value).is_empty())
}

/// The text of the scenario's outer brackets and what is in them.
fn root(text: &str) -> &str {
    ron::Deserializer::from_str(text)
        .map_or(text, |after_header| &text[text.len() - after_header.remainder().len()..])
}

/// The range of `text` to replace, and with what, so that `path` within `node` holds `value`.
fn edit(text: &str, node: &str, path: &[&str], value: &str) -> Result<(Span, String), String> {
    let Some((&key, rest)) = path.split_first() else {
        return Ok((syntax::span_in(text, node), value.into()));
    };
    let children = fields(node);
    if let Some((_, child)) = children.iter().find(|(name, _)| name == key) {
        return edit(text, child, rest, value);
    }
    let open = node.find(|c: char| !c.is_alphanumeric() && !c.is_whitespace());
    let is_field = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
    match open.filter(|&open| node[open..].starts_with('(') && is_field) {
        Some(open) => {
            let at = syntax::span_in(text, node).start + open + 1;
            let nested =
                rest.iter().rev().fold(value.to_string(), |inner, key| format!("({key}: {inner})"));
            Ok((Span { start: at, end: at }, format!("{key}: {nested}, ")))
        }
        None => {
            let known = children.iter().map(|(name, _)| name.as_str());
            Err(format!("there is no `{key}` to set; {}", suggestion(key, known)))
        }
    }
}
