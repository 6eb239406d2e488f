//! What one cell has under one layering: a patch for each piece, and the points of its statements.

use std::sync::{Arc, OnceLock};

use glam::DVec3;

use super::cell::{Cell, Piece};
use super::edges;
use super::elements::{Element, Links};
use super::layers::{self, Layering};
use super::partition::Contact;
use super::rates::Rates;
use super::setting::Setting;
use crate::adapt::POLICY;
use crate::collocation::{Block, Cover, Role};
use crate::error::Checked;
use crate::gauss::Nodes;
use crate::geometry::{Bounds, Rule};
use crate::problem::Condition;
use crate::site::Site;
use crate::space::{Body, Frame, Patch, SineLayer, Terms};

/// A statement on one piece, or on one border or face of it. The block's shares are the weights of
/// a quadrature.
pub struct Group {
    pub block: Block,
    /// The measure that it would have across the whole frame.
    pub full_measure: f64,
}

/// One piece with all that concerns it alone.
pub struct Interior {
    pub patch: Patch,
    pub side: usize,
    pub measure: f64,
    pub rates: Rates,
    /// Some nodes of its quadrature, at which fields are compared.
    pub glimpse: Rule,
    pub groups: Vec<Group>,
    /// What other rows can see of it.
    pub traces: Vec<Group>,
    pub elements: OnceLock<Arc<[Element]>>,
}

/// The groups between two pieces, the one behind and the one ahead. Data have the same at both ends.
pub struct Joint {
    /// The number of each among its cell's pieces.
    pub pieces: [usize; 2],
    pub groups: Vec<Group>,
    pub links: OnceLock<Arc<Links>>,
}

pub struct Local {
    pub cell: Arc<Cell>,
    pub interiors: Vec<Interior>,
    /// Across the interfaces within it.
    pub joints: Vec<Joint>,
}

impl Interior {
    /// Of a number for each node of its glimpse.
    pub fn mean(&self, each: impl IntoIterator<Item = f64>) -> f64 {
        let terms = each.into_iter().zip(&self.glimpse.weights).map(|(it, weight)| weight * it);
        terms.sum::<f64>() / self.measure.max(f64::MIN_POSITIVE)
    }
}

impl Joint {
    pub fn new(pieces: [usize; 2], groups: Vec<Group>) -> Self {
        Self { pieces, groups, links: OnceLock::new() }
    }
}

/// Builds the parts of a discretisation.
#[derive(Clone, Copy)]
pub struct Builder<'a> {
    pub setting: &'a Setting<'a>,
    pub layering: Layering,
    /// The Gauss nodes along each axis of a cell.
    pub nodes: usize,
}

/// The mean area, or length, of a frame's sections across a rule's normals; without normals, its volume.
fn full_measure(frame: &Frame, dims: usize, rule: &Rule) -> f64 {
    let volume: f64 = (0..dims).map(|axis| 2.0 * frame.half[axis]).product();
    let section = |site: &Site| match site.normal == DVec3::ZERO {
        true => volume,
        false => volume * (site.normal / frame.half).length() / 2.0,
    };
    rule.sites.iter().map(section).sum::<f64>() / rule.sites.len() as f64
}

impl Builder<'_> {
    /// The memory that a piece takes beside the factor, with that of the round before.
    pub fn bytes_of_a_piece(&self) -> f64 {
        let (dims, outputs) = (self.setting.problem.dims as i32, self.setting.outputs() as f64);
        let (inside, on_face) =
            ((self.nodes as f64).powi(dims), (self.nodes as f64).powi(dims - 1));
        let shared = f64::from(dims) * on_face;
        1.5 * 8.0
            * outputs
            * (12.0 * inside + 0.7 * inside * shared + 4.0 * shared * shared + 80.0 * shared)
    }

    fn groups(
        &self,
        (role, name): (Role, &str),
        condition: &Condition,
        sides: [usize; 2],
        rule: &Rule,
        frames: &[&Frame],
    ) -> Checked<Vec<Group>> {
        let problem = self.setting.problem;
        let measures = frames.iter().map(|frame| full_measure(frame, problem.dims, rule));
        let (full_measure, points) = (measures.fold(f64::INFINITY, f64::min), rule.sites.len());
        let cover = Some(Cover { points, measure: points as f64 });
        let group = |mut block: Block| {
            (block.shares, block.cover) = (rule.weights.clone(), cover);
            Group { block, full_measure }
        };
        Ok(Block::all(problem, (role, name), condition, sides, &rule.sites)?
            .into_iter()
            .map(group)
            .collect())
    }

    fn on_border(&self, border: usize, rule: &Rule, frames: &[&Frame]) -> Checked<Vec<Group>> {
        let (border, mut groups) = (&self.setting.problem.borders[border], Vec::new());
        for (name, condition) in border.conditions() {
            groups.extend(self.groups(
                (Role::Boundary, &name),
                condition,
                border.sides,
                rule,
                frames,
            )?);
        }
        Ok(groups)
    }

    /// The jumps of u and of its normal derivatives below this order.
    fn continuity(
        &self,
        side: usize,
        order: usize,
        rule: &Rule,
        frames: &[&Frame],
    ) -> Checked<Vec<Group>> {
        let mut groups = Vec::new();
        for condition in &self.setting.problem.continuity[..order] {
            groups.extend(self.groups(
                (Role::Continuity, ""),
                condition,
                [side; 2],
                rule,
                frames,
            )?);
        }
        Ok(groups)
    }

    /// The nodes along a line of these pieces. Singular terms need more, and at a corner they would
    /// leak through the gap before the first node.
    fn nodes_beside(&self, pieces: &[(&Piece, &Patch)]) -> Nodes {
        let has_corner = |(piece, patch): &(&Piece, &Patch)| {
            let (bounds, mut all) = (piece.support.bounds, patch.terms.families.iter());
            all.any(|it| !it.is_pole() && bounds.distance(it.center) < 1e-2 * bounds.size())
        };
        let (terms, dims) = (
            pieces.iter().map(|it| it.1.terms.count).max().unwrap_or(0),
            self.setting.problem.dims,
        );
        let more = POLICY.cells.term_nodes[dims - 2] * (terms as f64).powf(1.0 / (dims - 1) as f64);
        let is_crowded = pieces.iter().any(has_corner);
        Nodes {
            count: self.nodes + more as usize + usize::from(is_crowded) * self.nodes / 2,
            is_crowded,
        }
    }

    fn order_across(&self, rule: &Rule) -> usize {
        let axis = rule.sites[0].normal.abs().max_position();
        self.setting.problem.sole_equation()[0].order_along(axis)
    }

    pub fn local(&self, cell: &Arc<Cell>) -> Checked<Local> {
        let (problem, mut interiors, mut seams) = (self.setting.problem, Vec::new(), Vec::new());
        for (ix, piece) in cell.pieces.iter().enumerate() {
            let (patch, rate) = self.patch(cell, piece);
            let (volume, borders) = self.rules(cell, piece, &patch);
            interiors.push(self.interior(cell, piece, (patch, rate), &volume, &borders)?);
            let own = borders.into_iter().filter(|it| problem.borders[it.0].is_interface());
            seams.extend(
                own.map(|(border, rule)| (ix, border, rule.keeping(|it| !cell.is_on_face(it)))),
            );
        }
        let mut joints = Vec::new();
        for (behind, border, rule) in seams {
            for (ahead, rule) in self.ahead(cell, border, &rule) {
                let frames = [behind, ahead].map(|it| interiors[it].patch.frame);
                joints.push(Joint::new(
                    [behind, ahead],
                    self.on_border(border, &rule, &frames.each_ref())?,
                ));
                for (ix, frame) in [behind, ahead].into_iter().zip(&frames) {
                    let traces = self.continuity(interiors[ix].side, 2, &rule, &[frame])?;
                    interiors[ix].traces.extend(traces);
                }
            }
        }
        Ok(Local { cell: cell.clone(), interiors, joints })
    }

    /// The pieces of a cell that lie ahead of an interface, each with its part of a rule on that.
    fn ahead(&self, cell: &Cell, border: usize, rule: &Rule) -> Vec<(usize, Rule)> {
        let side = self.setting.problem.borders[border].sides[1];
        let pieces = cell.pieces.iter().enumerate().filter(|it| it.1.support.side == side);
        let own = |piece: &Piece| {
            rule.keeping(|it| piece.is_on_own_bank(it.point + cell.slack * it.normal))
        };
        pieces.map(|(ix, piece)| (ix, own(piece))).filter(|it| !it.1.is_empty()).collect()
    }

    /// Quadrature on a piece, and on each border that it lies behind.
    pub fn rules(&self, cell: &Cell, piece: &Piece, patch: &Patch) -> (Rule, Vec<(usize, Rule)>) {
        let (problem, nodes) = (self.setting.problem, self.nodes_beside(&[(piece, patch)]));
        // Terms that solve the equation need no nodes of their own inside.
        let inside = if self.setting.laplacians[piece.support.side].is_some() {
            self.nodes.into()
        } else {
            nodes
        };
        let count = inside.count.min(POLICY.cells.most_nodes[problem.dims - 2]);
        (
            cell.volume(piece, Nodes { count, ..inside }),
            cell.borders(problem, piece, cell.bounds, nodes),
        )
    }

    fn interior(
        &self,
        cell: &Cell,
        piece: &Piece,
        (patch, rate): (Patch, DVec3),
        volume: &Rule,
        borders: &[(usize, Rule)],
    ) -> Checked<Interior> {
        let (problem, side) = (self.setting.problem, piece.support.side);
        let (frames, mut groups, mut traces) = ([&patch.frame], Vec::new(), Vec::new());
        let nodes = self.nodes_beside(&[(piece, &patch)]);
        if let Layering::Lattice(_) = self.layering {
            let rule = self.equation_rule(piece, volume, borders, &patch.frame);
            let equation = problem.sole_equation();
            groups =
                self.groups((Role::Equation, "equation"), equation, [side; 2], &rule, &frames)?;
        }
        for (border, rule) in borders.iter().filter(|it| !problem.borders[it.0].is_interface()) {
            groups.extend(self.on_border(*border, rule, &frames)?);
        }
        for rule in cell.open_faces(
            piece,
            Nodes {
                count: (POLICY.cells.trace_nodes * nodes.count as f64).ceil() as usize,
                ..nodes
            },
        ) {
            traces.extend(self.continuity(side, self.order_across(&rule), &rule, &frames)?);
        }
        // Only what is shared has a posterior, so a lone piece shares what its rows hold loosely.
        if problem.is_continuation() || traces.is_empty() {
            traces.extend(self.continuity(side, 1, volume, &frames)?);
        }
        let (measure, glimpse) =
            (volume.weights.iter().sum(), volume.thinned(POLICY.cells.glimpse));
        let inside =
            volume.sites.get(volume.sites.len() / 2).map_or(patch.frame.center, |site| site.point);
        Ok(Interior {
            rates: Rates::new(problem, inside, rate),
            patch,
            side,
            measure,
            glimpse,
            groups,
            traces,
            elements: OnceLock::new(),
        })
    }

    /// The volume's nodes. Those of a cut piece stop short of its borders, so it gets some there too.
    fn equation_rule(
        &self,
        piece: &Piece,
        volume: &Rule,
        borders: &[(usize, Rule)],
        frame: &Frame,
    ) -> Rule {
        let (sides, mut rule) = (&self.setting.problem.sides, volume.clone());
        let on_borders = borders.iter().flat_map(|it| it.1.nodes()).step_by(2);
        for (site, weight) in
            on_borders.filter(|it| !piece.is_whole && it.0.normal.abs().max_element() < 1.0)
        {
            let depth = 1e-3 / (site.normal / frame.half).length();
            let point = site.point - depth * site.normal;
            rule.extend(piece.shape.contains(point).then_some((point.into(), depth * weight)));
        }
        // Within a rounding of an interface a formula may take a point for either side, so it moves off.
        let is_doubtful = |point: DVec3| piece.shape.borders(point, 1.01 * sides.rounding);
        for site in
            rule.sites.iter_mut().filter(|it| !sides.interfaces.is_empty() && is_doubtful(it.point))
        {
            let steps = DVec3::AXES
                .into_iter()
                .flat_map(|axis| [axis, -axis])
                .take(2 * self.setting.problem.dims);
            let mut moved = steps.map(|step| site.point + 3.0 * sides.rounding * step);
            site.point = moved
                .find(|&it| piece.shape.contains(it) && !is_doubtful(it))
                .unwrap_or(site.point);
        }
        rule
    }

    fn patch(&self, cell: &Cell, piece: &Piece) -> (Patch, DVec3) {
        let (Setting { problem, scales, guess, .. }, side) = (self.setting, piece.support.side);
        let (whole, known) =
            (scales.patches[side].frame, guess.space.patches()[side].known.clone());
        let (frame, layer, reach) = match self.layering {
            Layering::Lattice(radius) => {
                let half = cell.frame_extent(problem, piece) / 2.0
                    + DVec3::Z * f64::from(problem.dims == 2);
                let frame = Frame {
                    center: piece.support.bounds.center(),
                    half,
                    scale: scales.unit,
                    ..whole
                };
                let spacing =
                    layers::spacing(problem.dims, radius, scales.wavenumbers(side) * half);
                (frame, self.setting.lattice(radius, spacing), radius * spacing)
            }
            Layering::Waves(growth) => {
                let layer: Arc<SineLayer> =
                    self.setting.waves(side, growth).expect("it was asked first").into();
                let offset = if layer.is_affine { whole.offset } else { 0.0 };
                (
                    Frame { offset, scale: scales.unit, ..whole },
                    layer,
                    DVec3::splat(scales.patches[side].frequency),
                )
            }
        };
        let mut terms = self.terms(side, piece.support.bounds);
        if problem.dims == 3
            && problem.network.terms
            && piece.is_whole
            && !problem.is_continuation()
        {
            terms.extend(edges::terms(
                problem,
                side,
                cell.bounds,
                (POLICY.cells.edge_degree * self.nodes as f64) as u8,
            ));
        }
        (
            Patch::new(frame, Body::Layer(layer), terms.into(), known),
            POLICY.cells.typical_wave * reach / frame.half,
        )
    }

    /// The terms that are singular near a piece, the nearest first, as many as it may have.
    fn terms(&self, side: usize, bounds: Bounds) -> Vec<Terms> {
        let policy = &POLICY.cells;
        let nearness = |terms: &Terms| {
            1.0 - bounds.distance(terms.center)
                / (policy.term_reach[bounds.dims() - 2] * bounds.size())
        };
        let is_allowed = |(terms, room): &&(Terms, f64)| {
            let room =
                policy.term_room * room.max(policy.term_room * bounds.distance(terms.center));
            match self.layering {
                Layering::Lattice(_) => nearness(terms) > 0.0 && bounds.size() <= room,
                Layering::Waves(_) => {
                    terms.are_waves()
                        || (terms.is_pole() && self.setting.laplacians[side].is_some())
                }
            }
        };
        let mut near: Vec<&Terms> =
            self.setting.terms[side].iter().filter(is_allowed).map(|it| &it.0).collect();
        near.sort_by(|a, b| nearness(b).total_cmp(&nearness(a)));
        let mut left = policy.most_terms as isize;
        let fits = |terms: &Terms| {
            left -= terms.count() as isize;
            left >= 0
        };
        let orders = |terms: &Terms| {
            (policy.orders_per_node * self.nodes as f64).min(20.0) * nearness(terms)
        };
        near.into_iter()
            .map(|terms| terms.with_orders(orders(terms).ceil() as usize))
            .take_while(fits)
            .collect()
    }

    /// Between the pieces of two cells. Each comes with whether the upper cell is the one behind.
    pub fn joints(
        &self,
        Contact { axis, cells }: &Contact,
        locals: [&Local; 2],
    ) -> Checked<Vec<(bool, Joint)>> {
        let (problem, cells, mut joints) = (self.setting.problem, cells.map(|it| it.1), Vec::new());
        let face = cells[0].bounds.intersection(cells[1].bounds);
        let frame = |end: usize, piece: usize| &locals[end].interiors[piece].patch.frame;
        for (first, lower) in cells[0].pieces.iter().enumerate() {
            let alike = cells[1]
                .pieces
                .iter()
                .enumerate()
                .filter(|it| it.1.support.side == lower.support.side);
            for (second, upper) in alike {
                let window = lower
                    .support
                    .bounds
                    .intersection(upper.support.bounds)
                    .slice(*axis, face.min[*axis]);
                let nodes = self.nodes_beside(&[
                    (lower, &locals[0].interiors[first].patch),
                    (upper, &locals[1].interiors[second].patch),
                ]);
                let rule = cells[0].face(window, *axis, [&lower.shape, &upper.shape], nodes);
                if !rule.is_empty() {
                    let frames = [frame(0, first), frame(1, second)];
                    let groups = self.continuity(
                        lower.support.side,
                        self.order_across(&rule),
                        &rule,
                        &frames,
                    )?;
                    joints.push((false, Joint::new([first, second], groups)));
                }
            }
        }
        for end in (0..2).filter(|_| !problem.sides.interfaces.is_empty()) {
            let (cell, towards) = (cells[end], [1.0, -1.0][end]);
            for (behind, piece) in cell.pieces.iter().enumerate() {
                let mut window = face;
                (window.min[*axis], window.max[*axis]) =
                    (cell.bounds.min[*axis], cell.bounds.max[*axis]);
                let seams = cell
                    .borders(
                        problem,
                        piece,
                        window,
                        self.nodes_beside(&[(piece, &locals[end].interiors[behind].patch)]),
                    )
                    .into_iter();
                for (border, rule) in seams.filter(|it| problem.borders[it.0].is_interface()) {
                    let rule = rule.keeping(|site| {
                        cell.is_on_face(site) && towards * site.normal[*axis] > 0.5
                    });
                    for (ahead, rule) in self.ahead(cells[1 - end], border, &rule) {
                        let groups = self.on_border(
                            border,
                            &rule,
                            &[frame(end, behind), frame(1 - end, ahead)],
                        )?;
                        joints.push((end == 1, Joint::new([behind, ahead], groups)));
                    }
                }
            }
        }
        Ok(joints)
    }
}
