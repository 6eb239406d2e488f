//! The ways to get a [`Problem`]: from a file, from text, or from a [`Spec`].

use std::path::Path;

use super::inputs::Inputs;
use super::ron::Node;
use super::{overrides, text};
use crate::error::{Result, Source};
use crate::problem::Problem;
use crate::problem::spec::Spec;
use crate::{files, limits};

impl Problem {
    /// Reads a scenario file. `assignments` are the `NAME=VALUE` of `--set`.
    pub fn load(path: &Path, assignments: &[String]) -> Result<Self> {
        let (name, bytes) = files::read_named(path, limits::SCENARIO_BYTES)?;
        let source = text::decode(name, &bytes, "save the scenario as text in UTF-8")?;
        Self::parse(source, path.parent().unwrap_or(Path::new("")), assignments)
    }

    /// Reads a scenario's text. The paths in it are relative to the working folder.
    pub fn from_text(text: &str) -> Result<Self> {
        Self::parse(text::with_lf("scenario".into(), text), Path::new(""), &[])
    }

    /// Checks a problem that a program states. Its paths are relative to the working folder.
    #[doc(hidden)]
    pub fn from_spec(mut spec: Spec) -> Result<Self> {
        let source = spec.listing();
        check(&spec, &source, Path::new(""))
    }

    /// The paths in the text are relative to `folder`.
    pub(crate) fn parse(mut source: Source, folder: &Path, assignments: &[String]) -> Result<Self> {
        for assignment in assignments {
            source = overrides::apply(&source, assignment)?;
        }
        let spec = super::ron::spec(&source.text).map_err(|fault| source.error(fault))?;
        check(&spec, &source, folder)
    }

    /// The scenario's text with its paths, which are relative to `folder`, made absolute.
    pub(crate) fn text_for_any_folder(&self, folder: &Path) -> String {
        let mut text = self.source.text.clone();
        if let Ok(root) = Node::parse(&self.source.text) {
            make_absolute(&root, folder, &mut text);
        }
        text
    }
}

fn check(spec: &Spec, source: &Source, folder: &Path) -> Result<Problem> {
    let tables = &mut Inputs { source, folder, hasher: Default::default() };
    crate::problem::check(spec, source, tables).map_err(|fault| source.error(fault))
}

/// Rewrites each `path` under `node`, the last first, so that the spans before it stay true.
fn make_absolute(node: &Node, folder: &Path, text: &mut String) {
    for (ix, item) in node.items.iter().enumerate().rev() {
        make_absolute(item, folder, text);
        if node.keys.get(ix).is_some_and(|key| key.token == "path")
            && let Some(path) = &item.string
            && let Ok(path) = std::path::absolute(folder.join(path))
            && let Ok(quoted) = ron::to_string(&path)
        {
            text.replace_range(item.span.start..item.span.end, &quoted);
        }
    }
}
