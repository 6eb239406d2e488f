//! What later commands need from a `report.json`.

use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::results::REPORT;
use crate::files;

/// The keys of a report that every release has written.
#[derive(Deserialize)]
pub struct StoredReport {
    pub fingerprint: String,
    status: String,
    trouble: Option<String>,
    files: Vec<String>,
    /// Only tells our reports from other programs'.
    #[serde(rename = "adapter")]
    _adapter: IgnoredAny,
}

impl StoredReport {
    /// The report in a run's folder, if there is one of ours.
    pub fn read(folder: &Path) -> Option<Self> {
        files::read_json(&folder.join(REPORT))
    }

    /// The files that the run wrote. A name that leads out of its folder is not trusted.
    pub fn files(&self) -> impl Iterator<Item = &String> {
        self.files.iter().filter(|name| Path::new(name).file_name() == Some(name.as_ref()))
    }

    /// Why the run's field should not be trusted, as the predicate of a sentence.
    pub fn doubt(&self) -> Option<String> {
        match self.status.as_str() {
            "unreliable" => {
                let cause = self.trouble.as_deref().unwrap_or("its report gives no cause");
                Some(format!("is unreliable: {cause}"))
            }
            "interrupted" => Some("was interrupted, so its field is not fully trained".into()),
            _ => None,
        }
    }
}
