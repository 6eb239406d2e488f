//! Which column holds what: by the header's names, by `columns`, or by position.

use super::cells::number;
use crate::error::{Fault, suggestion};
use crate::formula::{Context, Formula};
use crate::scenario::reader::Reader;
use crate::scenario::syntax::{self, Raw};

/// In the order in which a row's cells are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::scenario) enum Role {
    Axis(usize),
    Value,
    Re,
    Im,
    Magnitude,
    Decibels,
    /// One whose unit is not yet known.
    Phase,
    Degrees,
    Radians,
    Sigma,
}

/// The first name of a role is the one in messages.
const NAMES: [(&str, Role); 22] = [
    ("x", Role::Axis(0)),
    ("y", Role::Axis(1)),
    ("z", Role::Axis(2)),
    ("u", Role::Value),
    ("re", Role::Re),
    ("real", Role::Re),
    ("im", Role::Im),
    ("imag", Role::Im),
    ("imaginary", Role::Im),
    ("magnitude", Role::Magnitude),
    ("mag", Role::Magnitude),
    ("abs", Role::Magnitude),
    ("amplitude", Role::Magnitude),
    ("amp", Role::Magnitude),
    ("db", Role::Decibels),
    ("phase", Role::Phase),
    ("arg", Role::Phase),
    ("phase_deg", Role::Degrees),
    ("degrees", Role::Degrees),
    ("phase_rad", Role::Radians),
    ("radians", Role::Radians),
    ("sigma", Role::Sigma),
];

impl Role {
    pub(super) fn name(self) -> &'static str {
        NAMES.iter().find(|known| known.1 == self).map_or("", |known| known.0)
    }

    fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|known| known.0 == name).map(|known| known.1)
    }

    /// The role that a header's cell states: "X [mm]", "real(u)", "phase (deg)", "mag_dB".
    fn of_cell(cell: &str) -> Option<Self> {
        const UNITS: [&str; 11] =
            ["deg", "degrees", "rad", "radians", "db", "m", "cm", "mm", "um", "µm", "km"];
        let stem = bare(cell).rsplit_once(['_', ' ', '/']).filter(|(_, unit)| UNITS.contains(unit));
        let role = stem
            .and_then(|(stem, _)| Self::named(stem.trim_end_matches([' ', '/'])))
            .or_else(|| Self::named(bare(cell)));
        // ParaView's names.
        let axis = || {
            ["points:0", "points:1", "points:2"]
                .iter()
                .position(|name| *name == cell)
                .map(Role::Axis)
        };
        role.or_else(axis).map(|role| role.in_unit_of(cell))
    }

    /// Whether mapping this role leaves no need for a column that the header calls `stated`.
    fn replaces(self, stated: Self) -> bool {
        let is_phase = |role: Self| (Role::Phase..Role::Sigma).contains(&role);
        match self {
            Role::Value => stated.is_part_of_value(),
            Role::Phase | Role::Degrees | Role::Radians => is_phase(stated),
            _ => self == stated || (self.is_part_of_value() && stated == Role::Value),
        }
    }

    fn is_part_of_value(self) -> bool {
        (Role::Value..Role::Sigma).contains(&self)
    }

    /// The role, given the unit that a cell in lower case names.
    pub(super) fn in_unit_of(self, cell: &str) -> Self {
        let has = |units: &[&str]| {
            cell.split(|c: char| !c.is_alphabetic()).any(|word| units.contains(&word))
        };
        match self {
            Role::Phase if has(&["deg", "degree", "degrees"]) || cell.contains('°') => {
                Role::Degrees
            }
            Role::Phase if has(&["rad", "radian", "radians"]) => Role::Radians,
            Role::Magnitude if has(&["db", "dbm", "dbv"]) => Role::Decibels,
            role => role,
        }
    }
}

/// A header's cell without its unit.
fn bare(cell: &str) -> &str {
    cell.split(['[', '(']).next().unwrap_or_default().trim()
}

#[derive(Clone, Debug)]
pub(in crate::scenario) enum Choice {
    /// In lower case.
    Name(String),
    /// From 0.
    Number(usize),
}

/// What is to be read from a table.
pub(in crate::scenario) struct Request<'a> {
    pub dims: usize,
    /// A name that the column of values may have. `None` if only points are wanted.
    pub values: Option<&'a str>,
    pub mapped: Vec<(Role, Choice)>,
}

pub(super) type Columns = Vec<(Role, usize)>;

/// Reads `columns`: a map from roles to names or numbers, or the list of the columns' roles.
pub(in crate::scenario) fn mapping(
    reader: &mut Reader,
    raw: Raw,
) -> Result<Vec<(Role, Choice)>, Fault> {
    let (literal, mut mapped) = (syntax::literal(raw), Vec::new());
    for (ix, (key, value)) in syntax::fields(literal).into_iter().enumerate() {
        let span = syntax::span_in(reader.text, value);
        let text = ron::from_str::<String>(value).ok();
        let (key, choice) = match (literal.starts_with('['), text, value.parse::<usize>()) {
            (true, Some(role), _) if role.is_empty() => continue,
            (true, Some(role), _) => (role, Choice::Number(ix)),
            (false, Some(name), _) => {
                (key, Choice::Name(filled(reader, Formula { text: name, span })?.to_lowercase()))
            }
            (false, None, Ok(number @ 1..)) => (key, Choice::Number(number - 1)),
            _ => {
                return Err(Fault::new(
                    span,
                    "expected a column's name in quotes, or its number from 1",
                ));
            }
        };
        let role = Role::named(&key.to_lowercase()).ok_or_else(|| {
            Fault::new(span, format!("`{key}` is nothing that a column can hold"))
                .help(suggestion(&key, NAMES.iter().map(|known| known.0)))
        })?;
        mapped.push((role, choice));
    }
    if mapped.is_empty() {
        let help =
            "for example {\"x\": \"X_mm\", \"u\": \"pressure\"}, or [\"x\", \"y\", \"\", \"u\"]";
        return Err(Fault::new(reader.span(raw), "`columns` names no column").help(help));
    }
    Ok(mapped)
}

/// The name, with the value of each formula in braces: "re_{f}".
fn filled(reader: &mut Reader, name: Formula) -> Result<String, Fault> {
    let (mut text, mut rest) = (String::new(), name.text.as_str());
    while let Some((before, (inside, after))) =
        rest.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        let formula = Formula { text: inside.into(), span: name.span };
        let id = reader.scope.real(&formula, Context::Plain)?;
        text += &format!("{before}{}", reader.scope.constant(id, &formula)?);
        rest = after;
    }
    Ok(text + rest)
}

fn has(columns: &Columns, role: Role) -> bool {
    columns.iter().any(|column| column.0 == role)
}

/// A lone column besides those `taken` holds the values, whatever its name.
fn lone_column(cells: &[String], taken: &Columns) -> Option<usize> {
    let is_free = |&ix: &usize| {
        let is_index = ["", "id", "index", "no", "nr", "n"].contains(&cells[ix].as_str());
        let is_amplitude = ["amplitude", "amp"].contains(&bare(&cells[ix]));
        !is_index && (is_amplitude || taken.iter().all(|&(_, column)| column != ix))
    };
    let [lone] = (0..cells.len()).filter(is_free).collect::<Vec<_>>()[..] else { return None };
    let has_values = taken.iter().any(|&(role, column)| column != lone && role.is_part_of_value());
    let is_decibels =
        Role::Magnitude.in_unit_of(&cells[lone]) == Role::Decibels || has(taken, Role::Decibels);
    (!has_values && !is_decibels).then_some(lone)
}

impl Request<'_> {
    /// The columns to read, if `cells`, in lower case, are a header: they name the axes.
    /// `units` are the cells below them, which may give a phase its unit.
    pub(super) fn by_header(
        &self,
        cells: &[String],
        units: &[&str],
    ) -> Result<Option<Columns>, String> {
        let (mut columns, mut missing) = (Columns::new(), None);
        for (role, choice) in &self.mapped {
            let found = match choice {
                Choice::Number(number) => Some(*number).filter(|&number| number < cells.len()),
                Choice::Name(name) => {
                    let whole = cells.iter().position(|cell| cell == name);
                    whole.or_else(|| cells.iter().position(|cell| bare(cell) == name))
                }
            };
            match found {
                Some(column) => columns.push((role.in_unit_of(&cells[column]), column)),
                None => missing = missing.or(Some(choice)),
            }
        }
        let is_set = |role: Role| self.mapped.iter().any(|(mapped, _)| mapped.replaces(role));
        let own = |cell: &str| self.values.is_some_and(|name| bare(cell) == name.to_lowercase());
        let free =
            cells.iter().enumerate().filter(|(ix, _)| !columns.iter().any(|taken| taken.1 == *ix));
        let stated = free.filter_map(|(ix, cell)| {
            Some((if own(cell) { Role::Value } else { Role::of_cell(cell)? }, ix))
        });
        columns.extend(stated.filter(|&(role, _)| !is_set(role)).collect::<Vec<_>>());

        let is_row = cells.iter().filter(|cell| number(cell).is_some()).count() >= self.dims;
        let is_all_numbered = columns.iter().all(|column| {
            self.mapped
                .iter()
                .any(|mapped| matches!(mapped.1, Choice::Number(number) if number == column.1))
        });
        if !(0..2).all(|axis| has(&columns, Role::Axis(axis))) || (is_all_numbered && is_row) {
            return Ok(None);
        }
        if let Some(choice) = missing {
            return Err(match choice {
                Choice::Name(name) => format!(
                    "the header has no column `{name}`; {}",
                    suggestion(name, cells.iter().map(String::as_str))
                ),
                Choice::Number(number) => format!("the table has no column {}", number + 1),
            });
        }
        columns.extend(lone_column(cells, &columns).map(|column| (Role::Value, column)));
        for (role, column) in columns.iter_mut().filter(|(role, _)| *role == Role::Phase) {
            *role = role.in_unit_of(units.get(*column).unwrap_or(&""));
        }
        self.checked(columns).map(Some)
    }

    /// The columns of a table with no header and rows of `width` cells.
    pub(super) fn by_position(&self, width: usize) -> Result<Columns, String> {
        let mut columns = Columns::new();
        for (role, choice) in &self.mapped {
            columns.push(match choice {
                Choice::Number(number) => (*role, *number),
                Choice::Name(name) => {
                    return Err(format!(
                        "the table has no header with the axes and a column `{name}`"
                    ));
                }
            });
        }
        if !columns.iter().any(|column| matches!(column.0, Role::Axis(_))) {
            columns.extend((0..self.dims).map(|axis| (Role::Axis(axis), axis)));
        }
        match width.checked_sub(self.dims) {
            Some(extra) if self.values.is_none() && (extra <= 2 || !self.mapped.is_empty()) => {}
            Some(_) if columns.iter().any(|column| column.0 >= Role::Value) => {}
            Some(1) if self.mapped.is_empty() => columns.push((Role::Value, self.dims)),
            Some(2) if self.mapped.is_empty() => {
                columns.extend([(Role::Re, self.dims), (Role::Im, self.dims + 1)])
            }
            _ => {
                return Err(format!(
                    "the table has {width} columns and no header; add one, or give `columns`"
                ));
            }
        }
        self.checked(columns)
    }

    /// Keeps what is wanted, and refuses what is missing or can be read in two ways.
    fn checked(&self, mut columns: Columns) -> Result<Columns, String> {
        use Role::{Axis, Decibels, Degrees, Im, Magnitude, Phase, Radians, Re, Sigma, Value};
        let has = |role: Role| has(&columns, role);
        let (size, turn) = (
            [Magnitude, Decibels].into_iter().find(|&role| has(role)),
            [Degrees, Radians].into_iter().find(|&role| has(role)),
        );
        let values = match (size, turn) {
            _ if self.dims == 3 && !has(Axis(2)) => {
                return Err("the domain is in space, and the table has no column z".into());
            }
            _ if !(0..2).all(|axis| has(Axis(axis))) => {
                return Err("`columns` must give both x and y, or neither".into());
            }
            _ if self.values.is_none() => vec![],
            _ if self.dims == 2 && has(Axis(2)) => {
                return Err("the table has a column z, but the domain has only x and y".into());
            }
            _ if has(Re) && has(Im) => vec![Re, Im, Sigma],
            (Some(size), Some(turn)) => vec![size, turn, Sigma],
            (Some(_), None) if has(Phase) => {
                return Err("the phase must say its unit: name the column `phase [deg]` or `phase [rad]`, or map it as `phase_deg` or `phase_rad` in `columns`".into());
            }
            _ if has(Value) && !(has(Im) || has(Phase) || turn.is_some()) => vec![Value, Sigma],
            _ if columns.iter().any(|column| (Re..Sigma).contains(&column.0)) => {
                return Err("complex values need both `re` and `im`, or a magnitude and a phase; to read one column alone, map it as `u` in `columns`".into());
            }
            _ => {
                return Err(format!(
                    "the header has no column `{}` for the values; name one in `columns`",
                    self.values.unwrap_or("u")
                ));
            }
        };
        columns.retain(|column| column.0 < Axis(self.dims) || values.contains(&column.0));
        columns.sort();
        match columns.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => Err(format!(
                "the header has two columns for `{}`; pick one in `columns`",
                pair[0].0.name()
            )),
            None => Ok(columns),
        }
    }
}
