//! `unknowns`: constants and fields that are sought together with u.

use num_complex::Complex64 as C;

use super::reader::{Reader, check_length};
use super::spec::{self, Expression, Text};
use crate::error::{Checked, Fault, Span};
use crate::formula::{Context, Given, Part, Variable};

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
    fn read(
        reader: &mut Reader,
        name: &Text,
        stated: &Expression,
        range: &Option<[Expression; 2]>,
    ) -> Checked<Self> {
        let (value, formula) = (reader.expression(stated, Context::Plain)?, stated.formula()?);
        let [re, im] = reader.scope.graph.both(value).map(|id| reader.scope.constant(id, &formula));
        let (guess, complex) = (C::new(re?, im?), formula.has_i());
        let range = reader.optional(range, Reader::pair)?;
        let range = range.map_or([f64::NEG_INFINITY, f64::INFINITY], |range| range.to_array());
        if guess.im != 0.0 && !complex {
            let message = "the guess at a complex unknown must hold `i` itself, as in \"2 + 0*i\"";
            return Err(stated.fault(message));
        } else if !(range[0] < range[1] && (range[0]..=range[1]).contains(&guess.re)) {
            let message =
                format!("the guess {} must lie within a `range` from low to high", guess.re);
            return Err(stated.fault(message));
        }
        Ok(Self { name: name.value.clone(), span: name.unquoted, guess, complex, range })
    }

    /// Its typical size: that of its guess, or else of its range, or else 1.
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

impl Unknowns {
    /// Makes the names known, before the definitions that may use them are read.
    pub(super) fn declare(reader: &mut Reader) -> Checked<()> {
        check_length("unknowns", reader.spec.unknowns.iter().map(|(name, _)| name.unquoted))?;
        let (mut constants, mut fields) = (0, 0);
        for (name, unknown) in &reader.spec.unknowns {
            let (spec::Unknown::Constant { guess, .. } | spec::Unknown::Field { guess }) = unknown;
            let (name, complex) = (name.formula(), guess.formula()?.has_i());
            if let spec::Unknown::Constant { .. } = unknown {
                reader.scope.give(&name, Given::Constant(constants), complex)?;
                constants += 1 + usize::from(complex);
            } else if is_exported(&name.text) {
                let clash = format!("`eval` may write a column `{}` of its own", name.text);
                return Err(Fault::new(name.span, clash + "; name the field otherwise"));
            } else {
                fields += 1;
                reader.scope.give(&name, Given::Field(fields), complex)?;
            }
        }
        Ok(())
    }

    pub(super) fn read(reader: &mut Reader) -> Checked<Self> {
        let (mut constants, mut fields) = (Vec::new(), Vec::new());
        for (name, unknown) in &reader.spec.unknowns {
            match unknown {
                spec::Unknown::Constant { guess, range } => {
                    constants.push(Unknown::read(reader, name, guess, range)?);
                }
                spec::Unknown::Field { guess } => {
                    fields.push(Unknown::read(reader, name, guess, &None)?)
                }
            }
        }
        Ok(Self { constants, fields })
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
