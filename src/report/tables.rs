//! The CSV files of a run.

use crate::collocation::{Collocation, Role};
use crate::geometry::AXES;
use crate::problem::{Data, Problem};
use crate::progress::Record;

pub fn history(history: &[Record]) -> Vec<u8> {
    let mut text = String::from("step,stage,method,depth,width,seconds,loss\n");
    for Record { step, stage, method, depth, width, seconds, loss } in history {
        text += &format!("{step},{stage},{method},{depth},{width},{seconds:.4},{loss:e}\n");
    }
    text.into_bytes()
}

/// The data that `Sample` entries drew, so that other methods can be given the same.
pub fn samples(problem: &Problem, samples: &Collocation) -> Option<Vec<u8>> {
    let drawn: Vec<String> = (0..problem.data.len())
        .filter(|&ix| matches!(problem.data[ix].0, Data::Sample { .. }))
        .map(|ix| format!("data.{ix}"))
        .collect();
    let blocks: Vec<_> =
        samples.with_role(Role::Data).filter(|block| drawn.contains(&block.name)).collect();
    let values: &[&str] =
        if problem.is_complex() { &["re", "im"] } else { &[&problem.fields[0].name] };
    let mut text = [&AXES[..problem.dims], values].concat().join(",") + "\n";
    for parts in blocks.chunks(values.len()) {
        for (row, point) in parts[0].points.iter().enumerate() {
            let mut numbers = point.to_array()[..problem.dims].to_vec();
            numbers.extend(parts.iter().map(|part| part.targets[row]));
            let cells: Vec<String> = numbers.iter().map(|number| format!("{number:?}")).collect();
            text += &(cells.join(",") + "\n");
        }
    }
    (!blocks.is_empty()).then(|| text.into_bytes())
}
