//! RON text as a tree whose nodes know their places. The `ron` crate checks the syntax and reads
//! the literals, but it tells serde neither where a value stands nor, unasked, what it is called.

mod deserialize;

use ron::Error as Syntax;
use ron::error::SpannedError;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::error::{Checked, Fault, Span};
use crate::limits;
use crate::problem::spec::Spec;

pub(super) fn spec(text: &str) -> Checked<Spec> {
    let body = skip_space(text);
    if !body.starts_with('(') && !body.starts_with("Scenario") {
        let message = "expected `(`: a scenario is a list of fields in round brackets";
        let help = "`gpupinn examples k5_convex` prints one";
        return Err(Fault::new(Span::of(&body[..0], text), message).help(help));
    }
    Spec::deserialize(Node::parse(text)?)
}

/// A value: a token, items in brackets, or both, as in `Ball(radius: 1)`.
pub(super) struct Node<'a> {
    pub span: Span,
    /// The key of the innermost entry that holds this value.
    key: Span,
    /// A number, a name, or a string with its quotes.
    pub token: &'a str,
    /// What a string says, or the name of a struct's field.
    pub string: Option<String>,
    /// The opening one.
    pub bracket: Option<char>,
    /// The byte after that bracket.
    pub inside: usize,
    /// A key for each item of a struct or a map. A list or a tuple has none.
    pub keys: Vec<Node<'a>>,
    pub items: Vec<Node<'a>>,
}

impl<'a> Node<'a> {
    pub fn parse(text: &'a str) -> Checked<Self> {
        // RON counts four levels for each shape within a shape.
        let options = ron::Options::default().with_recursion_limit(4 * limits::NESTING + 16);
        let Err(SpannedError { code, span }) = options.from_str::<IgnoredAny>(text) else {
            return Ok(Self::next(text, &mut &*text, Span::default()));
        };
        let line: usize = text.split_inclusive('\n').take(span.end.line - 1).map(str::len).sum();
        let column: usize = text[line..].chars().take(span.end.col - 1).map(char::len_utf8).sum();
        // The syntax breaks only far below a missing bracket, but the next field is already out
        // of place. So a fault in the sound start of the text comes first.
        let (at, sound) = (line + column, &text[..line + column]);
        let earlier = Spec::deserialize(Self::next(sound, &mut &*sound, Span::default())).err();
        let is_whole = |fault: &Fault| fault.span.is_some_and(|it| it.start < at && it.end <= at);
        Err(earlier.filter(is_whole).unwrap_or_else(|| syntax_fault(at, code)))
    }

    /// Takes a value from `rest`, which is the end of `text`. The syntax must be sound, but
    /// the text may be cut off. A value that the cut leaves open ends one byte past it.
    fn next(text: &'a str, rest: &mut &'a str, key: Span) -> Self {
        let token = take_token(rest);
        let bracket = take(rest, "([{");
        let (inside, mut keys, mut items) = (text.len() - rest.len(), Vec::new(), Vec::new());
        let mut is_cut = token.is_empty() && bracket.is_none();
        while bracket.is_some() && !is_cut && take(rest, ")]}").is_none() {
            let mut item = Self::next(text, rest, key);
            if take(rest, ":").is_some() {
                if bracket == Some('(') {
                    item.string = Some(item.token.trim_start_matches("r#").into());
                }
                let value = Self::next(text, rest, item.span);
                keys.push(std::mem::replace(&mut item, value));
            }
            is_cut = item.span.end > text.len();
            // Where the cut came between items there is none.
            if !item.token.is_empty() || item.bracket.is_some() || keys.len() > items.len() {
                items.push(item);
            }
            take(rest, ",");
        }
        let end = if is_cut { text.len() + 1 } else { text.len() - rest.len() };
        let span = Span { start: Span::of(token, text).start, end };
        Self { span, key, token, string: ron::from_str(token).ok(), bracket, inside, keys, items }
    }
}

/// Skips white space and comments, and the attributes at the top of a file.
fn skip_space(text: &str) -> &str {
    ron::Deserializer::from_str(text).map_or(text, |parser| parser.remainder())
}

/// Takes the next character if it is one of these.
fn take(rest: &mut &str, wanted: &str) -> Option<char> {
    let mut chars = skip_space(rest).chars();
    chars.next().filter(|&next| wanted.contains(next)).inspect(|_| *rest = chars.as_str())
}

/// Takes a number, a name or a string. The token is empty before a bracket.
fn take_token<'a>(rest: &mut &'a str) -> &'a str {
    let text = skip_space(rest);
    let ends_word = |c: char| c.is_whitespace() || "()[]{},:/\"'".contains(c);
    *rest = text.trim_start_matches(|c| !ends_word(c));
    if rest.starts_with(['"', '\''])
        && let Ok(mut parser) = ron::Deserializer::from_str(text)
        && IgnoredAny::deserialize(&mut parser).is_ok()
    {
        *rest = parser.remainder();
    }
    &text[..text.len() - rest.len()]
}

/// The fault at a byte of the text, with help for the usual slips.
fn syntax_fault(at: usize, error: Syntax) -> Fault {
    let fault = |message: String| Fault::new(Span { start: at, end: at }, message);
    match error {
        Syntax::ExceededRecursionLimit => {
            fault(format!("this is nested past the limit of {} levels", limits::NESTING))
        }
        Syntax::InvalidEscape(_) => {
            fault("a backslash starts an escape, and this is not one".into())
                .help("write paths with `/`")
        }
        Syntax::ExpectedComma | Syntax::ExpectedStructLikeEnd | Syntax::ExpectedMapEnd => {
            fault(format!("syntax error: {error}"))
                .help("look for a missing comma or bracket, or a formula without quotes")
        }
        Syntax::ExpectedArray => fault(format!("syntax error: {error}"))
            .help("a list stands in square brackets, and a formula in quotes"),
        _ => fault(format!("syntax error: {error}")),
    }
}
