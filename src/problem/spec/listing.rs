//! Gives a `Spec` that has no text a source for its messages and its fingerprint: a line
//! `boundary.0.when: x == 1` for each value, under the names that `--set` uses.

use super::*;
use crate::error::{Source, Span};

impl Spec {
    /// Lists the values, and points their spans into that listing.
    pub(crate) fn listing(&mut self) -> Source {
        let mut text = String::new();
        self.list("", &mut text);
        Source { name: "scenario".into(), text, is_listing: true }
    }
}

trait Listed {
    /// Adds a line for the value itself, and then those of its parts.
    fn list(&mut self, field: &str, text: &mut String);
}

fn add_line(field: &str, value: &str, text: &mut String) {
    *text += &format!("{field}: {value}").replace('\n', " ");
    text.push('\n');
}

fn joined(field: &str, part: &str) -> String {
    if field.is_empty() { part.into() } else { format!("{field}.{part}") }
}

impl<T: Listed> Listed for Spanned<T> {
    fn list(&mut self, field: &str, text: &mut String) {
        self.key = Span { start: text.len(), end: text.len() + field.len() };
        self.value.list(field, text);
        let value = text[self.key.end + ": ".len()..].split('\n').next().unwrap_or_default();
        self.span = Span::of(value, text);
        self.unquoted = self.span;
    }
}

impl<T: Listed> Listed for Option<T> {
    fn list(&mut self, field: &str, text: &mut String) {
        self.iter_mut().for_each(|value| value.list(field, text));
    }
}

impl<T: Listed> Listed for Vec<T> {
    fn list(&mut self, field: &str, text: &mut String) {
        add_line(field, "[...]", text);
        for (ix, item) in self.iter_mut().enumerate() {
            item.list(&joined(field, &ix.to_string()), text);
        }
    }
}

impl<T: Listed> Listed for [T; 2] {
    fn list(&mut self, field: &str, text: &mut String) {
        self.iter_mut().for_each(|value| value.list(field, text));
    }
}

impl<T: Listed> Listed for Vec<(Text, T)> {
    fn list(&mut self, field: &str, text: &mut String) {
        for (name, value) in self {
            name.list(field, text);
            value.list(&joined(field, &name.value), text);
        }
    }
}

/// Implements [`Listed`] for values that are one line, which `$show` gives.
macro_rules! leaves {
    ($($type:ty),* => |$value:pat_param| $show:expr) => {$(
        impl Listed for $type {
            fn list(&mut self, field: &str, text: &mut String) {
                let $value = self;
                add_line(field, &$show, text);
            }
        }
    )*};
}

leaves!(String => |text| text[..]);
leaves!(bool, Activation, ArcWeights, Column, Init, Loss, Place, Sampler, Scaling, Schedule
    => |value| format!("{value:?}"));
leaves!(Rows => |rows| match rows {
    Rows::Path(path) => path.clone(),
    Rows::Arrays(columns) => format!("{} arrays", columns.len()),
});
leaves!(NumberOrFormula => |value| match value {
    NumberOrFormula::Number(number) => format!("{number:?}"),
    NumberOrFormula::Formula(formula) => formula.clone(),
});

/// Implements [`Listed`] from a pattern for a struct, or for each variant of an enum. The patterns
/// have no `..`, so a new field does not compile until it is named here.
macro_rules! branches {
    ($($type:ty: $(
        $self:ident $(::$variant:ident)? $({$($name:ident),*})? $(($($item:ident),*))?
    )|*;)*) => {$(
        impl Listed for $type {
            fn list(&mut self, field: &str, text: &mut String) {
                match self {$(
                    $self $(::$variant)? $({$($name),*})? $(($($item),*))? => {
                        add_line(field, concat!($(stringify!($variant),)? "(...)"), text);
                        $($($item.list(field, text);)*)?
                        $($($name.list(&joined(field, stringify!($name)), text);)*)?
                    }
                )*}
            }
        }
    )*};
}

branches! {
    Spec: Self { version, define, unknowns, domain, regions, equation, boundary, interfaces,
        point_sources, data, exact, reference, network, training };
    Definition: Self::Value(value) | Self::Table(table);
    Unknown: Self::Constant { guess, range } | Self::Field { guess };
    Shape: Self::Box { x, y, z } | Self::Ball { center, radius } | Self::Curve { x, y, t }
        | Self::Cylinder { from, to, radius } | Self::Ellipse { center, radii, degrees }
        | Self::Polygon(vertices) | Self::Polyline(vertices) | Self::Region(name) | Self::Domain
        | Self::Union(parts) | Self::Intersection(parts) | Self::Difference(parts);
    Point: Self(x, y, z);
    Vertices: Self::List(points) | Self::File(table);
    Boundary: Self { on, when, holds, points };
    Interface: Self { shape, force, holds, method, points };
    PointSource: Self { at, strength, method };
    Method: Self::Sharp | Self::Smeared { markers, h, weights };
    Data: Self::Sample(sample) | Self::File { path, columns, measures };
    Sample: Self { region, points, noise, sampler };
    Table: Self { path, columns };
    Columns: Self::List(roles) | Self::Map(roles);
    Network: Self { depth, width, activation, init, terms };
    Training: Self { stages, max_seconds, tolerance, points, sampler, scaling, loss, kernels,
        algebra };
    Points: Self::Count(count) | Self::File(table);
    Stage: Self::Adam { steps, rate, decay } | Self::Lbfgs { steps, memory } | Self::Bfgs { steps }
        | Self::Lm { steps };
    Decay: Self::Cosine { to } | Self::Exponential { to };
}
