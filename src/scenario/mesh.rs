//! The vertices of a Gmsh mesh, from an ASCII `.msh` file of format 2.2 or 4.1.

use std::collections::{BTreeSet, HashMap};

use glam::DVec3;

use super::syntax::span_in;
use super::table::Table;
use crate::error::{Fault, Result, Source, Span};
use crate::limits;

/// Gmsh's numbers of the point and of lines of order 1 to 5. Their nodes may be mere
/// construction points, such as the centre of a hole.
const LOW_ELEMENTS: [usize; 6] = [15, 1, 8, 26, 27, 28];

/// The nodes of the mesh's surface and volume elements, or all nodes if it has none.
pub(super) fn vertices(file: Source, dims: usize) -> Result<Table> {
    let rows = read(&file.text, dims).map_err(|fault| file.error(fault))?;
    if rows.is_empty() {
        return Err(file.general_error("the mesh has no nodes"));
    }
    Ok(Table::of_points(file, dims, rows))
}

/// The lines of one section.
struct Lines<'a> {
    text: &'a str,
    rest: std::str::Lines<'a>,
    last: Span,
}

impl<'a> Lines<'a> {
    fn of(text: &'a str, section: &str) -> Option<Self> {
        let mut rest = text.lines();
        let last = span_in(text, rest.find(|line| line.trim() == section)?);
        Some(Self { text, rest, last })
    }

    /// The next line, which holds at least this many numbers.
    fn numbers<T: std::str::FromStr>(&mut self, least: usize) -> Result<Vec<T>, Fault> {
        let line = self.rest.find(|line| !line.trim().is_empty());
        self.last = line.map_or(self.last, |line| span_in(self.text, line));
        let numbers: Option<Vec<T>> =
            line.and_then(|line| line.split_whitespace().map(|word| word.parse().ok()).collect());
        numbers.filter(|numbers| numbers.len() >= least).ok_or_else(|| match line {
            Some(_) => Fault::new(
                self.last,
                format!("expected a line of {least} or more numbers, as the counts above promise"),
            ),
            None => Fault::new(self.last, "the mesh ends here, before all that its counts promise"),
        })
    }

    fn count(&mut self, least: usize) -> Result<Vec<usize>, Fault> {
        let counts = self.numbers::<usize>(least)?;
        if counts[least - 1] > 8 * limits::ROWS {
            return Err(Fault::new(
                self.last,
                format!("the mesh is past the limit of {} nodes", limits::ROWS),
            ));
        }
        Ok(counts)
    }
}

fn read(text: &str, dims: usize) -> Result<Vec<(DVec3, Span)>, Fault> {
    let missing = |section: &str| {
        Fault::new(Span::default(), format!("this is no Gmsh mesh: it has no {section}"))
    };
    let mut format = Lines::of(text, "$MeshFormat").ok_or_else(|| missing("$MeshFormat"))?;
    let in_blocks = match format.numbers::<f64>(2)?[..2] {
        [2.0..3.0, 0.0] => false,
        [4.1, 0.0] => true,
        _ => {
            return Err(Fault::new(
                format.last,
                "only ASCII meshes of format 2.2 and 4.1 can be read",
            )
            .help("convert it with `gmsh -0 -format msh41 old.msh -o new.msh`"));
        }
    };

    let mut lines = Lines::of(text, "$Nodes").ok_or_else(|| missing("$Nodes"))?;
    let mut nodes = Vec::new();
    let mut node = |lines: &mut Lines, tag: Option<usize>| {
        let numbers = lines.numbers::<f64>(3 + usize::from(tag.is_none()))?;
        let point = DVec3::from_slice(&numbers[usize::from(tag.is_none())..]);
        if !point.is_finite() || (dims == 2 && point.z != 0.0) {
            return Err(Fault::new(
                lines.last,
                "a node must be finite, and for a plane domain have z = 0",
            ));
        }
        nodes.push((tag.unwrap_or(numbers[0] as usize), (point, lines.last)));
        Ok(())
    };
    for _ in 0..lines.count(1)?[0] {
        if in_blocks {
            let tags = (0..lines.count(4)?[3]).map(|_| Ok(lines.numbers::<usize>(1)?[0]));
            let tags = tags.collect::<Result<Vec<_>, Fault>>()?;
            tags.into_iter().try_for_each(|tag| node(&mut lines, Some(tag)))?;
        } else {
            node(&mut lines, None)?;
        }
    }

    let mut used = BTreeSet::new();
    if let Some(mut lines) = Lines::of(text, "$Elements") {
        for _ in 0..lines.count(1)?[0] {
            let block = if in_blocks { Some(lines.count(4)?) } else { None };
            for _ in 0..block.as_ref().map_or(1, |block| block[3]) {
                // Partition tags may be negative.
                let numbers = lines.numbers::<isize>(if in_blocks { 2 } else { 3 })?;
                let (kind, first) = match &block {
                    Some(block) => (block[2], 1),
                    None => (numbers[1] as usize, numbers[2].unsigned_abs().saturating_add(3)),
                };
                if !LOW_ELEMENTS.contains(&kind) {
                    used.extend(numbers.iter().skip(first).map(|&tag| tag as usize));
                }
            }
        }
    }
    if used.is_empty() {
        return Ok(nodes.into_iter().map(|node| node.1).collect());
    }
    let nodes: HashMap<_, _> = nodes.into_iter().collect();
    let find = |tag: usize| {
        nodes.get(&tag).copied().ok_or_else(|| {
            Fault::new(lines.last, format!("an element has the node {tag}, which $Nodes lacks"))
        })
    };
    used.into_iter().map(find).collect()
}
