//! What the sources give and what leaves through each border, each integrated from the field.

use std::sync::Arc;

use rayon::prelude::*;

use super::discretisation::Discretisation;
use super::local::Builder;
use crate::adapt::Balance;
use crate::collocation::{Block, Role};
use crate::gauss::Nodes;
use crate::geometry::Rule;
use crate::problem::Statement;
use crate::site::Site;
use crate::space::Solution;

/// The nodes along a border of a piece with a corner, in the plane and in space.
const FINE: [usize; 2] = [128, 20];

/// The roundings by which the field is read off a border.
const NUDGE: f64 = 0.01;

/// `None` where the problem has no conservation law, or a part of it is not finite.
pub fn balance(
    builder: Builder,
    discretisation: &Discretisation,
    solution: &Solution,
) -> Option<Balance> {
    let problem = builder.setting.problem;
    let (law, concentrated) = (problem.conservation.as_ref()?, problem.sources.total?.re);
    // The integrals of a statement and of its size. On an interface its formulas are read on the side
    // behind or ahead, as `end` says.
    let integrals = |statement: &Arc<Statement>, rule: &Rule, sides: [usize; 2], end: usize| {
        let (side, towards) = (sides[end], [-1.0, 1.0][end] * f64::from(sides[0] != sides[1]));
        let beside = |&site: &Site| Site { point: problem.sides.beside(site, towards), ..site };
        let (sites, statement) =
            (Vec::from_iter(rule.sites.iter().map(beside)), [statement.clone()]);
        let blocks =
            Block::all(problem, (Role::Equation, ""), &statement, [side; 2], &sites).ok()?;
        let values = blocks.into_iter().flat_map(|mut block| {
            // A point on a face between two cells would be looked up in either.
            let nudged = |site: &Site| {
                site.point + [-NUDGE, NUDGE][end] * problem.sides.rounding * site.normal
            };
            block.points = rule.sites.iter().map(nudged).collect();
            block.residuals(solution)
        });
        let parts = values.zip(&rule.weights).map(|(value, weight)| weight * value);
        Some(parts.fold([0.0; 2], |[sum, size], part| [sum + part, size + part.abs()]))
    };
    let (cells, interiors) = (discretisation.partition.cells(), discretisation.interiors());
    let pieces: Vec<_> =
        cells.iter().flat_map(|cell| cell.pieces.iter().map(move |piece| (cell, piece))).collect();
    let each = pieces.par_iter().zip(interiors).map(|(&(cell, piece), interior)| {
        // Fluxes at a corner go as a root, and so do chords where the lines touch a curved wall.
        let has_corner = interior.patch.terms.families.iter().any(|terms| !terms.is_pole());
        let is_plain = piece.is_whole && !has_corner;
        let inside = Nodes {
            count: builder.nodes * if is_plain { 2 } else { 3 } / 2,
            is_crowded: !is_plain,
        };
        let along = Nodes {
            count: if has_corner { FINE[problem.dims - 2] } else { 2 * builder.nodes },
            is_crowded: has_corner,
        };
        let volume = cell.volume(piece, inside);
        let mut parts = vec![(None, integrals(&law.source, &volume, [interior.side; 2], 0)?)];
        for (border, rule) in cell.borders(problem, piece, cell.bounds, along) {
            let sides = problem.borders[border].sides;
            let mut flux = integrals(&law.flux, &rule, sides, 0)?;
            if problem.borders[border].is_interface() {
                flux = [flux[0] - integrals(&law.flux, &rule, sides, 1)?[0]; 2];
            }
            parts.push((Some(border), flux));
        }
        Some(parts)
    });
    let parts = each.collect::<Option<Vec<_>>>()?.concat();

    // Heat flows down its gradient, however the equation was typed.
    let inside = discretisation.interior(0).glimpse.sites.first()?.point;
    let sign = -problem.equation_at(inside).ok()?.0[0].hessian.x_axis.x.signum();
    let (mut sources, mut outflows) = (sign * concentrated + 0.0, Vec::<(String, f64)>::new());
    for border in &problem.borders {
        outflows.extend(
            outflows.iter().all(|it| it.0 != border.name).then(|| (border.name.clone(), 0.0)),
        );
    }
    for (border, [sum, _]) in &parts {
        let named =
            border.and_then(|ix| outflows.iter_mut().find(|it| it.0 == problem.borders[ix].name));
        *named.map_or(&mut sources, |it| &mut it.1) += sign * sum;
    }
    let turnover = concentrated.abs() + parts.iter().map(|it| it.1[1].abs()).sum::<f64>();
    let leak = sources - outflows.iter().map(|it| it.1).sum::<f64>();
    let imbalance = if leak == 0.0 { 0.0 } else { 2.0 * leak.abs() / turnover };
    imbalance.is_finite().then_some(Balance { sources, outflows, imbalance })
}
