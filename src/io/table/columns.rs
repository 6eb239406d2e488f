//! Which column holds what: by `columns`, by the header's names, or by position.

use super::cells::Row;
use super::line::Line;
use super::names::{
    NAMES, Role, bare, first_line, is_decibels, may_be_second_part, pattern, phase_unit,
    stated_role,
};
use crate::error::{Checked, Fault, Span, suggestion};
use crate::formula::{Context, Formula, Scope};
use crate::problem::Content;
use crate::problem::spec::{self, Columns, Spanned};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Column {
    pub role: Role,
    /// From 0.
    pub index: usize,
}

/// A column as `columns` picks it.
enum Choice {
    /// The name with the values of its formulas, and as it is written: braces may be a part of it.
    Name {
        filled: String,
        written: String,
    },
    Index(usize),
}

/// What is to be read from a table.
pub(in crate::io) struct Request<'a> {
    pub(super) dims: usize,
    /// A name that the column of values may have. `None` if only points are wanted.
    values: Option<&'a str>,
    mapped: Vec<(Role, Choice)>,
}

/// The name, with the value of each constant formula in braces: "re_{f}".
fn filled(scope: &mut Scope, name: &str) -> String {
    // The `i` of `E_{i}` is a subscript, and must not make the field complex.
    let braces = pattern!(r"\{([^{}i]|[^{}]{2,})\}");
    let value = |braces: &regex::Captures| {
        let formula = Formula { text: braces[1].into(), span: Span::default() };
        let id = scope.real(&formula, Context::Plain);
        let value = id.and_then(|id| scope.constant(id, &formula));
        value.map_or(braces[0].into(), |value| value.to_string())
    };
    braces.replace_all(name, value).into_owned()
}

fn known_role(name: &str, span: Span) -> Checked<Role> {
    let known = NAMES.iter().flat_map(|known| known.1).copied();
    Role::named(name).ok_or_else(|| Fault::unknown(span, "column", name, known))
}

fn has(columns: &[Column], role: Role) -> bool {
    columns.iter().any(|column| column.role == role)
}

/// The roles that make up a value, if the columns hold a whole one. Real and imaginary parts win
/// over a magnitude and a phase, and those over `u`.
fn value_roles(columns: &[Column]) -> Option<Vec<Role>> {
    let roles = || columns.iter().map(|column| column.role);
    let magnitude = roles().filter(|role| role.is_magnitude()).min();
    match (magnitude, roles().filter(|role| role.is_phase()).min(), has(columns, Role::Im)) {
        (.., true) if has(columns, Role::Re) => Some(vec![Role::Re, Role::Im]),
        (Some(magnitude), Some(phase), _) => Some(vec![magnitude, phase]),
        (_, None, true) if has(columns, Role::Value) => Some(vec![Role::Value, Role::Im]),
        (_, None, false) if has(columns, Role::Value) => Some(vec![Role::Value]),
        _ => None,
    }
}

/// Whether a column that is mapped as `by` leaves no need for one that the header calls `role`.
fn replaces(by: Role, role: Role, mapped: &[Column]) -> bool {
    let are_parts = by.is_part_of_value() && role.is_part_of_value();
    by == role
        || (by.is_phase() && role.is_phase())
        || (are_parts && (role == Role::Value || value_roles(mapped).is_some()))
}

impl<'a> Request<'a> {
    pub fn new(dims: usize, content: Content<'a>) -> Self {
        let values = if let Content::Values(name) = content { Some(name) } else { None };
        Self { dims, values, mapped: Vec::new() }
    }

    /// Takes in a scenario's `columns`. `scope` gives the values of formulas in their names.
    pub fn map(&mut self, columns: &Spanned<Columns>, scope: &mut Scope) -> Checked<()> {
        match &columns.value {
            Columns::List(roles) => {
                for (ix, role) in roles.iter().enumerate().filter(|it| !it.1.value.is_empty()) {
                    self.mapped.push((known_role(&role.value, role.span)?, Choice::Index(ix)));
                }
            }
            Columns::Map(entries) => {
                for (role, column) in entries {
                    let choice = match column.value.clone() {
                        spec::Column::Number(number) => Choice::Index(number.get() - 1),
                        spec::Column::Name(written) => {
                            Choice::Name { filled: filled(scope, &written), written }
                        }
                    };
                    self.mapped.push((known_role(&role.value, column.span)?, choice));
                }
            }
        }
        if self.mapped.is_empty() {
            let help = r#"for example {"x": "X_mm", "u": "pressure"}, or ["x", "y", "", "u"]"#;
            return Err(columns.fault("`columns` names no column").help(help));
        }
        Ok(())
    }

    /// Whether the scenario gives `columns`.
    pub(super) fn is_mapped(&self) -> bool {
        !self.mapped.is_empty()
    }

    /// The mapped columns that are found under these names.
    fn mapped(&self, names: &[String]) -> Vec<Column> {
        let found = self.mapped.iter().flat_map(|(role, choice)| {
            let role = |ix| role.in_unit_of(names.get(ix).map_or("", String::as_str));
            choice.indices(names).into_iter().map(move |index| Column { role: role(index), index })
        });
        found.collect()
    }

    /// The mapped columns, and those that the names state.
    fn named(&self, names: &[String]) -> Vec<Column> {
        let mapped = self.mapped(names);
        let stated = names.iter().enumerate().filter_map(|(index, name)| {
            let role = stated_role(name, self.values.unwrap_or("u"))?;
            let is_taken = |by: &Column| by.index == index || replaces(by.role, role, &mapped);
            (!mapped.iter().any(is_taken)).then_some(Column { role, index })
        });
        stated.chain(mapped.iter().copied()).collect()
    }

    /// The indices that `columns` gives, if a coordinate's is among them.
    pub(super) fn numbered(&self) -> Option<Vec<usize>> {
        (!self.axes(&[]).is_empty()).then(|| self.mapped(&[]).iter().map(|by| by.index).collect())
    }

    /// The indices of the coordinates under these names.
    pub(super) fn axes(&self, names: &[String]) -> Vec<usize> {
        let axes = self.named(names).into_iter().filter(|by| by.role < Role::Axis(self.dims));
        axes.map(|column| column.index).collect()
    }

    /// The readings of a line that give x and y, and name a column that `columns` does not number.
    /// A `z` or a `sigma` alone does not count, so that numbers can leave it out.
    pub(super) fn headers(&self, line: &Line) -> Vec<Row> {
        let is_header = |names: &Row| {
            let (columns, mapped) = (self.named(&names.cells), self.mapped(&names.cells));
            let is_needed = |role: Role| {
                role < Role::Axis(self.dims) || (role.is_part_of_value() && self.values.is_some())
            };
            (0..2).all(|axis| has(&columns, Role::Axis(axis)))
                && (mapped.len() > self.mapped(&[]).len()
                    || columns.iter().any(|by| is_needed(by.role) && !mapped.contains(by)))
        };
        line.names().into_iter().filter(is_header).collect()
    }

    /// The names that the order of the columns implies, for a table with no header.
    pub(super) fn implied_names(&self, width: usize) -> Result<Vec<String>, String> {
        let axes = &["x", "y", "z"][..self.dims];
        let names = match (self.mapped.is_empty(), width.checked_sub(self.dims)) {
            _ if self.mapped(&[]).len() < self.mapped.len() => {
                Err("the table has no header with x, y and the names in `columns`")?
            }
            (false, _) if self.numbered().is_none() => axes.to_vec(),
            (false, _) => Vec::new(),
            (_, Some(0)) if self.values.is_none() => axes.to_vec(),
            (_, Some(1)) => [axes, &["u"]].concat(),
            (_, Some(2)) => [axes, &["re", "im"]].concat(),
            _ => {
                Err(format!("the table has {width} columns and no header; add one, or `columns`"))?
            }
        };
        Ok((0..width).map(|ix| names.get(ix).copied().unwrap_or_default().into()).collect())
    }

    /// The columns to read, in the order of their roles. Refuses what is missing or ambiguous.
    /// After a name, each further line is that column's cell in a row that may give units.
    pub(super) fn columns(&self, names: &[String]) -> Result<Vec<Column>, String> {
        let missing = self.mapped.iter().find(|(_, choice)| choice.indices(names).is_empty());
        let mut columns = self.named(names);
        if let Some((_, Choice::Name { filled: name, .. })) = missing {
            let known = suggestion(name, names.iter().map(|name| first_line(name)));
            return Err(format!("the header has no column `{name}`; {known}"));
        } else if let Some(axis) = (0..self.dims).find(|&axis| !has(&columns, Role::Axis(axis))) {
            return Err(format!("the table has no column {}", Role::Axis(axis).name()));
        }
        columns.extend(
            lone_value_column(names, &columns).map(|index| Column { role: Role::Value, index }),
        );
        let parts = self.values.map_or(Ok(Vec::new()), |own| self.wanted_roles(&columns, own))?;
        let found = columns.clone();
        columns.retain(|by| by.role < Role::Axis(self.dims) || parts.contains(&by.role));
        columns.sort();
        if let Some(pair) = columns.windows(2).find(|pair| pair[0].role == pair[1].role) {
            let name = pair[0].role.name();
            return Err(format!("the header has two columns for `{name}`; pick one in `columns`"));
        }
        self.check_names(names, &columns, &found)?;
        if has(&columns, Role::Im) {
            // Beside an imaginary part, `u` is the real part.
            columns[self.dims].role = Role::Re;
        }
        Ok(columns)
    }

    /// Refuses decibels that would be read as they are, and a part that real values would lose.
    /// Neither is a fault if `columns` picks the values, unless a row of units has the decibels.
    fn check_names(
        &self,
        names: &[String],
        read: &[Column],
        found: &[Column],
    ) -> Result<(), String> {
        let has_magnitude = found.iter().any(|column| column.role.is_magnitude());
        let (own, is_picked) = (self.values.unwrap_or("u"), has(&self.mapped(names), Role::Value));
        let is_real = has(read, Role::Value) && !has(read, Role::Im) && !is_picked;
        for (index, name) in names.iter().enumerate() {
            let is_raw = (is_picked || own != "u")
                && (name.starts_with('\n') || is_decibels(first_line(name)));
            let cause = match read.iter().find(|column| column.index == index).map(|by| by.role) {
                Some(Role::Value) if is_raw => continue,
                Some(Role::Value | Role::Re | Role::Im | Role::Magnitude | Role::Sigma)
                    if is_decibels(name) =>
                {
                    "is in decibels: name a size `magnitude [dB]`, or map it as `db`; map other values as `u` to take them as they are"
                }
                role if is_real
                    && ((role.is_none() && may_be_second_part(name, own))
                        || (has_magnitude && phase_unit(name).is_some())) =>
                {
                    "may be a part of a complex value; map both parts in `columns`, or the values alone as `u`"
                }
                _ => continue,
            };
            return Err(format!("column {} {cause}", index + 1));
        }
        Ok(())
    }

    /// The roles that give the values, which are called `own`, and their `sigma`.
    fn wanted_roles(&self, columns: &[Column], own: &str) -> Result<Vec<Role>, String> {
        Err(match value_roles(columns) {
            _ if self.dims == 2 && has(columns, Role::Axis(2)) => "the table has a column z, but the domain has only x and y; to leave it out, number the others in `columns`".into(),
            Some(parts) if parts.contains(&Role::Phase) => "the phase must say its unit, and just one of `deg`, `rad` and `pi rad`: name the column as in `phase [deg]`, or map it as `phase_deg`, `phase_rad` or `phase_pi` in `columns`".into(),
            Some(parts) => return Ok([parts, vec![Role::Sigma]].concat()),
            None if columns.iter().any(|column| column.role.is_part_of_value()) => "complex values need both `re` and `im`, or a magnitude and a phase; to read one column alone, map it as `u` in `columns`".into(),
            None => format!("the table has no column `{own}` for the values; name one in `columns`"),
        })
    }
}

/// A lone column besides the coordinates, `sigma` and an index holds the values, unless its name
/// is that of half of a complex value.
fn lone_value_column(names: &[String], columns: &[Column]) -> Option<usize> {
    let is_other = pattern!(r"(?i)^(|id|index|no|nr|n)(\n|$)");
    let is_half = pattern!(r"(?i)^(re|real|mag|magnitude|abs)$");
    let is_taken = |ix| columns.iter().any(|by| by.index == ix && !by.role.is_part_of_value());
    let mut free = (0..names.len()).filter(|&ix| !is_other.is_match(&names[ix]) && !is_taken(ix));
    let lone =
        free.next().filter(|&ix| free.next().is_none() && !is_half.is_match(bare(&names[ix])))?;
    let mut parts = columns.iter().filter(|column| column.role.is_part_of_value());
    parts
        .all(|by| by.index == lone && matches!(by.role, Role::Re | Role::Magnitude))
        .then_some(lone)
}

impl Choice {
    /// A whole cell wins over one without its unit. A name that two cells have gives both.
    fn indices(&self, names: &[String]) -> Vec<usize> {
        let spellings = match self {
            Self::Index(index) => return vec![*index],
            Self::Name { filled, written } => [filled, written].map(|name| name.to_lowercase()),
        };
        let mut found = spellings.iter().flat_map(|name| {
            [first_line, bare].map(|cut| {
                (0..names.len()).filter(move |&ix| cut(&names[ix]).to_lowercase() == *name)
            })
        });
        found.find(|found| found.clone().count() > 0).into_iter().flatten().take(2).collect()
    }
}
