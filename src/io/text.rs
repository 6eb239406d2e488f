//! A user's file as text, or an error that says what else it is.

use infer::MatcherType;

use crate::error::{Error, Result, Source};

/// Reads UTF-8, or what a byte order mark says. `remedy` is what to do with a file that is no text.
///
/// A byte of another encoding becomes U+FFFD. That is harmless in a title or a comment; elsewhere
/// it fits no name, unit or number, and [`Source::error`] then names the encoding.
pub(super) fn decode(name: String, bytes: &[u8], remedy: &str) -> Result<Source> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    // Text has no control codes below the tab. The few bytes that mark a format prove nothing
    // alone: a header may start with `BM` or `MZ`.
    if !text.bytes().any(|byte| byte < b'\t') {
        return Ok(with_lf(name, &text));
    }
    let cause = match infer::get(bytes).map(|kind| (kind.matcher_type(), kind.extension())) {
        // The first bytes often tell only the container, which several formats share.
        Some((MatcherType::Doc, _) | (_, "msi")) => "a workbook or another office file".into(),
        Some((_, "zip")) => "a zip archive, such as a workbook or a .npz".into(),
        Some((_, "pdf")) => "a PDF document".into(),
        Some((MatcherType::Archive, format)) => format!("an archive ({format})"),
        _ => "binary, or has an encoding other than UTF-8 or UTF-16 with a byte order mark".into(),
    };
    Err(Error::Input(format!("{name}: this is {cause}; {remedy}")))
}

/// Ends every line with LF, the only line end that RON's comments and our line numbers know.
pub(super) fn with_lf(name: String, text: &str) -> Source {
    Source::new(name, text.replace("\r\n", "\n").replace('\r', "\n"))
}
