//! The manual's scenarios and links.

use std::path::{Path, PathBuf};

use crate::support::{Folder, csv};

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = std::fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.chain(["README.md", "CHANGELOG.md"].map(|name| root.join(name)));
    let pages = pages.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap().replace('\r', "")))
        .collect()
}

#[test]
fn every_scenario_in_the_manual_passes_check() {
    let (folder, mut count) = (Folder::new(), 0);
    let row = |ix: usize| {
        format!("{},{},{}", (ix % 10) as f64 / 9.0, (ix / 10) as f64 / 9.0, (ix as f64).sin())
    };
    folder.write("measurements.csv", csv("x,y,u", (0..100).map(row)));
    for (path, text) in pages() {
        for block in text.split("```ron\n").skip(1) {
            folder.write("s.ron", block.split("```").next().unwrap());
            let ran = folder.run(&["check", "s.ron"]);
            assert_eq!(ran.code, 0, "{}: {}", path.display(), ran.stderr);
            count += 1;
        }
    }
    assert!(count >= 8, "only {count} were found");
}

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        heading
            .to_lowercase()
            .replace(' ', "-")
            .replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    for (path, text) in pages() {
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target =
                if file.is_empty() { path.clone() } else { path.parent().unwrap().join(file) };
            let has_heading = || {
                let text = std::fs::read_to_string(&target).unwrap();
                text.lines().any(|line| {
                    line.starts_with('#') && anchor(line.trim_start_matches('#').trim()) == heading
                })
            };
            assert!(
                target.exists() && (heading.is_empty() || has_heading()),
                "{}: {link}",
                path.display()
            );
        }
    }
}
