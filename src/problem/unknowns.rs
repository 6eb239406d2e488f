//! `unknowns`: constants and fields that are sought together with u.

use num_complex::Complex64 as C;

use super::reader::{Reader, names};
use super::syntax::{self, Scenario};
use crate::error::{Fault, Span};
use crate::formula::{Given, Part, Variable};
use crate::limits;

/// Whether the files of `eval` may have something else of this name.
fn is_exported(name: &str) -> bool {
    let stem =
        ["_dx", "_dy", "_dz"].iter().find_map(|axis| name.strip_suffix(axis)).unwrap_or(name);
    ["du", "dre", "dim", "vtkGhostType"].contains(&stem)
        || ["re", "im", "uncertainty"].iter().any(|end| name.rsplit('_').next() == Some(end))
}

#[derive(Clone, Debug)]
pub struct Unknown {
    pub name: String,
    pub span: Span,
    pub guess: C,
    pub complex: bool,
    /// Of the real part.
    pub range: [f64; 2],
}

impl Unknown {
    /// As far as its entry shows it.
    pub fn size(&self) -> f64 {
        [self.guess.norm(), self.range[1] - self.range[0]]
            .into_iter()
            .find(|size| size.is_normal())
            .unwrap_or(1.0)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Unknowns {
    pub constants: Vec<Unknown>,
    pub fields: Vec<Unknown>,
}

/// Makes the names known, before the definitions that may use them are read.
pub(super) fn declare(reader: &mut Reader, scenario: &Scenario) -> Result<(), Fault> {
    let names = names(reader.text, &scenario.unknowns)?;
    if let Some(name) = names.get(limits::UNKNOWNS) {
        let message = format!("`unknowns` has more entries than the limit of {}", limits::UNKNOWNS);
        return Err(Fault::new(name.span, message));
    }
    let (mut constants, mut fields) = (0, 0);
    for (name, (_, unknown)) in names.iter().zip(&scenario.unknowns.0) {
        let (syntax::Unknown::Constant { guess, .. } | syntax::Unknown::Field { guess }) = unknown;
        let complex = reader.formula(guess)?.has_i();
        if let syntax::Unknown::Field { .. } = unknown {
            if is_exported(&name.text) {
                return Err(Fault::new(
                    name.span,
                    format!(
                        "`eval` may write a column `{}` of its own; name the field otherwise",
                        name.text
                    ),
                ));
            }
            fields += 1;
            reader.scope.give(name, Given::Field(fields), complex)?;
        } else {
            reader.scope.give(name, Given::Constant(constants), complex)?;
            constants += 1 + usize::from(complex);
        }
    }
    Ok(())
}

impl Unknowns {
    pub(super) fn read(reader: &mut Reader, scenario: &Scenario) -> Result<Self, Fault> {
        let mut unknowns = Self::default();
        for (name, entry) in &scenario.unknowns.0 {
            let (raw, range, list) = match *entry {
                syntax::Unknown::Constant { guess, range } => {
                    (guess, range, &mut unknowns.constants)
                }
                syntax::Unknown::Field { guess } => (guess, None, &mut unknowns.fields),
            };
            let (guess, complex) = (reader.complex_number(raw)?, reader.formula(raw)?.has_i());
            let range = range.map(|pair| reader.pair(pair)).transpose()?;
            let range = range.map_or([f64::NEG_INFINITY, f64::INFINITY], |range| range.to_array());
            if guess.im != 0.0 && !complex {
                let message =
                    "the guess at a complex unknown must hold `i` itself, as in \"2 + 0*i\"";
                return Err(Fault::new(reader.span(raw), message));
            } else if !(range[0] < range[1] && (range[0]..=range[1]).contains(&guess.re)) {
                let message =
                    format!("the guess {} must lie within a `range` from low to high", guess.re);
                return Err(Fault::new(reader.span(raw), message));
            }
            let name = reader.string(name)?;
            list.push(Unknown { name: name.text, span: name.span, guess, complex, range });
        }
        Ok(unknowns)
    }

    /// Each real number among the constants: its unknown, and 0 or 1 for which part of it.
    pub fn numbers(&self) -> impl Iterator<Item = (&Unknown, usize)> {
        let parts = |unknown: &Unknown| 0..=usize::from(unknown.complex);
        self.constants
            .iter()
            .flat_map(move |unknown| parts(unknown).map(move |part| (unknown, part)))
    }

    /// The unknown that a variable belongs to, and which part of it. u is none.
    pub fn owner(&self, variable: Variable) -> Option<(&Unknown, usize)> {
        match variable {
            Variable::Constant(ix) => self.numbers().nth(ix),
            Variable::Field(slot, _) => {
                Some((&self.fields[slot.field.checked_sub(1)?], slot.output))
            }
        }
    }

    /// A variable's value before training, when u is zero.
    pub fn guess(&self, variable: Variable) -> f64 {
        match (variable, self.owner(variable)) {
            (Variable::Constant(_) | Variable::Field(_, Part::Value), Some((unknown, part))) => {
                [unknown.guess.re, unknown.guess.im][part]
            }
            _ => 0.0,
        }
    }
}
