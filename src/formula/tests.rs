use glam::DVec3;
use proptest::prelude::*;

use super::{Context, Formula, Part, Scope, Slot, Surroundings, Variable};
use crate::error::{Fault, Span};
use crate::seed::property_config;
use crate::site::Site;

fn formula(text: &str) -> Formula {
    Formula { text: text.into(), span: Span { start: 0, end: text.len() } }
}

fn scope(definitions: &[(&str, &str)]) -> Result<Scope, Fault> {
    let definitions: Vec<_> =
        definitions.iter().map(|(name, text)| (formula(name), formula(text))).collect();
    let mut scope = Scope::new(2, false, Vec::new());
    scope.define(&definitions, None).map(|()| scope)
}

struct Rounded;

impl Surroundings for Rounded {
    fn rounding(&self) -> f64 {
        1e-6
    }
}

fn value_in(context: Context, text: &str, x: f64, y: f64) -> f64 {
    let mut scope = scope(&[]).unwrap();
    let id = scope.real(&formula(text), context).unwrap();
    let site =
        Site { point: DVec3::new(x, y, 0.0), normal: DVec3::new(0.6, 0.8, 0.0), parameter: 0.0 };
    scope.graph.program(&[id]).values(site, &Rounded)[0]
}

fn value(text: &str, x: f64, y: f64) -> f64 {
    value_in(Context::Plain, text, x, y)
}

#[test]
fn operators_bind_as_in_mathematics() {
    for (text, expected) in [
        ("-x^2", -9.0),
        ("2^x^2", 512.0),
        ("2**-x", 0.125),
        ("(-2)^x", -8.0),
        ("1 - x - y", -4.0),
        ("12 / x / y", 2.0),
        ("1 + x * y^2", 13.0),
        ("x - -y", 5.0),
        ("1.5e1 + .5 + 2. + 1E-1", 17.6),
        ("x > 2 || y > 5 && x < 0", 1.0),
        ("(x >= 3) + (x <= 2) + (x != y) + (x == 3)", 3.0),
        ("if(x < y, 1, if(y, 5, 6))", 5.0),
        ("min(x, y) + max(x, y) * abs(-1)", 5.0),
        ("dn(x * y)", 0.6 * 2.0 + 0.8 * 3.0),
        ("div(y * grad(x^2 * y) - grad(x^2) / 2)", 16.0),
    ] {
        assert!((value(text, 3.0, 2.0) - expected).abs() < 1e-14, "{text}");
    }
}

/// The Bessel values are from Abramowitz and Stegun, table 9.1.
#[test]
fn functions_have_their_values() {
    for (text, expected) in [
        ("sin(pi/6) + cos(pi/3) + tan(pi/4)", 2.0),
        ("cosh(x)^2 - sinh(x)^2 + tanh(ln(3))", 1.8),
        ("log(exp(2)) + log10(1000) + sqrt(16)", 9.0),
        ("atan2(x, -x) / pi", 0.75),
        ("besselj(0, x)", 0.7651976866),
        ("besselj(1, x)", 0.4400505857),
        ("bessely(0, x)", 0.0882569642),
        ("bessely(-1, x)", 0.7812128213),
    ] {
        assert!((value(text, 1.0, 0.0) - expected).abs() < 1e-9, "{text}");
    }
}

#[test]
fn complex_functions_match_the_library() {
    use num_complex::Complex64 as C;
    let (z, w) = (C::new(-0.7, 0.4), C::new(0.3, -1.2));
    for (text, expected) in [
        ("A * B - A / B + 2 / A", z * w - z / w + 2.0 / z),
        (
            "A^3 + A^-2 + A^B + 2^A + A^0.3",
            z.powi(3) + z.powi(-2) + z.powc(w) + z.expf(2.0) + z.powf(0.3),
        ),
        (
            "exp(A) + 2*ln(A) + 3*log10(B) + 4*sqrt(A)",
            z.exp() + 2.0 * z.ln() + 3.0 * w.log10() + 4.0 * z.sqrt(),
        ),
        ("sin(A) + 2*cos(A) + 3*tan(A)", z.sin() + 2.0 * z.cos() + 3.0 * z.tan()),
        ("sinh(A) + 2*cosh(A) + 3*tanh(A)", z.sinh() + 2.0 * z.cosh() + 3.0 * z.tanh()),
        (
            "abs(A) + 2*arg(A) + 3*re(B) + 4*im(B) + conj(A)",
            z.norm() + 2.0 * z.arg() - 3.9 + z.conj(),
        ),
        ("tanh(2000*A) + 3*tan(2000*A) + sqrt(-(4 + 0*i))", C::new(-1.0, 5.0)),
        ("dy(exp(A^2)) + if(x < 0, B, 1)", 2.0 * C::I * z * (z * z).exp() + w),
    ] {
        let text = text.replace('A', "(x + i*y)").replace('B', "(0.3 - 1.2*i)");
        let [re, im] = ["re", "im"].map(|part| value(&format!("{part}({text})"), z.re, z.im));
        assert!((C::new(re, im) - expected).norm() < 1e-13, "{text}");
    }
}

#[test]
fn equality_allows_for_rounding_of_the_point_in_any_units() {
    for text in ["x == 1", "1e9 * x == 1e9", "x^2 + y^2 == 1", "1e-9 * (x - 1) == 0"] {
        assert_eq!(value(text, 1.0 + 5e-7, 0.0), 1.0, "{text}");
        assert_eq!(value(text, 1.0 + 5e-6, 0.0), 0.0, "{text}");
    }
    assert_eq!(value("0.1 + 0.2 == 0.3 && nx == 0.6000001", 0.0, 0.0), 1.0);
    assert_eq!(value_in(Context::Selector, "x >= 1 && x <= 1", 1.0 - 1e-9, 0.0), 1.0);
    assert_eq!(value("x >= 1", 1.0 - 1e-9, 0.0), 0.0);
}

#[test]
fn only_the_branch_that_is_taken_can_be_not_finite() {
    assert_eq!(value("if(x > 0, ln(x), 7)", -1.0, 0.0), 7.0);
    for text in ["min(ln(x), 0)", "ln(x) < 0", "if(ln(x) < 0, 1, 2)", "0 * ln(x)", "1^ln(x)"] {
        assert!(value(text, -1.0, 0.0).is_nan(), "{text}");
    }
}

#[test]
fn definitions_come_in_any_order_and_are_shared() {
    let mut chain = vec![("a0".to_string(), "x".to_string())];
    chain.extend((1..5000).map(|ix| (format!("a{ix}"), format!("(a{0} + a{0}) / 2", ix - 1))));
    let mut scope = scope(
        &chain.iter().rev().map(|(name, text)| (name.as_str(), text.as_str())).collect::<Vec<_>>(),
    )
    .unwrap();
    let id = scope.real(&formula("a4999 + dx(a4999)"), Context::Plain).unwrap();
    assert_eq!(scope.graph.program(&[id]).values(DVec3::splat(3.0).into(), &()), [4.0]);
}

#[test]
fn a_variable_coefficient_is_differentiated_exactly() {
    let mut scope = scope(&[("a", "x^2 * y")]).unwrap();
    let id =
        scope.equation(&formula("div(a * grad(u)) + dy(dx(u)) = 3*u"), Context::Plain).unwrap().re;
    let parts =
        [Part::Value, Part::First(0), Part::First(1), Part::Second(0, 0), Part::Second(0, 1)];
    let roots = parts
        .map(|part| scope.graph.coefficient(id, Variable::Field(Slot::default(), part)).unwrap());
    let found = scope.graph.program(&roots).values(DVec3::new(2.0, 5.0, 0.0).into(), &());
    assert_eq!(found, [-3.0, 20.0, 4.0, 20.0, 1.0]);
}

#[test]
fn nonlinearity_is_seen() {
    let mut scope = scope(&[]).unwrap();
    let mut is_nonlinear = |text: &str| {
        let id = scope.real(&formula(text), Context::Plain).unwrap();
        scope.graph.uses(id).nonlinear
    };
    for text in ["u^2", "u * dx(u)", "1 / u", "sin(u)", "if(u > 0, x, y)", "abs(u)", "2^u"] {
        assert!(is_nonlinear(text), "{text}");
    }
    for text in ["-u / x", "sin(x) * lap(u) - 1", "if(x > 0, u, dn(u))", "dx(u / (1 + x^2))", "u^1"]
    {
        assert!(!is_nonlinear(text), "{text}");
    }
}

#[test]
fn faults_point_at_their_cause() {
    let deep = format!("{}x{}", "(".repeat(5000), ")".repeat(5000));
    for (text, place, says) in [
        ("1 + kapa", "kapa", "did you mean `kappa`"),
        ("1 + sine(x)", "sine", "did you mean `sin`"),
        ("2x", "x", "needs `*`"),
        ("kappa(x)", "kappa", "not a function"),
        ("1 + sin(x, y)", "sin(x, y)", "takes 1 argument"),
        ("sin(x", "", "expected `)`"),
        ("x $ y", "$", "cannot hold"),
        ("1.2.3", "1.2.3", "not a finite number"),
        ("0 < x < 1", "0 < x <", "cannot be chained"),
        ("1 + dx(lap(u))", "dx(lap(u))", "second order"),
        ("1 + grad(u)", "1 + grad(u)", "vector"),
        ("besselj(0.5, x)", "besselj(0.5, x)", "whole number"),
        ("z", "z", "2 dimensions"),
        ("min(i, 1)", "min(i, 1)", "real numbers"),
        ("jump(u)", "jump", "`interfaces`"),
        ("inside(a)", "a", "unknown region"),
        (&deep, "(", "limit of 32"),
    ] {
        let fault = scope(&[("kappa", "1")])
            .unwrap()
            .expression(&formula(text), Context::Plain)
            .unwrap_err();
        assert_eq!(&text[fault.span.unwrap().start..fault.span.unwrap().end], place, "{fault:?}");
        assert!(format!("{} {:?}", fault.message, fault.help).contains(says), "{fault:?}");
    }
    let message = |definitions: &[(&str, &str)]| scope(definitions).err().unwrap().message;
    assert!(message(&[("a", "b"), ("b", "1 + a")]).contains("cycle"));
    assert!(message(&[("pi", "3")]).contains("reserved"));
}

/// Formulas that are smooth and moderate on [-1, 1]^2, with every function among them.
fn smooth_formula() -> impl Strategy<Value = String> {
    let leaf = prop_oneof![
        Just("x".to_string()),
        Just("y".to_string()),
        (0.1..2.0).prop_map(|c: f64| format!("{c:.2}"))
    ];
    let patterns = [
        "(A + B)",
        "(A - B)",
        "(A * B)",
        "(A / (2 + sin(B)))",
        "-A",
        "cos(A)",
        "tan(sin(A))",
        "sinh(tanh(A))",
        "cosh(sin(A))",
        "exp(cos(A))",
        "ln(1 + (A)^2)",
        "log10(3 + cos(A))",
        "sqrt(2 + sin(A))",
        "(2 + sin(A))^cos(B)",
        "atan2(A, 2 + sin(B))",
        "besselj(2, A)",
        "bessely(0, 2 + sin(A))",
        "abs(sin(A) - 2)",
        "min(sin(A), 2 + cos(B)^2)",
        "max(sin(A), 2 + cos(B)^2)",
        "if(x < 5, A, B)",
    ];
    leaf.prop_recursive(3, 12, 2, move |inner| {
        (prop::sample::select(patterns.to_vec()), inner.clone(), inner)
            .prop_map(|(pattern, a, b)| pattern.replace('A', &a).replace('B', &b))
    })
}

proptest! {
    #![proptest_config(property_config(400))]

    #[test]
    fn bounds_hold_each_value_in_the_box(
        inner in smooth_formula(),
        outer in proptest::sample::select(&[
            "#", "1 / #", "tan(#)", "abs(#)^1.5", "#^3", "#^-2", "atan2(#, x)", "max(#, y)", "if(# < x, y, 2)",
            "besselj(2, 5 * #)", "bessely(1, 1 + abs(#))", "ln(#)", "cosh(#)", "2^#",
        ][..]),
        corner in [-1.0..1.0, -1.0..1.0],
        sides in [0.0..1.0, 0.0..1.0],
    ) {
        let mut scope = scope(&[]).unwrap();
        let text = outer.replace('#', &format!("(x * y + {inner})"));
        let id = scope.real(&formula(&text), Context::Plain).unwrap();
        let program = scope.graph.program(&[id]);
        let at = |x: f64, y: f64| Site::from(DVec3::new(corner[0] + x * sides[0], corner[1] + y * sides[1], 0.0));
        let bounds = program.enclose(&super::Extent::from(at(0.0, 0.0)).with(at(1.0, 1.0)), &())[0];
        for ix in 0..49 {
            let value = program.values(at(f64::from(ix % 7) / 6.0, f64::from(ix / 7) / 6.0), &())[0];
            let slack = 1e-9 * (1.0 + value.abs());
            prop_assert!(!value.is_finite() || (bounds.low - slack..=bounds.high + slack).contains(&value), "{text}: {value} and {bounds:?}");
        }
    }

    #[test]
    fn derivatives_match_differences(text in smooth_formula(), x in -1.0..1.0, y in -1.0..1.0) {
        const H: f64 = 1e-4;
        let f = |dx: f64, dy: f64| value(&text, x + H * dx, y + H * dy);
        for (operator, expected) in [
            ("dx", (f(1.0, 0.0) - f(-1.0, 0.0)) / (2.0 * H)),
            ("dy", (f(0.0, 1.0) - f(0.0, -1.0)) / (2.0 * H)),
            ("lap", (f(1.0, 0.0) + f(-1.0, 0.0) + f(0.0, 1.0) + f(0.0, -1.0) - 4.0 * f(0.0, 0.0)) / (H * H)),
        ] {
            let found = value(&format!("{operator}({text})"), x, y);
            prop_assert!((found - expected).abs() < 1e-4 * (1.0 + expected.abs()), "{operator}: {found}, {expected}");
        }
    }

    #[test]
    fn any_text_gives_a_value_or_a_fault_within_it(text in r"([-+*/^(),=<>!&|.' 0-9exyiué]|jump\(|sin\(|grad\(|div\(|if\(|inside\(){0,20}") {
        if let Err(fault) = scope(&[]).unwrap().equation(&formula(&text), Context::Interface { is_curve: true }) {
            prop_assert!(fault.span.and_then(|span| text.get(span.start..span.end)).is_some());
        }
    }
}
