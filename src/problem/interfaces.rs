//! `interfaces`. A closed one, or an open one that crosses the domain, cuts it into sides with
//! rows for the jump conditions. The others are sources of the equation.

use std::sync::LazyLock;

use super::boundary::Border;
use super::curves::{Contour, Curve, read_vertices};
use super::reader::{Reader, check_length};
use super::scene::Scene;
use super::shapes::{NamedRegion, Owner, Shapes};
use super::spec::{self, Method};
use super::statement::{self, Condition, Statement};
use crate::error::{Checked, Fault, Span};
use crate::formula::{Complex, Context, Formula};
use crate::geometry::{Atlas, Region, Seam, Shape, Sides, Spot};
use crate::limits;
use crate::site::Site;

pub(super) struct Interface<'a> {
    pub name: String,
    pub span: Span,
    pub stated: &'a spec::Interface,
    /// The set whose outline it is, if there is one.
    pub shape: Option<Shape>,
    /// How it runs, if it is a single plane curve.
    pub contour: Option<Contour>,
    /// Whether it is only the outline of a region that the equation asks `inside` of.
    is_implied: bool,
}

pub(super) fn read<'a>(
    reader: &mut Reader<'a>,
    shapes: &mut Shapes,
    domain: &Region,
) -> Checked<Vec<Interface<'a>>> {
    let list = &reader.spec.interfaces;
    check_length("interfaces", list.value.iter().map(|_| list.key))?;
    let mut interfaces = Vec::new();
    for (ix, stated) in list.value.iter().enumerate() {
        let (holds, force) = (stated.holds.as_ref(), stated.force.as_ref());
        let span = holds.map(|it| it.span).or(force.map(|it| it.span)).unwrap_or(list.key);
        if holds.is_some() && force.is_some() {
            return Err(Fault::new(span, "an interface takes `force` or `holds`, not both"));
        }
        let name = format!("interfaces.{ix}");
        let owner = Owner { title: format!("the shape of {name}"), span };
        let curve = read_curve(reader, &stated.shape)?;
        let track = curve.as_ref().map(Curve::track).transpose()?;
        if track.as_ref().is_some_and(|track| track.vertices.len() < 2) {
            return Err(owner.fault("is a single point").help("use `point_sources`"));
        }
        let open = track.filter(|track| track.closed().is_none());
        let shape = match &open {
            Some(track) => track.left_in(domain),
            None => Some(owner.region(shapes.read(reader, &stated.shape, &owner)?)?.shape),
        };
        let curve = curve.or_else(|| shape.as_ref().and_then(Curve::around));
        let contour = curve.map(|curve| Contour { curve, closed: open.is_none() });
        interfaces.push(Interface { name, span, stated, shape, contour, is_implied: false });
    }
    Ok(interfaces)
}

/// An interface round each of these regions, unless the scenario has one. The equation may jump
/// there, which cells follow only as two sides.
pub(super) fn implied<'a>(reader: &Reader<'a>, regions: &[&NamedRegion]) -> Vec<Interface<'a>> {
    static PLAIN: LazyLock<spec::Interface> = LazyLock::new(spec::Interface::default);
    let is_stated = |name: &str| {
        let mut shapes = reader.spec.interfaces.value.iter().map(|interface| &interface.shape);
        shapes.any(|shape| matches!(shape, spec::Shape::Region(it) if it.value == name))
    };
    let interface = |region: &&NamedRegion| Interface {
        name: format!("regions.{}", region.name),
        span: reader.spec.equation.unquoted,
        stated: &PLAIN,
        shape: Some(region.shape.clone()),
        contour: None,
        is_implied: true,
    };
    regions.iter().filter(|it| it.within.is_some() && !is_stated(&it.name)).map(interface).collect()
}

/// The conditions that join the cells of a side.
pub(super) fn continuity(reader: &mut Reader) -> Checked<Vec<Condition>> {
    let span = reader.spec.equation.unquoted;
    let read = |text: &str| {
        let (formula, context) =
            (Formula { text: text.into(), span }, Context::Interface { is_curve: false });
        let residual = reader.scope.equation(&formula, context)?;
        Statement::condition(&mut reader.scope.graph, residual, span)
    };
    ["jump(u) = 0", "jump(dn(u)) = 0"].into_iter().map(read).collect()
}

/// The shapes that may be open.
fn read_curve(reader: &mut Reader, shape: &spec::Shape) -> Checked<Option<Curve>> {
    Ok(match shape {
        _ if reader.dims == 3 => None,
        spec::Shape::Curve { x, y, t } => Some(Curve::read(reader, x, y, t)?),
        spec::Shape::Polyline(list) => Some(Curve::Polyline(read_vertices(reader, list, 2)?)),
        spec::Shape::Region(name) => {
            read_curve(reader, &reader.spec.regions[reader.region(name)?].1)?
        }
        _ => None,
    })
}

impl Interface<'_> {
    pub fn is_sharp(&self) -> bool {
        matches!(self.stated.method, None | Some(Method::Sharp))
    }

    /// The shape that cuts the domain, if it is sharp and has one.
    pub fn cutting(&self) -> Option<&Shape> {
        self.shape.as_ref().filter(|_| self.is_sharp())
    }

    fn context(&self) -> Context {
        let is_curve = matches!(self.contour, Some(Contour { curve: Curve::Formula { .. }, .. }));
        Context::Interface { is_curve }
    }

    pub fn force(&self, reader: &mut Reader) -> Checked<Complex> {
        let Some(force) = &self.stated.force else {
            return Ok(reader.scope.graph.number(0.0).into());
        };
        Ok(reader.expression(force, self.context())?.map(|id| reader.scope.graph.mean(id)))
    }

    pub fn holds(&self, reader: &mut Reader) -> Checked<Option<Vec<Condition>>> {
        reader.optional(&self.stated.holds, |reader, it| {
            Statement::holds(reader, &it.value, self.context())
        })
    }

    /// Whether one that runs along it states other jumps. Forces may differ, since they add.
    fn conflicts_with(&self, other: &Interface) -> bool {
        match (&self.stated.holds, &other.stated.holds) {
            (Some(a), Some(b)) => {
                a.value.iter().map(|it| &it.value).ne(b.value.iter().map(|it| &it.value))
            }
            (Some(_), None) => other.stated.force.is_some(),
            (None, holds) => holds.is_some(),
        }
    }

    pub fn outside(&self) -> Fault {
        Fault::new(self.span, format!("{} does not run through the domain", self.name))
            .help("a condition on the domain's own outline belongs in `boundary`")
    }
}

/// A border for each seam. `equation` is the residual that `Scope::equation` gave.
pub(super) fn borders(
    reader: &mut Reader,
    interfaces: &[Interface],
    seams: Vec<Seam>,
    sides: &Sides,
    equation: Complex,
    scene: &Scene,
) -> Checked<Vec<Border>> {
    let cutting: Vec<_> = interfaces.iter().filter(|it| it.cutting().is_some()).collect();
    let is_unused = |&ix: &usize| {
        !cutting[ix].is_implied && !seams.iter().any(|seam| seam.interfaces.contains(&ix))
    };
    if let Some(ix) = (0..cutting.len()).find(is_unused) {
        return Err(cutting[ix].outside());
    }
    let mut borders = Vec::new();
    for seam in seams {
        let all: Vec<&Interface> = seam.interfaces.iter().map(|&ix| cutting[ix]).collect();
        let Interface { name, span, stated, .. } = all[0];
        let holds = match all[0].holds(reader)? {
            Some(holds) => holds,
            None => implied_jumps(reader, &all, &seam, equation, scene)?,
        };
        if holds.len() < 2 {
            let message =
                format!("a sharp interface needs two conditions, and this has {}", holds.len());
            let help = r#"for example ["jump(u) = 0", "jump(beta * dn(u)) = 0"]"#;
            return Err(Fault::new(*span, message).help(help));
        } else if let Some(other) = all.iter().find(|other| all[0].conflicts_with(other)) {
            let message =
                format!("{} runs along {name}, and they state different jumps", other.name);
            let help = "give both the same `holds`, or a `force` each";
            return Err(Fault::new(other.span, message).help(help));
        }
        let atlas = Atlas::outline(&sides.interfaces[seam.interfaces[0]], seam.outline.bounds());
        let is_on_seam = |site: Site| {
            [-1.0, 1.0].map(|sign| sides.of(sides.beside(site, sign))) == seam.sides.map(Some)
        };
        let spots = Spot::keeping(&statement::spots(&holds, scene, &atlas), is_on_seam);
        let (name, points) = (name.clone(), reader.optional_count(&stated.points, limits::ROWS)?);
        let Seam { sides, outline, .. } = seam;
        borders.push(Border {
            name,
            entry: seam.interfaces[0],
            sides,
            outline,
            holds,
            points,
            spots,
        });
    }
    Ok(borders)
}

/// The transmission conditions: u is continuous, and the equation's flux jumps by the sum of the
/// forces. For div(b grad u) = f δ they are jump(u) = 0 and jump(b dn(u)) = f.
fn implied_jumps(
    reader: &mut Reader,
    interfaces: &[&Interface],
    seam: &Seam,
    equation: Complex,
    scene: &Scene,
) -> Checked<Vec<Condition>> {
    let Interface { name, span, .. } = interfaces[0];
    let continuity = Formula { text: "jump(u) = 0".into(), span: *span };
    let continuity = reader.scope.equation(&continuity, interfaces[0].context())?;
    let graph = &mut reader.scope.graph;
    let (re, differentiated_twice) = graph.delta(equation.re)?;
    let im = equation.im.map(|im| graph.delta(im)).transpose()?.map(|delta| delta.0);
    let mut flux = Complex { re, im };

    let sites = seam.outline.sites(16, 1.0, || 0.43);
    for inner in differentiated_twice {
        let (jump, mean) = (graph.jump(inner), graph.mean(inner));
        let program = graph.program(&[jump, mean]);
        let mut values = sites.iter().map(|&site| program.values(site, scene));
        if values.any(|values| values[0].abs() > 1e-4 * values[1].abs()) {
            let message =
                format!("the equation differentiates twice a formula that jumps on {name}");
            return Err(Fault::new(*span, message).help("state the two jumps in `holds`"));
        }
    }
    for (ix, interface) in interfaces.iter().enumerate() {
        let force = interface.force(reader)?;
        if ix > 0 && reader.uses_normal(force) {
            let message = format!(
                "this runs along {name}, so its force cannot use the normal, `t` or a step"
            );
            return Err(Fault::new(interface.span, message));
        }
        flux = reader.scope.graph.subtract(flux, force);
    }
    let condition = |residual| Statement::condition(&mut reader.scope.graph, residual, *span);
    [continuity, flux].into_iter().map(condition).collect()
}
