//! The vertices of a Gmsh mesh, from an ASCII `.msh` file of format 2.2 or 4.1.

use std::collections::{BTreeSet, HashMap};

use glam::DVec3;

use super::syntax::span_in;
use super::table::{Place, Table};
use super::text;
use crate::error::{Fault, Result, Span};
use crate::geometry::Bounds;
use crate::limits;

/// Gmsh's numbers of the point and of lines of order 1 to 5. Their nodes may be mere
/// construction points, such as the centre of a hole.
const LOW_ELEMENTS: [usize; 6] = [15, 1, 8, 26, 27, 28];

/// How far from z = 0 a node of a plane mesh may lie, as a share of the mesh's size. Rotations and
/// CAD kernels leave rounding there, of single precision at worst.
const FLATNESS: f64 = 1e-6;
const CONVERT: &str = "convert it with `gmsh -0 -format msh41 old.msh -o new.msh`";

/// The nodes of the mesh's surface and volume elements, or all nodes if it has none.
pub(super) fn vertices(name: String, bytes: &[u8], dims: usize) -> Result<Table> {
    let file = text::decode(name, bytes, &format!("a mesh must be ASCII: {CONVERT}"))?;
    let mut nodes = read(&file.text).map_err(|fault| file.error(fault))?;
    if nodes.is_empty() {
        return Err(file.general_error("the mesh has no nodes"));
    } else if dims == 2 {
        flatten(&mut nodes).map_err(|fault| file.error(fault))?;
    }
    let rows = nodes.into_iter().map(|(point, span)| (point, Place::Text(span))).collect();
    Ok(Table::of_points(file, dims, rows))
}

/// Puts the nodes on z = 0, and refuses one that is further from it than rounding explains.
fn flatten(nodes: &mut [Node]) -> Result<(), Fault> {
    let margin = FLATNESS * Bounds::around(nodes.iter().map(|node| node.0)).size();
    for (point, span) in nodes {
        if point.z.abs() > margin {
            let message = format!("a plane domain needs z = 0, and this node has z = {}", point.z);
            return Err(Fault::new(*span, message));
        }
        point.z = 0.0;
    }
    Ok(())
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

/// A point, and where it stands in the file.
type Node = (DVec3, Span);

fn read(text: &str) -> Result<Vec<Node>, Fault> {
    let section = |name: &str| {
        Lines::of(text, name).ok_or_else(|| {
            Fault::new(Span::default(), format!("this is no Gmsh mesh: it has no {name}"))
        })
    };
    let in_blocks = is_in_blocks(section("$MeshFormat")?)?;
    let mut lines = section("$Nodes")?;
    let nodes = nodes(&mut lines, in_blocks)?;
    let used = match Lines::of(text, "$Elements") {
        Some(elements) => used_tags(elements, in_blocks)?,
        None => BTreeSet::new(),
    };
    if used.is_empty() {
        return Ok(nodes.into_iter().map(|(_, node)| node).collect());
    }
    let nodes: HashMap<_, _> = nodes.into_iter().collect();
    let find = |tag: usize| {
        nodes.get(&tag).copied().ok_or_else(|| {
            Fault::new(lines.last, format!("an element has the node {tag}, which $Nodes lacks"))
        })
    };
    used.into_iter().map(find).collect()
}

/// Format 4.1 lists nodes and elements in blocks, and 2.2 one by one.
fn is_in_blocks(mut format: Lines) -> Result<bool, Fault> {
    match format.numbers::<f64>(2)?[..2] {
        [2.0..3.0, 0.0] => Ok(false),
        [4.1, 0.0] => Ok(true),
        _ => Err(Fault::new(format.last, "only ASCII meshes of format 2.2 and 4.1 can be read")
            .help(CONVERT)),
    }
}

/// Each with its tag.
fn nodes(lines: &mut Lines, in_blocks: bool) -> Result<Vec<(usize, Node)>, Fault> {
    let node = |coordinates: &[f64], span: Span| {
        let point = DVec3::from_slice(coordinates);
        if !point.is_finite() {
            return Err(Fault::new(span, "a node's coordinates must be finite"));
        }
        Ok((point, span))
    };
    let mut nodes = Vec::new();
    for _ in 0..lines.count(1)?[0] {
        if in_blocks {
            let tags = (0..lines.count(4)?[3]).map(|_| Ok(lines.numbers::<usize>(1)?[0]));
            for tag in tags.collect::<Result<Vec<_>, Fault>>()? {
                nodes.push((tag, node(&lines.numbers(3)?, lines.last)?));
            }
        } else {
            let numbers = lines.numbers::<f64>(4)?;
            nodes.push((numbers[0] as usize, node(&numbers[1..], lines.last)?));
        }
    }
    Ok(nodes)
}

/// The tags of the nodes of the surface and volume elements.
fn used_tags(mut lines: Lines, in_blocks: bool) -> Result<BTreeSet<usize>, Fault> {
    let mut used = BTreeSet::new();
    // An element's nodes start at its number `first`. Partition tags before them may be negative.
    let mut add = |kind: usize, numbers: &[isize], first: usize| {
        if !LOW_ELEMENTS.contains(&kind) {
            used.extend(numbers.iter().skip(first).map(|&tag| tag as usize));
        }
    };
    for _ in 0..lines.count(1)?[0] {
        if in_blocks {
            let block = lines.count(4)?;
            for _ in 0..block[3] {
                add(block[2], &lines.numbers(2)?, 1);
            }
        } else {
            let numbers = lines.numbers::<isize>(3)?;
            add(numbers[1] as usize, &numbers, numbers[2].unsigned_abs().saturating_add(3));
        }
    }
    Ok(used)
}
