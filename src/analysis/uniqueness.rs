//! Refuses problems that plainly have many solutions. Training would reach a tiny loss on
//! them, and a field that means nothing.

use crate::collocation::{Block, Collocation, Role};
use crate::error::{Fault, Result};
use crate::formula::Part;
use crate::problem::{Border, Form, Problem};
use crate::space::Solution;

pub fn check_pinned(
    problem: &Problem,
    collocation: &Collocation,
    initial: &Solution,
) -> Result<()> {
    check_unknowns(problem, collocation)
        .and_then(|()| {
            problem.bodies().iter().try_for_each(|it| check_u(problem, collocation, initial, it))
        })
        .map_err(|fault| problem.source.error(fault))
}

/// For the sides of one connected part of the domain.
fn check_u(
    problem: &Problem,
    collocation: &Collocation,
    initial: &Solution,
    body: &[usize],
) -> Result<(), Fault> {
    let refuse = |cause: &str, help: &str| {
        let place = match body.len() == problem.parts.len() {
            true => String::new(),
            false => format!(" in {}", problem.name_of(body)),
        };
        let message = format!("nothing pins u down{place}: {cause}");
        Err(Fault::new(problem.equation_span(), message).help(help))
    };
    let collocation = collocation.only(|block| body.contains(&block.sides[0]));
    let has_data = collocation.count(Role::Data) > 0;
    let real_parts = collocation.with_role(Role::Equation).filter(|block| block.part == 0);
    let forms: Vec<Form> =
        real_parts.flat_map(|block| block.linear(initial).forms().collect::<Vec<_>>()).collect();
    let is_algebraic = !problem.operator_varies()
        && !forms.is_empty()
        && forms.iter().all(|form| form.drift() == 0.0 && !form.has_second_order());
    if is_algebraic && forms.iter().all(|form| form.value() == 0.0.into()) {
        return refuse("the equation's factors are zero everywhere", "check the `equation`");
    }
    let floats = collocation.blocks.iter().all(|block| ignores_constants(block, initial));
    if has_data && floats {
        return refuse(
            "the `data` and all other statements hold only derivatives of u, so any constant can be added to it",
            "add `data` with u itself at one point or more",
        );
    } else if has_data || is_algebraic {
        return Ok(());
    }
    let own = problem.borders.iter().filter(|border| body.contains(&border.sides[0]));
    let boundary = own.filter(|border| !border.is_interface());
    let conditions: Vec<usize> = boundary.map(|border| border.holds.len()).collect();
    let most = conditions.iter().copied().max().unwrap_or(0);
    if most == 0 {
        return refuse(
            "there is no `boundary` condition and no `data`",
            "add a `boundary`, such as [(holds: \"u = 0\")], or `data`",
        );
    }
    if floats {
        return refuse(
            "the equation and the `boundary` hold only derivatives of u, as in a pure Neumann problem, so there is no solution unless the fluxes balance the sources, and then any constant can be added to it",
            "give u itself on a part of the `boundary`, or add `data`",
        );
    }
    let is_elliptic = forms.iter().all(|form| form.elliptic(problem.dims).is_some());
    if is_elliptic && conditions.contains(&0) && most < 2 {
        return refuse(
            "a part of the `boundary` is free, and nothing makes up for it",
            "give that part a condition, give another part two (u and dn(u)), or add `data`",
        );
    }
    Ok(())
}

/// Whether the block stays as it is when one constant is added to u on every side.
fn ignores_constants(block: &Block, initial: &Solution) -> bool {
    let values = || block.parts().filter(|(_, slot, part)| slot.field == 0 && *part == Part::Value);
    if block.statement.varies() {
        return values().next().is_none() || block.is_interface();
    }
    let linear = block.linear(initial);
    let sum = |row: usize, output: usize| {
        let own = values().filter(|(_, slot, _)| slot.output == output);
        own.map(|(ix, ..)| linear.factors(row)[ix]).sum::<f64>()
    };
    (0..block.points.len()).all(|row| sum(row, 0) == 0.0 && sum(row, 1) == 0.0)
}

fn check_unknowns(problem: &Problem, collocation: &Collocation) -> Result<(), Fault> {
    let variables = || collocation.blocks.iter().flat_map(|block| &block.statement.variables);
    // u itself takes one condition on the boundary, and two on an interface.
    let has_spare = |border: &Border| border.holds.len() > 1 + usize::from(border.is_interface());
    let is_informed = !problem.data.is_empty() || problem.borders.iter().any(has_spare);
    for unknown in problem.unknowns.constants.iter().chain(&problem.unknowns.fields) {
        let owns = |&variable| {
            problem.unknowns.owner(variable).is_some_and(|(owner, _)| owner.name == unknown.name)
        };
        if !variables().any(owns) {
            let message =
                format!("`{}` appears in no statement, so nothing can determine it", unknown.name);
            return Err(Fault::new(unknown.span, message));
        } else if !is_informed {
            let message =
                format!("nothing can determine `{}`: the scenario has no `data`", unknown.name);
            let help = "add `data`, or a second condition on a part of the `boundary`";
            return Err(Fault::new(unknown.span, message).help(help));
        }
    }
    Ok(())
}
