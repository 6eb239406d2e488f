//! What the sources give and what leaves through each border, each integrated from the field.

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

/// `None` where the problem has no conservation law, or a part of it is not finite.
pub fn balance(
    builder: Builder,
    discretisation: &Discretisation,
    solution: &Solution,
) -> Option<Balance> {
    let problem = builder.setting.problem;
    let (law, concentrated) = (problem.conservation.as_ref()?, problem.sources.total?.re);
    // The integrals of a statement and of its size.
    let integrals = |statement: &std::sync::Arc<Statement>, side: usize, rule: &Rule| {
        let blocks = Block::all(
            problem,
            (Role::Equation, ""),
            std::slice::from_ref(statement),
            [side; 2],
            &rule.sites,
        )
        .ok()?;
        let each = blocks.iter().flat_map(|block| block.residuals(solution)).zip(&rule.weights);
        Some(each.fold([0.0; 2], |[sum, size], (value, weight)| {
            [sum + weight * value, size + weight * value.abs()]
        }))
    };
    let (cells, interiors) = (discretisation.partition.cells(), discretisation.interiors());
    let pieces: Vec<_> =
        cells.iter().flat_map(|cell| cell.pieces.iter().map(move |piece| (cell, piece))).collect();
    let each = pieces.par_iter().zip(interiors).map(|(&(cell, piece), interior)| {
        let (mut volume, borders) = builder.rules(cell, piece, &interior.patch);
        if !piece.is_whole {
            // Where the lines touch a curved wall, their chords go as a root.
            volume = cell.volume(piece, Nodes { count: 3 * builder.nodes / 2, is_crowded: true });
        }
        let mut parts = vec![(None, integrals(&law.source, interior.side, &volume)?)];
        for (border, rule) in borders {
            let [behind, ahead] = problem.borders[border].sides;
            let beside = |side: usize, sign: f64| {
                let moved = |(site, weight): (Site, f64)| {
                    (Site { point: problem.sides.beside(site, sign), ..site }, weight)
                };
                integrals(&law.flux, side, &rule.nodes().map(moved).collect())
            };
            let flux = match behind == ahead {
                true => integrals(&law.flux, behind, &rule)?,
                false => [beside(behind, -1.0)?[0] - beside(ahead, 1.0)?[0]; 2],
            };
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
