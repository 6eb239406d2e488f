//! `domain`, `regions` and the shapes of interfaces to geometry.

use glam::{DVec2, DVec3};

use super::curves::Path;
use super::reader::Reader;
use super::syntax::{self, Pair, Scenario};
use crate::error::{Fault, Span};
use crate::geometry::{Ellipse, Polygon, Region, Shape, Solid};
use crate::limits;

/// The dimensions of the first primitive that the domain is made of.
pub(super) fn dims(scenario: &Scenario) -> usize {
    use syntax::Shape as Syntax;
    let mut shape = &scenario.domain;
    // A longer chain is a cycle, which is reported when the shapes are read.
    for _ in 0..limits::ENTRIES * limits::NESTING {
        let next = match shape {
            Syntax::Box { z: Some(_), .. } | Syntax::Cylinder { .. } => return 3,
            Syntax::Ball { center, .. } => {
                return syntax::coordinates(center).map_or(2, |parts| parts.len());
            }
            Syntax::Union(parts) | Syntax::Intersection(parts) | Syntax::Difference(parts) => {
                parts.first()
            }
            Syntax::Region(name) => {
                let named =
                    |entry: &&(syntax::Raw, _)| syntax::literal(entry.0) == syntax::literal(name);
                scenario.regions.0.iter().find(named).map(|entry| &entry.1)
            }
            _ => None,
        };
        let Some(next) = next else { break };
        shape = next;
    }
    2
}

/// Reads shapes, and knows those that have names.
pub(super) struct Shapes<'a> {
    /// The regions, then the domain, then the shapes of interfaces as they are read.
    entries: Vec<Entry<'a>>,
}

impl<'a> Shapes<'a> {
    pub fn new(reader: &Reader, scenario: &'a Scenario) -> Self {
        let mut entries: Vec<Entry> = (reader.regions.iter().zip(&scenario.regions.0))
            .map(|(name, (_, syntax))| {
                Entry::new(format!("the region `{}`", name.text), name.span, syntax)
            })
            .collect();
        entries.push(Entry::new(
            "the domain".into(),
            reader.field_span("domain"),
            &scenario.domain,
        ));
        Self { entries }
    }

    /// The domain, and the named regions in their order.
    pub fn named(&mut self, reader: &mut Reader) -> Result<(Region, Vec<Shape>), Fault> {
        let regions = (0..=reader.regions.len()).map(|ix| self.region(reader, ix));
        let mut regions = regions.collect::<Result<Vec<_>, _>>()?;
        let domain = regions.pop().expect("the domain is the last entry");
        check_fill(&domain, "the domain", reader.field_span("domain"))?;
        Ok((domain, regions.into_iter().map(|region| region.shape).collect()))
    }

    /// A shape that has no name.
    pub fn other(
        &mut self,
        reader: &mut Reader,
        title: String,
        span: Span,
        syntax: &'a syntax::Shape,
    ) -> Result<Shape, Fault> {
        self.entries.push(Entry::new(title, span, syntax));
        Ok(self.region(reader, self.entries.len() - 1)?.shape)
    }

    fn region(&mut self, reader: &mut Reader, ix: usize) -> Result<Region, Fault> {
        let shape = Resolver { reader, entries: &mut self.entries, depth: 0 }.entry(ix)?;
        let (Entry { title, span, .. }, bounds) = (&self.entries[ix], shape.rough_bounds());
        let reach = bounds.min.abs().max(bounds.max.abs()).max_element();
        if bounds.size() > 0.0 && bounds.size() <= 1e-8 * reach {
            let message = format!("{title} is past the limit of what its coordinates can resolve");
            let help = "keep sizes above 1e-8 of the distance from the origin";
            return Err(Fault::new(*span, message).help(help));
        }
        let help = "a shape under 1e-6 as wide as it is long counts as empty, and so does a curve traced twice";
        Region::new(shape).ok_or_else(|| Fault::new(*span, format!("{title} is empty")).help(help))
    }
}

/// Refuses a region that would take too long to sample.
pub(super) fn check_fill(region: &Region, title: &str, span: Span) -> Result<(), Fault> {
    if region.fill() >= limits::LEAST_FILL {
        return Ok(());
    }
    let message = format!(
        "{title} fills {:.1e} of its bounding box, below the limit of {:e}",
        region.fill(),
        limits::LEAST_FILL
    );
    Err(Fault::new(span, message))
}

struct Entry<'a> {
    title: String,
    span: Span,
    syntax: &'a syntax::Shape<'a>,
    started: bool,
    shape: Option<Shape>,
}

impl<'a> Entry<'a> {
    fn new(title: String, span: Span, syntax: &'a syntax::Shape) -> Self {
        Self { title, span, syntax, started: false, shape: None }
    }
}

struct Resolver<'a, 'syntax, 'text> {
    reader: &'a mut Reader<'text>,
    entries: &'a mut [Entry<'syntax>],
    depth: usize,
}

impl Resolver<'_, '_, '_> {
    fn entry(&mut self, ix: usize) -> Result<Shape, Fault> {
        let entry = &mut self.entries[ix];
        if let Some(shape) = &entry.shape {
            return Ok(shape.clone());
        }
        if std::mem::replace(&mut entry.started, true) {
            return Err(Fault::new(
                entry.span,
                format!("{} depends on itself: the shapes form a cycle", entry.title),
            ));
        }
        let syntax = entry.syntax;
        let shape = self.shape(syntax, ix)?;
        Ok(self.entries[ix].shape.insert(shape).clone())
    }

    /// A fault of the entry number `owner`.
    fn fault(&self, owner: usize, message: &str) -> Fault {
        Fault::new(self.entries[owner].span, format!("{} {message}", self.entries[owner].title))
    }

    fn shape(&mut self, syntax: &syntax::Shape, owner: usize) -> Result<Shape, Fault> {
        use syntax::Shape as Syntax;
        let dims = match syntax {
            Syntax::Box { z, .. } => 2 + usize::from(z.is_some()),
            Syntax::Cylinder { .. } => 3,
            Syntax::Ellipse { .. }
            | Syntax::Polygon(_)
            | Syntax::Polyline(_)
            | Syntax::Curve { .. } => 2,
            _ => self.reader.dims,
        };
        if dims != self.reader.dims {
            let message = format!(
                "has a shape of {dims} dimensions, and the domain has {}",
                self.reader.dims
            );
            return Err(self
                .fault(owner, &message)
                .help("in space there are Box with `z`, Ball and Cylinder"));
        }
        let shape = match *syntax {
            Syntax::Box { x, y, z } => {
                let z = z.map_or(Ok(DVec2::ZERO), |z| self.range(z, owner))?;
                let (x, y) = (self.range(x, owner)?, self.range(y, owner)?);
                Shape::block(DVec3::new(x.x, y.x, z.x), DVec3::new(x.y, y.y, z.y), dims)
            }
            Syntax::Ball { center, radius } => {
                let (center, radius) =
                    (self.reader.point(center)?, self.reader.positive(radius, "radius")?);
                match dims {
                    2 => Shape::Ellipse(Ellipse::disc(center.truncate(), radius)),
                    _ => Shape::Solid(Solid::Ball { center, radius }),
                }
            }
            Syntax::Cylinder { from, to, radius } => {
                let (from, to) = (self.reader.point(from)?, self.reader.point(to)?);
                if (to - from).try_normalize().is_none() {
                    return Err(
                        self.fault(owner, "has a cylinder whose `from` and `to` are one point")
                    );
                }
                Shape::Solid(Solid::Cylinder {
                    from,
                    to,
                    radius: self.reader.positive(radius, "radius")?,
                })
            }
            Syntax::Ellipse { center, radii, degrees } => Shape::Ellipse(Ellipse {
                center: self.reader.pair(center)?,
                radii: DVec2::new(
                    self.reader.positive(radii.0, "radii")?,
                    self.reader.positive(radii.1, "radii")?,
                ),
                axis: DVec2::from_angle(
                    degrees.map_or(Ok(0.0), |raw| self.reader.number(raw))?.to_radians(),
                ),
            }),
            Syntax::Polygon(vertices) => {
                let polygon = Path::vertices(self.reader, vertices, 3)?.into();
                self.simple(polygon, owner)?
            }
            Syntax::Polyline(vertices) => {
                let path = Path::Vertices(Path::vertices(self.reader, vertices, 2)?);
                let polygon = self.closed(&path, self.reader.span(vertices))?;
                self.simple(polygon, owner)?
            }
            Syntax::Curve { x, y, t } => {
                let path = Path::curve(self.reader, x, y, t)?;
                Shape::Polygon(self.closed(&path, self.reader.span(t.0).to(self.reader.span(t.1)))?)
            }
            Syntax::Union(ref parts) => Shape::Union(self.parts(parts, owner)?),
            Syntax::Intersection(ref parts) => Shape::Intersection(self.parts(parts, owner)?),
            Syntax::Difference(ref parts) => Shape::Difference(self.parts(parts, owner)?),
            Syntax::Region(name) => self.entry(self.reader.region(name)?)?,
            Syntax::Domain => self.entry(self.reader.regions.len())?,
        };
        if shape.is_in_range() {
            Ok(shape)
        } else {
            Err(self.fault(owner, &super::curves::out_of_range()))
        }
    }

    fn parts(&mut self, parts: &[syntax::Shape], owner: usize) -> Result<Vec<Shape>, Fault> {
        let too_deep = self.fault(
            owner,
            &format!("has shapes nested past the limit of {} levels", limits::NESTING),
        );
        if parts.is_empty() {
            return Err(self.fault(owner, "has an empty list of shapes"));
        } else if self.depth >= limits::NESTING {
            return Err(too_deep);
        }
        self.depth += 1;
        let (mut shapes, mut primitives) = (Vec::new(), 0);
        for part in parts {
            let shape = self.shape(part, owner)?;
            primitives += shape.primitives().len();
            if primitives > limits::PRIMITIVES {
                return Err(self.fault(
                    owner,
                    &format!("has more shapes than the limit of {}", limits::PRIMITIVES),
                ));
            } else if shape.depth() >= limits::NESTING {
                return Err(too_deep);
            }
            shapes.push(shape);
        }
        self.depth -= 1;
        Ok(shapes)
    }

    fn range(&mut self, pair: Pair, owner: usize) -> Result<DVec2, Fault> {
        let range = self.reader.pair(pair)?;
        if range.x < range.y {
            return Ok(range);
        }
        let message = format!(
            "has an empty box: the range ({}, {}) must go from low to high",
            range.x, range.y
        );
        Err(Fault {
            span: Some(self.reader.span(pair.0).to(self.reader.span(pair.1))),
            ..self.fault(owner, &message)
        })
    }

    fn simple(&self, polygon: Polygon, owner: usize) -> Result<Shape, Fault> {
        let Some(at) = polygon.crossing() else { return Ok(Shape::Polygon(polygon)) };
        let message =
            format!("has a polygon whose edges cross at {}", self.reader.shown(at.extend(0.0)));
        Err(self.fault(owner, &message).help("list the vertices in their order along the outline"))
    }

    fn closed(&self, path: &Path, span: Span) -> Result<Polygon, Fault> {
        let track = path.track()?;
        track.closed().ok_or_else(|| {
            let [start, end] = track.ends();
            Fault::new(
                span,
                format!("the curve is not closed: it starts at {start:.6} and ends at {end:.6}"),
            )
            .help("a full turn is t: (0, \"2*pi\"); only the `shape` of an interface may be open")
        })
    }
}
