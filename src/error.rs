//! Errors, and how they point into a user's text.

use std::fmt::Display;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::Deserialize;

/// Why a command could not finish. Each variant holds a message that is ready to print.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The user's files or arguments are at fault.
    #[error("{0}")]
    Input(String),
    /// The input is sound, but the device or the system failed.
    #[error("{0}")]
    Run(String),
    /// The user stopped it.
    #[error("{0}")]
    Interrupted(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// `None` for work that can be done without, if it refuses the input.
pub fn unless_refused<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Input(_)) => Ok(None),
        result => result.map(Some),
    }
}

/// The outcome of a check of a user's input, before a [`Source`] makes a message of its fault.
pub type Checked<T> = Result<T, Fault>;

/// A range of bytes in a [`Source`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    /// The place in `text` of one of its own slices.
    pub fn of(slice: &str, text: &str) -> Span {
        let start = slice.as_ptr() as usize - text.as_ptr() as usize;
        Span { start, end: start + slice.len() }
    }

    /// From the start of `self` to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end }
    }
}

/// Something wrong at one place of a text. [`Source::error`] turns it into a message.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    /// `None` if it lies in another file, and the message is ready to print.
    pub span: Option<Span>,
    pub message: String,
    pub help: Option<String>,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { span: None, message: error.to_string(), help: None }
    }
}

impl Fault {
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Self { span: Some(span), message: message.into(), help: None }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// `found` is not one of the `known` names of its `kind`.
    pub fn unknown<'a>(
        span: Span,
        kind: &str,
        found: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        Self::new(span, format!("unknown {kind} `{found}`")).help(suggestion(found, known))
    }
}

/// Offers the known name nearest to a mistyped one, or else lists the known names.
pub fn suggestion<'a>(found: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED: usize = 24;
    let known: Vec<&str> = known.into_iter().collect();
    let typed: String = found.chars().take(64).flat_map(char::to_lowercase).collect();
    let nearest = known
        .iter()
        .map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name))
        .min_by_key(|&(distance, _)| distance)
        .filter(|&(distance, _)| distance <= typed.len().div_ceil(3) && distance < typed.len());
    match nearest {
        Some((_, name)) => format!("did you mean `{name}`?"),
        None if known.is_empty() => "none is defined".into(),
        None => {
            let more = if known.len() > LISTED { ", ..." } else { "" };
            format!("known: {}{more}", known[..known.len().min(LISTED)].join(", "))
        }
    }
}

/// A user's text and the name to call it by.
#[derive(Clone, Debug, Default)]
pub struct Source {
    pub name: String,
    pub text: String,
    /// Whether the text only lists, as lines of `field: value`, input that a program gave.
    pub is_listing: bool,
}

impl Source {
    pub fn new(name: String, text: String) -> Self {
        Self { name, text, is_listing: false }
    }

    /// The fault as `name:line:column: message`, over an excerpt with the place underlined. The
    /// user has not seen a listing's lines, so there the message starts with the field instead.
    pub fn error(&self, fault: Fault) -> Error {
        let Some(span) = fault.span else { return Error::Input(fault.message) };
        let inside = |at: usize| (0..=at).rev().find(|&at| self.text.is_char_boundary(at));
        let start = inside(span.start).unwrap_or(0);
        let line_end = self.text[start..].find('\n').map_or(self.text.len(), |at| start + at);
        let end = inside(span.end.clamp(start, line_end)).unwrap_or(start);
        let line_start = self.text[..start].rfind('\n').map_or(0, |at| at + 1);
        let line = self.text[..start].matches('\n').count() + 1;
        let column = self.text[line_start..start].chars().count() + 1;

        let whole_line = &self.text[line_start..line_end];
        let excerpt = Snippet::source(whole_line)
            .line_start(line)
            .annotation(AnnotationKind::Primary.span(start - line_start..end - line_start));
        let title = match whole_line.split_once(": ").filter(|_| self.is_listing) {
            Some((field, _)) => format!("{field}: {}", fault.message),
            None => format!("{}:{line}:{column}: {}", self.name, fault.message),
        };
        let mut group = Level::ERROR.no_name().primary_title(title).element(excerpt);
        if let Some(help) = &fault.help {
            group = group.element(Level::HELP.message(help));
        }
        if self.text.contains(char::REPLACEMENT_CHARACTER) {
            let note =
                "this file's encoding is not UTF-8, so some characters are lost; save it as UTF-8";
            group = group.element(Level::NOTE.message(note));
        }
        Error::Input(Renderer::plain().render(&[group]))
    }

    /// A fault of the text as a whole.
    pub fn general_error(&self, message: impl Display) -> Error {
        Error::Input(format!("{}: {message}", self.name))
    }
}

/// A point for a message.
pub fn shown(point: glam::DVec3, dims: usize) -> String {
    let parts = point.as_vec3().to_array().map(|coordinate| coordinate.to_string());
    format!("({})", parts[..dims].join(", "))
}
