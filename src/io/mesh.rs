//! The vertices of a Gmsh mesh, from an ASCII `.msh` file of format 2.2 or 4.1.

use std::collections::{BTreeSet, HashMap};

use glam::DVec3;

use super::text;
use crate::error::{Checked, Fault, Result, Span};
use crate::geometry::Bounds;
use crate::limits;
use crate::problem::{RowPlace, Table};

/// Gmsh's numbers of the point and of lines of order 1 to 5. Their nodes may be mere
/// construction points, such as the centre of a hole.
const LOW_ELEMENTS: [usize; 6] = [15, 1, 8, 26, 27, 28];

/// How far from z = 0 a node of a plane mesh may lie, as a share of the mesh's size. Rotations and
/// CAD kernels leave rounding there, of single precision at worst.
const FLATNESS: f64 = 1e-6;
const CONVERT: &str = "convert it with `gmsh -0 -format msh41 old.msh -o new.msh`";

/// How a file lists its nodes and elements.
#[derive(Clone, Copy)]
enum Format {
    /// Version 2.2.
    OneByOne,
    /// Version 4.1.
    InBlocks,
}

#[derive(Clone, Copy)]
struct Node {
    tag: usize,
    point: DVec3,
    span: Span,
}

/// The nodes of the mesh's surface and volume elements, or all nodes if it has none.
pub(super) fn vertices(name: String, bytes: &[u8], dims: usize) -> Result<Table> {
    let file = text::decode(name, bytes, &format!("a mesh must be ASCII: {CONVERT}"))?;
    let mut nodes = read(&file.text).map_err(|fault| file.error(fault))?;
    if nodes.is_empty() {
        return Err(file.general_error("the mesh has no nodes"));
    } else if dims == 2 {
        flatten(&mut nodes).map_err(|fault| file.error(fault))?;
    }
    let (points, places) = nodes.iter().map(|node| (node.point, RowPlace::Text(node.span))).unzip();
    Ok(Table { points, places, file, ..Table::default() })
}

/// Puts the nodes on z = 0, and refuses one that is further from it than rounding explains.
fn flatten(nodes: &mut [Node]) -> Checked<()> {
    let margin = FLATNESS * Bounds::around(nodes.iter().map(|node| node.point)).size();
    for Node { point, span, .. } in nodes {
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
    fn of(text: &'a str, section: &str) -> Checked<Self> {
        let mut rest = text.lines();
        let title = rest.find(|line| line.trim() == section).ok_or_else(|| {
            Fault::new(Span::default(), format!("this is no Gmsh mesh: it has no {section}"))
        })?;
        Ok(Self { text, rest, last: Span::of(title, text) })
    }

    /// The next line, which holds at least this many numbers.
    fn numbers<T: std::str::FromStr>(&mut self, least: usize) -> Checked<Vec<T>> {
        let Some(line) = self.rest.find(|line| !line.trim().is_empty()) else {
            return Err(self.fault("the mesh ends here, before all that its counts promise"));
        };
        self.last = Span::of(line, self.text);
        let numbers: Option<Vec<T>> = line.split_whitespace().map(|it| it.parse().ok()).collect();
        let message =
            || format!("expected a line of {least} or more numbers, as the counts above promise");
        numbers.filter(|numbers| numbers.len() >= least).ok_or_else(|| self.fault(message()))
    }

    /// The next line, whose number at `least - 1` counts the entries that follow.
    fn counts(&mut self, least: usize) -> Checked<Vec<usize>> {
        let counts = self.numbers::<usize>(least)?;
        if counts[least - 1] > 8 * limits::ROWS {
            return Err(self.fault(format!("the mesh is past the limit of {} nodes", limits::ROWS)));
        }
        Ok(counts)
    }

    /// The node that the last line gives.
    fn node(&self, tag: usize, coordinates: &[f64]) -> Checked<Node> {
        let point = DVec3::from_slice(coordinates);
        if !point.is_finite() {
            return Err(self.fault("a node's coordinates must be finite"));
        }
        Ok(Node { tag, point, span: self.last })
    }

    fn fault(&self, message: impl Into<String>) -> Fault {
        Fault::new(self.last, message)
    }
}

fn read(text: &str) -> Checked<Vec<Node>> {
    let mut header = Lines::of(text, "$MeshFormat")?;
    let format = match header.numbers::<f64>(2)?[..2] {
        [2.0..3.0, 0.0] => Format::OneByOne,
        [4.1, 0.0] => Format::InBlocks,
        _ => {
            Err(header.fault("only ASCII meshes of format 2.2 and 4.1 can be read").help(CONVERT))?
        }
    };
    let mut lines = Lines::of(text, "$Nodes")?;
    let nodes = nodes(&mut lines, format)?;
    let elements = Lines::of(text, "$Elements");
    let used = elements.map_or(Ok(BTreeSet::new()), |lines| used_tags(lines, format))?;
    if used.is_empty() {
        return Ok(nodes);
    }
    let nodes: HashMap<_, _> = nodes.into_iter().map(|node| (node.tag, node)).collect();
    let lacks = |tag| lines.fault(format!("an element has the node {tag}, which $Nodes lacks"));
    used.into_iter().map(|tag| nodes.get(&tag).copied().ok_or_else(|| lacks(tag))).collect()
}

fn nodes(lines: &mut Lines, format: Format) -> Checked<Vec<Node>> {
    let mut nodes = Vec::new();
    for _ in 0..lines.counts(1)?[0] {
        if let Format::InBlocks = format {
            let tags = (0..lines.counts(4)?[3]).map(|_| Ok(lines.numbers::<usize>(1)?[0]));
            for tag in tags.collect::<Checked<Vec<_>>>()? {
                let coordinates = lines.numbers(3)?;
                nodes.push(lines.node(tag, &coordinates)?);
            }
        } else {
            let numbers = lines.numbers::<f64>(4)?;
            nodes.push(lines.node(numbers[0] as usize, &numbers[1..])?);
        }
    }
    Ok(nodes)
}

/// The tags of the nodes of the surface and volume elements.
fn used_tags(mut lines: Lines, format: Format) -> Checked<BTreeSet<usize>> {
    let mut used = BTreeSet::new();
    // An element's nodes start at its number `first`. Partition tags before them may be negative.
    let mut add = |kind: usize, numbers: &[isize], first: usize| {
        if !LOW_ELEMENTS.contains(&kind) {
            used.extend(numbers.iter().skip(first).map(|&tag| tag as usize));
        }
    };
    for _ in 0..lines.counts(1)?[0] {
        if let Format::InBlocks = format {
            let block = lines.counts(4)?;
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
