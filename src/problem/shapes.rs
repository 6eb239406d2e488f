//! `domain`, `regions` and the shapes of interfaces to geometry.

use glam::{DVec2, DVec3};

use super::curves::{Curve, out_of_range, read_vertices};
use super::reader::Reader;
use super::spec::{self, Expression};
use crate::error::{Checked, Fault, Span, shown};
use crate::geometry::{Ellipse, Polygon, Region, Shape, Solid};
use crate::limits;

pub struct NamedRegion {
    pub name: String,
    pub shape: Shape,
    /// Its part within the domain; a hole has none.
    pub within: Option<Region>,
}

/// The region, the domain or the interface that a message about a shape names and points at.
pub(super) struct Owner {
    pub title: String,
    pub span: Span,
}

impl Owner {
    pub fn fault(&self, predicate: impl std::fmt::Display) -> Fault {
        Fault::new(self.span, format!("{} {predicate}", self.title))
    }

    /// Refuses an empty shape, and one that its coordinates cannot resolve.
    pub fn region(&self, shape: Shape) -> Checked<Region> {
        let bounds = shape.rough_bounds();
        let reach = bounds.min.abs().max(bounds.max.abs()).max_element();
        if bounds.size() > 0.0 && bounds.size() <= 1e-8 * reach {
            let help = "keep sizes above 1e-8 of the distance from the origin";
            let cause = "is past the limit of what its coordinates can resolve";
            return Err(self.fault(cause).help(help));
        }
        let help = "a shape under 1e-6 as wide as it is long counts as empty, and so does a curve traced twice";
        Region::new(shape).ok_or_else(|| self.fault("is empty").help(help))
    }

    /// Refuses a region that would take too long to sample by rejection.
    pub fn check_fill(&self, region: &Region) -> Checked<()> {
        let (fill, least) = (region.fill(), limits::LEAST_FILL);
        if fill >= least {
            return Ok(());
        }
        let cause = format!("fills {fill:.1e} of its bounding box, below the limit of {least:e}");
        Err(self.fault(cause))
    }
}

#[derive(Clone)]
enum Progress {
    Unread,
    Started,
    Done(Shape),
}

/// Reads shapes, and each one with a name only once.
pub(super) struct Shapes {
    /// Of the regions, and then of the domain.
    named: Vec<Progress>,
    /// How many lists of shapes enclose the one that is being read.
    depth: usize,
}

impl Shapes {
    pub fn new(reader: &Reader) -> Self {
        Self { named: vec![Progress::Unread; reader.spec.regions.len() + 1], depth: 0 }
    }

    /// The domain, and the regions in their order.
    pub fn all_named(&mut self, reader: &mut Reader) -> Checked<(Region, Vec<NamedRegion>)> {
        let spec = reader.spec;
        let read = |ix| entry(spec, ix).0.region(self.named(reader, ix)?);
        let mut regions = (0..=spec.regions.len()).map(read).collect::<Checked<Vec<_>>>()?;
        let domain = regions.pop().expect("the domain is the last entry");
        entry(spec, regions.len()).0.check_fill(&domain)?;
        let name = |(Region { shape, .. }, (name, _)): (Region, &(spec::Text, _))| NamedRegion {
            name: name.value.clone(),
            within: Region::new(Shape::Intersection(vec![shape.clone(), domain.shape.clone()])),
            shape,
        };
        let regions = regions.into_iter().zip(&spec.regions).map(name).collect();
        Ok((domain, regions))
    }

    fn named(&mut self, reader: &mut Reader, ix: usize) -> Checked<Shape> {
        let (owner, stated) = entry(reader.spec, ix);
        let shape = match std::mem::replace(&mut self.named[ix], Progress::Started) {
            Progress::Unread => self.read(reader, stated, &owner)?,
            Progress::Started => {
                return Err(owner.fault("depends on itself: the shapes form a cycle"));
            }
            Progress::Done(shape) => shape,
        };
        self.named[ix] = Progress::Done(shape.clone());
        Ok(shape)
    }

    pub fn read(
        &mut self,
        reader: &mut Reader,
        stated: &spec::Shape,
        owner: &Owner,
    ) -> Checked<Shape> {
        use spec::Shape as Stated;
        check_dims(stated, reader.dims, owner)?;
        let shape = match stated {
            Stated::Box { x, y, z } => {
                let z =
                    reader.optional(z, |reader, z| range(reader, z, owner))?.unwrap_or_default();
                let (x, y) = (range(reader, x, owner)?, range(reader, y, owner)?);
                Shape::block(DVec3::new(x.x, y.x, z.x), DVec3::new(x.y, y.y, z.y), reader.dims)
            }
            Stated::Ball { center, radius } => {
                let (center, radius) = (reader.point(center)?, reader.positive(radius)?);
                match reader.dims {
                    2 => Shape::Ellipse(Ellipse::disc(center.truncate(), radius)),
                    _ => Shape::Solid(Solid::Ball { center, radius }),
                }
            }
            Stated::Cylinder { from, to, radius } => {
                let (from, to) = (reader.point(from)?, reader.point(to)?);
                if (to - from).try_normalize().is_none() {
                    return Err(owner.fault("has a cylinder whose `from` and `to` are one point"));
                }
                Shape::Solid(Solid::Cylinder { from, to, radius: reader.positive(radius)? })
            }
            Stated::Ellipse { center, radii: [a, b], degrees } => {
                let center = reader.pair(center)?;
                let radii = DVec2::new(reader.positive(a)?, reader.positive(b)?);
                let angle = reader.optional(degrees, Reader::number)?.unwrap_or(0.0).to_radians();
                Shape::Ellipse(Ellipse { center, radii, axis: DVec2::from_angle(angle) })
            }
            Stated::Polygon(vertices) => {
                simple(Polygon::with_open_slits(read_vertices(reader, vertices, 3)?), owner)?
            }
            Stated::Polyline(vertices) => {
                let curve = Curve::Polyline(read_vertices(reader, vertices, 2)?);
                simple(curve.polygon(vertices.span)?, owner)?
            }
            Stated::Curve { x, y, t } => {
                Shape::Polygon(Curve::read(reader, x, y, t)?.polygon(t[0].span.to(t[1].span))?)
            }
            Stated::Union(parts) => Shape::Union(self.parts(reader, parts, owner)?),
            Stated::Intersection(parts) => Shape::Intersection(self.parts(reader, parts, owner)?),
            Stated::Difference(parts) => Shape::Difference(self.parts(reader, parts, owner)?),
            Stated::Region(name) => self.named(reader, reader.region(name)?)?,
            Stated::Domain => self.named(reader, reader.spec.regions.len())?,
        };
        if shape.is_in_range() { Ok(shape) } else { Err(owner.fault(out_of_range())) }
    }

    fn parts(
        &mut self,
        reader: &mut Reader,
        parts: &[spec::Shape],
        owner: &Owner,
    ) -> Checked<Vec<Shape>> {
        let too_deep = format!("has shapes nested past the limit of {} levels", limits::NESTING);
        let too_many = format!("has more shapes than the limit of {}", limits::PRIMITIVES);
        if parts.is_empty() {
            return Err(owner.fault("has an empty list of shapes"));
        } else if self.depth >= limits::NESTING {
            return Err(owner.fault(too_deep));
        }
        self.depth += 1;
        let (mut shapes, mut primitives) = (Vec::new(), 0);
        for part in parts {
            let shape = self.read(reader, part, owner)?;
            primitives += shape.primitives().len();
            if primitives > limits::PRIMITIVES {
                return Err(owner.fault(too_many));
            } else if shape.depth() >= limits::NESTING {
                return Err(owner.fault(too_deep));
            }
            shapes.push(shape);
        }
        self.depth -= 1;
        Ok(shapes)
    }
}

/// The region with this index, or after the last of them the domain.
fn entry(spec: &spec::Spec, ix: usize) -> (Owner, &spec::Shape) {
    let Some((name, shape)) = spec.regions.get(ix) else {
        return (Owner { title: "the domain".into(), span: spec.domain.key }, &spec.domain.value);
    };
    (Owner { title: format!("the region `{}`", name.value), span: name.unquoted }, shape)
}

/// Refuses a plane primitive in space, and a solid in the plane.
fn check_dims(shape: &spec::Shape, dims: usize, owner: &Owner) -> Checked<()> {
    use spec::Shape::{Box, Curve, Cylinder, Ellipse, Polygon, Polyline};
    let own = match shape {
        Box { z: Some(_), .. } | Cylinder { .. } => 3,
        Box { .. } | Ellipse { .. } | Polygon(_) | Polyline(_) | Curve { .. } => 2,
        _ => dims,
    };
    if own == dims {
        return Ok(());
    }
    let fault = owner.fault(format!("has a shape of {own} dimensions, and the domain has {dims}"));
    Err(fault.help("in space there are Box with `z`, Ball and Cylinder"))
}

/// The ends of a box along one axis.
fn range(reader: &mut Reader, ends: &[Expression; 2], owner: &Owner) -> Checked<DVec2> {
    let range @ DVec2 { x: low, y: high } = reader.pair(ends)?;
    if low < high {
        return Ok(range);
    }
    let cause = format!("has an empty box: the range ({low}, {high}) must go from low to high");
    Err(Fault { span: Some(ends[0].span.to(ends[1].span)), ..owner.fault(cause) })
}

/// Refuses a polygon that is not simple.
fn simple(polygon: Polygon, owner: &Owner) -> Checked<Shape> {
    let Some(at) = polygon.crossing() else { return Ok(Shape::Polygon(polygon)) };
    let cause = format!("has a polygon whose edges cross at {}", shown(at.extend(0.0), 2));
    Err(owner.fault(cause).help("list the vertices in their order along the outline"))
}
