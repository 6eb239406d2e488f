//! One box of the tree, and the pieces of the domain within it.

use glam::DVec3;

use crate::adapt::POLICY;
use crate::gauss::Nodes;
use crate::geometry::{Bounds, HalfSpace, Outline, Overlap, Rule, Segment, Shape, common_chords};
use crate::problem::Problem;
use crate::site::Site;
use crate::space::Support;

/// Walls that lie this many roundings apart are one. The least slack is the second figure.
const COINCIDENT: [f64; 2] = [1.5, 1e-3];
/// No cell is halved along an axis on which it spans fewer roundings than this. Where a formula or a
/// border's label decides by a rounding's distance, it is the second figure.
const SMALLEST: [f64; 2] = [0.25, 16.0];
/// The nodes along each axis of a rule that only has to find what is there.
const GLIMPSE: Nodes = Nodes { count: 6, is_crowded: false };
/// The slits that one cell's part of a side is parted at, one within another.
const MOST_BANKS: usize = 3;
/// The kinks that a rule follows. A piece with more is too coarse anyway.
const MOST_BREAKS: usize = 8;

/// A box that needs cells of at most this size along each axis.
#[derive(Clone, Copy, Debug)]
pub struct Detail {
    pub bounds: Bounds,
    pub size: DVec3,
}

impl Detail {
    /// The size that it allows a cell. That grows with the distance, as a singular field gets smoother.
    pub fn allowed(&self, cell: Bounds) -> DVec3 {
        let apart = (self.bounds.min - cell.max).max(cell.min - self.bounds.max).max(DVec3::ZERO);
        self.size + POLICY.cells.grading * apart.length()
    }
}

/// A place across an axis at which the field is not smooth, and how far that extends.
#[derive(Clone, Copy, Debug)]
pub struct Plane {
    pub axis: usize,
    pub bounds: Bounds,
}

impl Plane {
    pub fn at(self) -> f64 {
        self.bounds.center()[self.axis]
    }
}

/// All that a cell inherits is cut down to what reaches it, so its work does not grow with the scene.
pub struct Cell {
    pub bounds: Bounds,
    /// A wall this near to a face lies on it.
    pub slack: f64,
    /// A gap this narrow between two parts of a shape is none.
    gap: f64,
    /// The least extent that it is halved at.
    pub smallest: f64,
    domain: Shape,
    /// The shape of each side that may reach it.
    sides: Vec<(usize, Shape)>,
    /// In the plane, its part of each border.
    outlines: Vec<(usize, Outline)>,
    pub planes: Vec<Plane>,
    pub details: Vec<Detail>,
    pub pieces: Vec<Piece>,
}

/// A cell's part of one side, or of one bank of a slit through that. It has a layer of its own.
pub struct Piece {
    pub support: Support,
    /// The piece, within its cell and a little beyond.
    pub shape: Shape,
    /// Whether it fills its cell.
    pub is_whole: bool,
}

impl Cell {
    /// The cell round the whole domain. `outlines` are those of the borders in the plane.
    pub fn root(
        problem: &Problem,
        outlines: Vec<Outline>,
        mut planes: Vec<Plane>,
        details: Vec<Detail>,
    ) -> Self {
        let (rough, found) = (problem.domain.shape.rough_bounds(), problem.domain.bounds);
        // A curved outline's bounds are those of some points on it.
        let bounds = found.grown(1e-4 * found.size()).intersection(rough);
        let (slack, rounding) = (align(problem, &mut planes), problem.sides.rounding);
        let is_exact = problem.dims == 2 && problem.sides.interfaces.is_empty();
        let whole = Self {
            bounds,
            slack,
            gap: rounding / 4.0,
            smallest: (SMALLEST[usize::from(!is_exact)] * rounding).max(8.0 * slack),
            domain: problem.domain.shape.clone(),
            sides: problem.parts.iter().map(|part| part.shape.clone()).enumerate().collect(),
            outlines: Vec::new(),
            planes,
            details,
            pieces: Vec::new(),
        };
        let bounds = whole.domain.tight_bounds(bounds, 0.0);
        whole.part(
            problem,
            bounds,
            outlines.iter().map(|it| it.monotone(bounds)).enumerate().collect(),
        )
    }

    pub fn halves(&self, problem: &Problem, axis: usize, at: f64) -> [Self; 2] {
        let mut outlines = [Vec::new(), Vec::new()];
        for (border, outline) in &self.outlines {
            for (list, half) in outlines.iter_mut().zip(outline.halves(axis, at, self.slack)) {
                list.extend((!half.is_empty()).then_some((*border, half)));
            }
        }
        let ([lower, upper], [first, second]) = (self.bounds.split(axis, at), outlines);
        [self.part(problem, lower, first), self.part(problem, upper, second)]
    }

    fn part(&self, problem: &Problem, bounds: Bounds, outlines: Vec<(usize, Outline)>) -> Self {
        let (slack, near) = (self.slack, bounds.grown(4.0 * self.slack + 64.0 * self.gap));
        let inner = bounds.grown(-slack);
        let is_here = |(side, shape): &&(usize, Shape)| {
            problem.parts[*side].bounds.meets(bounds, 1e-3 * problem.parts[*side].bounds.size())
                && shape.overlap(inner) != Overlap::Outside
        };
        let sides = self.sides.iter().filter(is_here);
        let sides: Vec<_> = sides.map(|(side, shape)| (*side, shape.restricted(near))).collect();
        let cuts = |plane: &&Plane| {
            let room =
                bounds.grown(-(3.0 * slack).max(self.gap * f64::from(plane.bounds.size() == 0.0)));
            plane.bounds.meets(bounds, slack.max(4.0 * self.gap))
                && (room.min[plane.axis]..room.max[plane.axis]).contains(&plane.at())
        };
        let needs = |detail: &&Detail| bounds.extent().cmpgt(detail.allowed(bounds)).any();
        let mut cell = Self {
            bounds,
            domain: self.domain.restricted(near),
            planes: self.planes.iter().filter(cuts).copied().collect(),
            details: self.details.iter().filter(needs).copied().collect(),
            sides: Vec::new(),
            outlines,
            pieces: Vec::new(),
            ..*self
        };
        sides.iter().for_each(|(side, shape)| cell.add_pieces(*side, shape.clone(), Vec::new()));
        Self { sides, ..cell }
    }

    fn add_pieces(&mut self, side: usize, shape: Shape, banks: Vec<HalfSpace>) {
        let is_whole = shape.overlap(self.bounds.grown(-self.slack)) == Overlap::Inside;
        let bounds =
            if is_whole { self.bounds } else { shape.tight_bounds(self.bounds, self.slack) };
        let may_part = !is_whole && bounds.dims() == 2 && banks.len() < MOST_BANKS;
        if let Some(bank) = may_part
            .then(|| shape.bank(bounds, self.slack.max(1e-4 * bounds.size().min(4e4 * self.gap))))
            .flatten()
        {
            for bank in [bank, bank.opposite()] {
                let half = Shape::Intersection(vec![shape.clone(), bank.shape(self.bounds)]);
                self.add_pieces(side, half, [&banks[..], &[bank]].concat());
            }
            return;
        }
        let piece = Piece { support: Support { side, bounds, banks }, shape, is_whole };
        if is_whole || !self.volume(&piece, GLIMPSE).is_empty() {
            self.pieces.push(piece);
        }
    }

    /// One that is not may still have no pieces, if its lines miss a thin part. Cuts then find that.
    pub fn is_outside(&self) -> bool {
        self.sides.is_empty()
    }

    /// That of a piece's frame. A sliver whose frame shrank with it would have waves far shorter than
    /// its neighbours can hold in check.
    pub fn frame_extent(&self, problem: &Problem, piece: &Piece) -> DVec3 {
        let side = DVec3::splat(problem.parts[piece.support.side].bounds.size());
        piece.support.bounds.extent().max(self.bounds.extent().min(side) / 2.0)
    }

    /// Quadrature on a piece. Its mean residual is its balance, so what the rule misses would leak.
    pub fn volume(&self, piece: &Piece, count: Nodes) -> Rule {
        let (bounds, chords) = (piece.support.bounds, |line: Segment| self.chords(piece, line));
        if piece.is_whole {
            return Rule::along(bounds.lines(0, count), count, |_| vec![[0.0, 1.0]]);
        } else if bounds.dims() == 2 {
            let [first, second] = [0, 1].map(|axis| self.breaks(bounds, axis));
            let (axis, breaks) = if second.1 < first.1 { (1, second.0) } else { (0, first.0) };
            return Rule::along(
                bounds.broken_lines(axis, count, &breaks).into_iter(),
                count,
                chords,
            );
        }
        // Lines should cross the walls, and not run beside them.
        let crossed = |&axis: &usize| {
            let lines = bounds.lines(axis, GLIMPSE).map(|(line, _)| chords(line));
            lines
                .filter(|it| !it.is_empty())
                .map(|it| 1 + usize::from(it != [[0.0, 1.0]]))
                .sum::<usize>()
        };
        Rule::along(
            bounds.lines((0..3).rev().max_by_key(crossed).unwrap_or(0), count),
            count,
            chords,
        )
    }

    /// In the plane: where across the lines along an axis their chords change in a kink, and how
    /// awkward that is. A line that touches a curve is worse than one through a corner.
    fn breaks(&self, bounds: Bounds, axis: usize) -> (Vec<f64>, usize) {
        let (other, margin) = (1 - axis, 1e-3 * bounds.extent()[1 - axis]);
        let ends: Vec<Site> = self.outlines.iter().flat_map(|it| it.1.stretch_ends()).collect();
        let touches = |site: &&Site| site.normal[axis].abs() < 1e-6;
        let is_kink = |site: &&Site| {
            touches(site)
                || !self.bounds.grown(-self.slack).reaches(site.point, 0.0)
                || (ends.len() <= 2 * MOST_BREAKS && site.normal[other].abs() > 1e-6)
        };
        let kinks =
            ends.iter().filter(|site| bounds.reaches(site.point, self.slack)).filter(is_kink);
        let mut breaks: Vec<f64> = kinks.clone().map(|site| site.point[other]).collect();
        breaks.retain(|at| (bounds.min[other] + margin..bounds.max[other] - margin).contains(at));
        breaks.sort_by(f64::total_cmp);
        breaks.dedup_by(|a, b| *a - *b < margin);
        let cost = breaks.len() + kinks.filter(touches).count();
        (if breaks.len() > MOST_BREAKS { Vec::new() } else { breaks }, cost)
    }

    /// Without those that only stand for a wall on a face.
    fn chords(&self, piece: &Piece, line: Segment) -> Vec<[f64; 2]> {
        let margin = self.slack / line.step().length();
        let mut chords = piece.shape.chords(line, self.gap);
        chords.retain(|&[from, to]| to > margin.min(0.25) && from < 1.0 - margin.min(0.25));
        chords
    }

    /// Quadrature on the part of a face, a flat box, that has the `lower` shape just below it and
    /// the `upper` just above. The normals point up.
    pub fn face(
        &self,
        window: Bounds,
        axis: usize,
        [lower, upper]: [&Shape; 2],
        count: Nodes,
    ) -> Rule {
        let (normal, dims) = (DVec3::AXES[axis], self.bounds.dims());
        if (0..dims).any(|other| other != axis && window.extent()[other] <= self.slack) {
            return Rule::default();
        }
        let both = |line: Segment, depth: f64| {
            let [below, above] = [(lower, -depth), (upper, depth)].map(|(shape, by)| {
                let line = Segment { from: line.from + by * normal, to: line.to + by * normal };
                shape.chords(line, self.gap)
            });
            common_chords(&below, &above)
        };
        // A wall along the face shows a slack away from it. One that crosses it ends the chord on it.
        let chords = |line: Segment| {
            let (margin, mut clear) = (self.slack / line.step().length(), both(line, self.slack));
            clear.retain(|[from, to]| to - from > margin);
            if clear.is_empty() || clear == [[0.0, 1.0]] {
                return clear;
            }
            let near = clear.iter().map(|[from, to]| [from - 8.0 * margin, to + 8.0 * margin]);
            let exact = common_chords(&near.collect::<Vec<_>>(), &both(line, 1e-4 * self.slack));
            if exact.len() == clear.len() { exact } else { clear }
        };
        let mut rule = Rule::along(window.lines((axis + 1) % dims, count), count, chords);
        rule.sites.iter_mut().for_each(|site| site.normal = normal);
        rule
    }

    /// Quadrature on each face of the cell through which a piece meets more of the domain.
    pub fn open_faces(&self, piece: &Piece, count: Nodes) -> Vec<Rule> {
        let ends = (0..self.bounds.dims()).flat_map(|axis| [(axis, 0), (axis, 1)]);
        let face = |(axis, end): (usize, usize)| {
            let window =
                piece.support.bounds.slice(axis, [self.bounds.min, self.bounds.max][end][axis]);
            let shapes = [[&self.domain, &piece.shape], [&piece.shape, &self.domain]];
            self.face(window, axis, shapes[end], count)
        };
        ends.map(face).filter(|rule| !rule.is_empty()).collect()
    }

    /// Whether a site's border runs along a face of the cell.
    pub fn is_on_face(&self, site: Site) -> bool {
        let axis = site.normal.abs().max_position();
        let wall = if site.normal[axis] > 0.0 { self.bounds.max } else { self.bounds.min };
        (site.point - wall)[axis].abs() <= self.slack && site.normal[axis].abs() > 1.0 - 1e-9
    }

    /// Quadrature on each border that a piece lies behind, within a `window` of the cell.
    pub fn borders(
        &self,
        problem: &Problem,
        piece: &Piece,
        window: Bounds,
        count: Nodes,
    ) -> Vec<(usize, Rule)> {
        let (Support { side, bounds, .. }, mut rules) =
            (&piece.support, Vec::<(usize, Rule)>::new());
        if bounds.dims() == 3 {
            let whole =
                Rule::on_surface(&piece.shape, window.intersection(*bounds), count, self.slack);
            for (site, weight) in whole.nodes() {
                let Some(border) = problem.border_at(site, *side) else { continue };
                match rules.iter_mut().find(|rule| rule.0 == border) {
                    Some((_, rule)) => rule.extend([(site, weight)]),
                    None => rules.push((border, [(site, weight)].into_iter().collect())),
                }
            }
            return rules;
        }
        for (border, outline) in
            self.outlines.iter().filter(|it| problem.borders[it.0].sides[0] == *side)
        {
            let mut outline = outline.clone();
            for axis in (0..2).filter(|&axis| window != self.bounds && window.extent()[axis] > 0.0)
            {
                [_, outline] = outline.halves(axis, window.min[axis], 0.0);
                [outline, _] = outline.halves(axis, window.max[axis], 0.0);
            }
            let rule = outline.rule(self.frame_extent(problem, piece), count);
            let is_own = |site: Site| piece.is_on_own_bank(site.point - self.gap * site.normal);
            rules.extend(Some((*border, rule.keeping(is_own))).filter(|it| !it.1.is_empty()));
        }
        rules
    }
}

/// Moves the plane of each corner onto a wall that it belongs to, and returns the slack that the walls
/// need: next to none, unless some that were meant to coincide were typed to fewer digits.
fn align(problem: &Problem, planes: &mut [Plane]) -> f64 {
    let shapes = [&problem.domain.shape].into_iter().chain(&problem.sides.interfaces);
    let boxes: Vec<Bounds> = shapes.flat_map(Shape::primitives).map(Shape::rough_bounds).collect();
    let (rounding, mut widest) = (problem.sides.rounding, 0f64);
    for axis in 0..problem.dims {
        let (corners, walls): (Vec<_>, Vec<_>) =
            planes.iter_mut().filter(|it| it.axis == axis).partition(|it| it.bounds.size() == 0.0);
        let ends = boxes.iter().flat_map(|it| [it.min[axis], it.max[axis]]);
        let mut walls: Vec<f64> = walls.into_iter().map(|wall| wall.at()).chain(ends).collect();
        walls.sort_by(f64::total_cmp);
        let gaps = walls
            .array_windows()
            .map(|[a, b]| b - a)
            .filter(|&gap| gap <= COINCIDENT[0] * rounding);
        widest = gaps.fold(widest, f64::max);
        for corner in corners {
            let (at, next) = (corner.at(), walls.partition_point(|&wall| wall < corner.at()));
            let near = walls[next.saturating_sub(1)..]
                .iter()
                .take(2)
                .filter(|&wall| (wall - at).abs() < 8.0 * rounding);
            let nearest = near.min_by(|a, b| (*a - at).abs().total_cmp(&(*b - at).abs()));
            corner.bounds = corner.bounds.slice(axis, nearest.copied().unwrap_or(at));
        }
    }
    COINCIDENT[1] * rounding + 1.3 * widest
}

impl Piece {
    pub fn is_on_own_bank(&self, point: DVec3) -> bool {
        self.support.banks.iter().all(|bank| bank.excess(point) <= 0.0)
    }
}
