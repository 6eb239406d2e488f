//! What the name and the unit of a column say that it holds.

/// A regular expression that is compiled on first use.
macro_rules! pattern {
    ($text:literal) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("the pattern is sound"));
        &*PATTERN
    }};
}
pub(super) use pattern;

/// What a column holds. A row's cells are read in this order, and of two magnitudes or two phases
/// the first wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    Axis(usize),
    Value,
    Re,
    Im,
    Magnitude,
    Decibels,
    Degrees,
    Radians,
    /// A phase in units of π radians.
    HalfTurns,
    /// A phase whose unit is not known.
    Phase,
    Sigma,
}

/// The first name of a role is the one in messages.
pub(super) const NAMES: [(Role, &[&str]); 13] = [
    (Role::Axis(0), &["x", "points:0"]),
    (Role::Axis(1), &["y", "points:1"]),
    (Role::Axis(2), &["z", "points:2"]),
    (Role::Value, &["u"]),
    (Role::Re, &["re", "real"]),
    (Role::Im, &["im", "imag", "imaginary"]),
    (Role::Magnitude, &["magnitude", "mag", "abs", "amplitude", "amp"]),
    (Role::Decibels, &["db"]),
    (Role::Degrees, &["phase_deg", "degrees"]),
    (Role::Radians, &["phase_rad", "radians"]),
    (Role::HalfTurns, &["phase_pi"]),
    (Role::Phase, &["phase", "arg"]),
    (Role::Sigma, &["sigma"]),
];

impl Role {
    pub(super) fn name(self) -> &'static str {
        NAMES.iter().find(|known| known.0 == self).map_or("", |known| known.1[0])
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|known| known.1.contains(&&*name.to_lowercase())).map(|known| known.0)
    }

    pub(super) fn is_part_of_value(self) -> bool {
        (Role::Value..Role::Sigma).contains(&self)
    }

    pub(super) fn is_magnitude(self) -> bool {
        matches!(self, Role::Magnitude | Role::Decibels)
    }

    pub(super) fn is_phase(self) -> bool {
        (Role::Degrees..=Role::Phase).contains(&self)
    }

    /// The role, given the units in a column's name and in the labels on the lines after it. A
    /// phase with two different units has none.
    pub(super) fn in_unit_of(self, name: &str) -> Self {
        if self == Role::Magnitude && is_decibels(first_line(name)) {
            return Role::Decibels;
        }
        let stated = name.lines().filter(|_| self.is_phase()).filter_map(phase_unit);
        let mut units = stated.chain((self != Role::Phase).then_some(self));
        units.next().filter(|&first| units.all(|unit| unit == first)).unwrap_or(Role::Phase)
    }
}

/// The role of a phase in the unit of angle that a label has, if any. The unit must stand alone:
/// `mrad`, `0.1 deg` and `rad/s` give [`Role::Phase`].
pub(super) fn phase_unit(label: &str) -> Option<Role> {
    let half_turns =
        pattern!(r"(?i)(^|[\[(]|^phase_)([x×*] ?)?(pi|π)([ _*·]*rad(ians?)?)?($|[\])])");
    let scaled = pattern!(r"(?i)(\b|_)(pi|x ?\d+)(\b|_)|[π*×^]|[\])] ?/");
    let alone = pattern!(
        r"(?i)(^|[\[\]()_,]|^[\pL_ ]+[ /]|\bin ) *(deg(rees?)?|[°º]|(?<rad>rad(ians?)?))\.? *($|[\[\](),@])"
    );
    let any = pattern!(r"(?i)(^|[^a-z])([mu]?(deg|rad)(rees?|ians?)?|cycles?|turns?)($|[^a-z])");
    match alone.captures(label).filter(|_| !scaled.is_match(label)) {
        _ if half_turns.is_match(label) => Some(Role::HalfTurns),
        Some(unit) => Some(if unit.name("rad").is_some() { Role::Radians } else { Role::Degrees }),
        None => any.is_match(label).then_some(Role::Phase),
    }
}

/// Any word that starts with dB, such as `dBuV/m` or `dBFS`, but not the decibar.
pub(super) fn is_decibels(label: &str) -> bool {
    let unit = pattern!(r"[A-Z]dB|(?i:(^|[^a-z]|mag)db(?<bar>ar)?|[\[(]d[ _]b|decibel)");
    unit.captures_iter(label).any(|found| found.name("bar").is_none())
}

/// A name without the labels that other lines of the table have added to it.
pub(super) fn first_line(name: &str) -> &str {
    name.lines().next().unwrap_or_default()
}

/// A name without its units and notes.
pub(super) fn bare(name: &str) -> &str {
    name.split(['[', '(', '\n']).next().unwrap_or_default().trim()
}

/// The role that a header's cell states, as `X [mm]`, `real(p)`, `mag_dB` and `u_imag` do. `own` is
/// what the wanted values are called.
pub(super) fn stated_role(cell: &str, own: &str) -> Option<Role> {
    let unit = pattern!(r"(?i)[_ /]+(deg|degrees|rad|radians|db\S*|[cmuµμk]?m)$");
    let stem = unit.replace(bare(cell), "");
    let part = |mark: String| Role::named(&mark).filter(|role| role.is_part_of_value());
    let is_own = bare(cell).to_lowercase() == own.to_lowercase();
    let role = if is_own { Some(Role::Value) } else { Role::named(&stem) };
    role.or_else(|| part(beside(&stem, own))).map(|role| role.in_unit_of(cell))
}

/// The letters and digits that a name has besides `own` and the word "part": `im` for `Im{u}`.
fn beside(name: &str, own: &str) -> String {
    let letters = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let (name, own) = (letters(name).replace("part", ""), letters(own));
    name.strip_prefix(&own).or(name.strip_suffix(&own)).unwrap_or_default().into()
}

/// Whether a name may mark an imaginary part or a phase, as `p_im`, `EzIm` and `u_i` do.
pub(super) fn may_be_second_part(name: &str, own: &str) -> bool {
    let word = pattern!(
        r"(^|\PL)(?i:im|imag|imagin\w*|phase|arg)($|\PL)|\pL(Im|Imag|Phase)($|\PL)|(^|\PL)(Im|Imag|Phase)\p{Lu}"
    );
    let short = pattern!("^(i|j|img|imaj|ang|angle|ph|pha|phs|phi)(deg|rad)?$");
    word.is_match(name) || short.is_match(&beside(name, own))
}
