//! What the files and folders of a sweep are called.

use std::hash::Hasher;
use std::path::{Path, PathBuf};

pub const RUN_TABLE: &str = "runs.csv";
pub const CELL_TABLE: &str = "summary.csv";
pub const CHART: &str = "errors.png";
pub const SCRIPT: &str = "sweep.sbatch";
/// The folder with a level for each varied name, and in those a folder for each seed.
pub const RUNS: &str = "runs";
/// In [`RUNS`]. It holds the number of shards, once one has run.
pub const SHARDS: &str = "shards.txt";
const SEED: &str = "seed_";

pub fn run_folder(cell: &Path, seed: u64) -> PathBuf {
    cell.join(format!("{SEED}{seed}"))
}

/// The runs' folders that there are in a cell's, by their seeds.
pub fn run_folders(cell: &Path) -> Vec<PathBuf> {
    let entries = cell.read_dir().into_iter().flatten().flatten();
    let numbered = entries.filter_map(|entry| {
        let seed: u64 = entry.file_name().to_str()?.strip_prefix(SEED)?.parse().ok()?;
        Some((seed, entry.path()))
    });
    let mut found: Vec<_> = numbered.collect();
    found.sort();
    found.into_iter().map(|(_, folder)| folder).collect()
}

/// The folder for one value of a varied name.
pub fn level(name: &str, value: &str) -> String {
    let name = name.replace(|c: char| !c.is_alphanumeric() && c != '.', "_");
    format!("{name}={}", escaped(value))
}

/// A piece of a folder's name that differs for different texts, on any file system.
fn escaped(text: &str) -> String {
    const LONGEST: usize = 48;
    let is_safe = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "._-+".contains(c);
    if text.len() <= LONGEST && text.chars().all(is_safe) && !text.ends_with('.') {
        return text.into();
    }
    let shown = |c: char| if is_safe(c) || c.is_ascii_uppercase() { c } else { '_' };
    let readable: String = text.chars().take(LONGEST).map(shown).collect();
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(text.as_bytes());
    format!("{readable}~{:08x}", hasher.finish() as u32)
}

#[test]
fn values_get_folders_of_their_own() {
    let names =
        ["1/2", "1*2", "../x", "Sin", "sin", "..", "1e-3"].map(|text| escaped(text).to_lowercase());
    assert!(names.iter().all(|name| !name.contains('/') && name != "..") && names[6] == "1e-3");
    assert_eq!(std::collections::HashSet::from(names).len(), 7);
}
