//! Fetches the tables that a `Spec` names, and hashes them for the problem's fingerprint.

use std::hash::Hasher;
use std::path::Path;

use fnv::FnvHasher;

use super::mesh;
use super::table::{self, Request};
use crate::error::{Checked, Fault, Source, Span};
use crate::formula::Scope;
use crate::problem::spec::{self, Rows};
use crate::problem::{Content, Table, TableReader};
use crate::{files, limits};

pub(super) struct Inputs<'a> {
    pub source: &'a Source,
    /// Paths are relative to it.
    pub folder: &'a Path,
    /// Has seen each table, as often as it was read. Released fingerprints depend on that order.
    pub hasher: FnvHasher,
}

impl TableReader for Inputs<'_> {
    fn read(
        &mut self,
        stated: &spec::Table,
        content: Content,
        scope: &mut Scope,
    ) -> Checked<Table> {
        let mut request = Request::new(scope.dims(), content);
        stated.columns.iter().try_for_each(|columns| request.map(columns, scope))?;
        match &stated.path.value {
            Rows::Arrays(arrays) => {
                for (name, array) in arrays {
                    self.hasher.write(name.as_bytes());
                    self.hasher.write(bytemuck::cast_slice(array));
                }
                Ok(table::from_arrays(stated.path.field(self.source), arrays, &request)?)
            }
            Rows::Path(path) => {
                let bytes = read_file(self.folder, path, stated.path.unquoted)?;
                self.hasher.write(&bytes);
                let name = self.folder.join(path).display().to_string();
                if matches!(content, Content::Nodes) && name.to_lowercase().ends_with(".msh") {
                    return Ok(mesh::vertices(name, &bytes, scope.dims())?);
                }
                Ok(table::from_bytes(name, &bytes, &request)?)
            }
        }
    }

    fn fingerprint(&mut self) -> u64 {
        self.hasher.write(self.source.text.as_bytes());
        self.hasher.finish()
    }
}

fn read_file(folder: &Path, path: &str, span: Span) -> Checked<Vec<u8>> {
    files::read(&folder.join(path), limits::TABLE_BYTES).map_err(|error| {
        let help = match path.contains(char::is_control) {
            true => "a backslash starts an escape: write paths with `/`",
            false => "paths are relative to the scenario",
        };
        Fault::new(span, format!("cannot read {path:?}: {error}")).help(help)
    })
}
