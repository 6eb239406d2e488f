//! `interfaces`. A closed one, or an open one that crosses the domain, cuts it into sides with
//! rows for the jumps. The others are sources of the equation.

use super::boundary::Border;
use super::curves::Path;
use super::reader::{Reader, check_entries};
use super::scene::AnyField;
use super::shapes::Shapes;
use super::statement::{Condition, Statement};
use super::syntax::{self, Method, Raw};
use crate::error::{Fault, Span};
use crate::formula::{Complex, Context, Formula, Site};
use crate::geometry::{Atlas, Mark, Region, Seam, Shape, Sides, Spot};
use crate::limits;

pub(super) struct Interface<'a> {
    pub name: String,
    pub span: Span,
    pub syntax: &'a syntax::Interface<'a>,
    pub method: Method<'a>,
    /// The set whose outline it is, if there is one.
    pub shape: Option<Shape>,
    /// How it runs, if it is a single plane curve, and whether that is closed.
    pub path: Option<(Path, bool)>,
}

pub(super) fn method<'a>(reader: &Reader, raw: Option<Raw<'a>>) -> Result<Method<'a>, Fault> {
    let Some(raw) = raw else { return Ok(Method::Sharp) };
    match syntax::word(raw) {
        "Sharp" => Ok(Method::Sharp),
        "Smeared" => Ok(Method::Smeared { markers: None, h: None, weights: None }),
        _ => reader.parse(raw),
    }
}

pub(super) fn read<'a>(
    reader: &mut Reader,
    scenario: &'a syntax::Scenario<'a>,
    shapes: &mut Shapes<'a>,
    domain: &Region,
) -> Result<Vec<Interface<'a>>, Fault> {
    let field = reader.field_span("interfaces");
    check_entries("interfaces", scenario.interfaces.iter().map(|_| field))?;
    let read = |(ix, syntax): (usize, &'a syntax::Interface<'a>)| {
        let name = format!("interfaces.{ix}");
        let span = syntax.holds.or(syntax.force).map_or(field, |raw| reader.span(raw));
        if syntax.force.is_some() && syntax.holds.is_some() {
            return Err(Fault::new(span, "an interface takes `force` or `holds`, not both"));
        }
        let path = path(reader, scenario, &syntax.shape)?;
        let track = path.as_ref().map(Path::track).transpose()?;
        if track.as_ref().is_some_and(|track| track.vertices.len() < 2) {
            return Err(Fault::new(span, format!("the shape of {name} is a single point"))
                .help("use `point_sources`"));
        }
        let open = track.filter(|track| track.closed().is_none());
        let shape = match &open {
            Some(track) => track.left_in(domain),
            None => {
                Some(shapes.other(reader, format!("the shape of {name}"), span, &syntax.shape)?)
            }
        };
        let path = path.map(|path| (path, open.is_none()));
        Ok(Interface { name, span, syntax, method: method(reader, syntax.method)?, shape, path })
    };
    scenario.interfaces.iter().enumerate().map(read).collect()
}

fn path(
    reader: &mut Reader,
    scenario: &syntax::Scenario,
    shape: &syntax::Shape,
) -> Result<Option<Path>, Fault> {
    Ok(match *shape {
        _ if reader.dims == 3 => None,
        syntax::Shape::Curve { x, y, t } => Some(Path::curve(reader, x, y, t)?),
        syntax::Shape::Polyline(raw) => Some(Path::Vertices(Path::vertices(reader, raw, 2)?)),
        syntax::Shape::Region(name) => {
            path(reader, scenario, &scenario.regions.0[reader.region(name)?].1)?
        }
        _ => None,
    })
}

impl Interface<'_> {
    /// The shape that cuts the domain, if it is sharp and has one.
    pub fn cutting(&self) -> Option<&Shape> {
        self.shape.as_ref().filter(|_| matches!(self.method, Method::Sharp))
    }

    fn context(&self) -> Context {
        Context::Interface { is_curve: matches!(self.path, Some((Path::Formula { .. }, _))) }
    }

    pub fn force(&self, reader: &mut Reader) -> Result<Complex, Fault> {
        let Some(raw) = self.syntax.force else { return Ok(reader.scope.graph.number(0.0).into()) };
        Ok(reader.expression(raw, self.context())?.map(|id| reader.scope.graph.mean(id)))
    }

    pub fn holds(&self, reader: &mut Reader) -> Result<Option<Vec<Condition>>, Fault> {
        self.syntax.holds.map(|raw| Statement::holds(reader, raw, self.context())).transpose()
    }

    pub fn outside(&self) -> Fault {
        Fault::new(self.span, format!("{} does not run through the domain", self.name))
            .help("a condition on the domain's own outline belongs in `boundary`")
    }
}

/// The rows of each seam. `sharp` are the interfaces that cut the domain, and `equation` is marked.
pub(super) fn borders(
    reader: &mut Reader,
    sharp: &[&Interface],
    seams: Vec<Seam>,
    sides: &Sides,
    equation: Complex,
    any: &AnyField,
) -> Result<Vec<Border>, Fault> {
    let unused = (0..sharp.len()).find(|ix| !seams.iter().any(|seam| seam.interfaces.contains(ix)));
    if let Some(ix) = unused {
        return Err(sharp[ix].outside());
    }
    let border = |seam: Seam| {
        let all: Vec<&Interface> = seam.interfaces.iter().map(|&ix| sharp[ix]).collect();
        let first = all[0];
        let holds = match first.holds(reader)? {
            Some(holds) if holds.len() < 2 => {
                let message =
                    format!("a sharp interface needs two conditions, and this has {}", holds.len());
                return Err(Fault::new(first.span, message)
                    .help("for example [\"jump(u) = 0\", \"jump(beta * dn(u)) = 0\"]"));
            }
            Some(holds) => holds,
            None => balance(reader, &all, &seam, equation, any)?,
        };
        let differs = |other: &&&Interface| match (first.syntax.holds, other.syntax.holds) {
            (Some(first), Some(other)) => syntax::literal(first) != syntax::literal(other),
            (Some(_), None) => other.syntax.force.is_some(),
            (None, holds) => holds.is_some(),
        };
        if let Some(other) = all.iter().find(differs) {
            let message =
                format!("{} runs along {}, and they state different jumps", other.name, first.name);
            return Err(Fault::new(other.span, message)
                .help("give both the same `holds`, or a `force` each"));
        }
        let points = first.syntax.points.map(|raw| reader.count(raw, "points", 1, limits::ROWS));
        let atlas = Atlas::outline(&sides.interfaces[seam.interfaces[0]], seam.outline.bounds());
        let spots: Vec<Spot> =
            holds.iter().flatten().flat_map(|it| it.spots(any, &atlas)).collect();
        let is_on_seam = |mark: Mark| {
            [-1.0, 1.0].map(|sign| sides.of(sides.beside(mark, sign))) == seam.sides.map(Some)
        };
        Ok(Border {
            spots: Spot::keeping(&spots, is_on_seam),
            name: first.name.clone(),
            sides: seam.sides,
            outline: seam.outline,
            holds,
            points: points.transpose()?,
        })
    };
    seams.into_iter().map(border).collect()
}

/// The conditions under which the equation holds the forces' delta, and no other.
fn balance(
    reader: &mut Reader,
    interfaces: &[&Interface],
    seam: &Seam,
    equation: Complex,
    any: &AnyField,
) -> Result<Vec<Condition>, Fault> {
    let first = interfaces[0];
    let continuity = Formula { text: "jump(u) = 0".into(), span: first.span };
    let continuity = reader.scope.equation(&continuity, first.context())?;
    let graph = &mut reader.scope.graph;
    let (re, twice) = graph.delta(equation.re)?;
    let mut flux =
        Complex { re, im: equation.im.map(|im| graph.delta(im)).transpose()?.map(|delta| delta.0) };

    let marks = seam.outline.marks(16, 1.0, || 0.43);
    for inner in twice {
        let (jump, mean) = (graph.jump(inner), graph.mean(inner));
        let program = graph.program(&[jump, mean]);
        let mut values = marks.iter().map(|&mark| program.values(Site::from(mark), any));
        if values.any(|values| values[0].abs() > 1e-4 * values[1].abs()) {
            let message =
                format!("the equation differentiates twice a formula that jumps on {}", first.name);
            return Err(Fault::new(first.span, message).help("state the two jumps in `holds`"));
        }
    }
    for (ix, interface) in interfaces.iter().enumerate() {
        let force = interface.force(reader)?;
        let graph = &mut reader.scope.graph;
        if ix > 0 && force.parts().any(|id| graph.uses(id).normal) {
            let message = format!(
                "this runs along {}, so its force cannot use the normal, `t` or a step",
                first.name
            );
            return Err(Fault::new(interface.span, message));
        }
        flux = graph.subtract(flux, force);
    }
    [continuity, flux]
        .into_iter()
        .map(|residual| Statement::condition(&mut reader.scope.graph, residual, first.span))
        .collect()
}
