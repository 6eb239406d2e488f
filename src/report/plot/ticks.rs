//! Ticks at round numbers, with their labels.
//!
//! plotters' own fail away from 1. It labels all of 0 to 2e-6 "0.0", drops the last tick of 293.150
//! to 293.152, and has no ticks for a range below 2e-16, nor for losses below that.

pub struct Tick {
    /// How far along its axis it is, from 0 to 1.
    pub share: f64,
    pub label: String,
}

impl Tick {
    /// The tick at `value` on an axis from `low` to `high`.
    pub fn new(value: f64, [low, high]: [f64; 2], label: String) -> Self {
        Self { share: (value - low) / (high - low), label }
    }
}

/// At most about `most` ticks, spaced by 1, 2 or 5 times a power of ten.
pub fn linear([low, high]: [f64; 2], most: usize) -> Vec<Tick> {
    let least_step = (high - low) / most.max(1) as f64;
    if !least_step.is_normal() {
        return Vec::new();
    }
    let unit = 10f64.powi(least_step.log10().floor() as i32);
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|digit| digit * unit);
    let step = steps.find(|&step| step >= least_step * (1.0 - 1e-9)).unwrap_or(10.0 * unit);
    multiples([low, high], step)
}

/// A tick at each multiple of `step`, labelled down to the step's leading digit.
pub fn multiples([low, high]: [f64; 2], step: f64) -> Vec<Tick> {
    let power = (step.log10() + 1e-9).floor() as i32;
    let magnitude = low.abs().max(high.abs()).log10().floor() as i32;
    let label = |value: f64| match magnitude {
        _ if value == 0.0 => "0".into(),
        -3..=5 => format!("{value:.*}", (-power).max(0) as usize),
        _ => format!(
            "{:.*}\u{d7}{}",
            (magnitude - power).max(0) as usize,
            value / 10f64.powi(magnitude),
            power_of_ten(magnitude)
        ),
    };
    let tick = |value: f64| Tick::new(value, [low, high], label(value).replace('-', "\u{2212}"));
    let factors = (low / step - 1e-6).ceil() as i64..=(high / step + 1e-6).floor() as i64;
    factors.map(|ix| tick(ix as f64 * step)).collect()
}

/// Ticks at powers of ten, for an axis from 10^`low` to 10^`high`.
pub fn logarithmic(low: i32, high: i32) -> Vec<Tick> {
    let powers = (low..=high).filter(|power| power % ((high - low) / 10 + 1) == 0);
    let ends = [low, high].map(f64::from);
    powers.map(|power| Tick::new(power.into(), ends, power_of_ten(power))).collect()
}

fn power_of_ten(power: i32) -> String {
    const RAISED: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
    let raise = |c: char| c.to_digit(10).map_or('⁻', |digit| RAISED[digit as usize]);
    format!("10{}", String::from_iter(power.to_string().chars().map(raise)))
}

/// The least and the greatest of the values, if there are any.
pub fn ends(values: impl IntoIterator<Item = f64>) -> Option<[f64; 2]> {
    values.into_iter().map(|value| [value; 2]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
}

#[test]
fn labels_are_round_and_tell_the_ticks_apart() {
    let labels =
        |ticks: Vec<Tick>| ticks.into_iter().map(|tick| tick.label).collect::<Vec<_>>().join(" ");
    assert_eq!(labels(linear([0.0, 1.0], 6)), "0 0.2 0.4 0.6 0.8 1.0");
    assert_eq!(labels(linear([-13.7, 13.7], 6)), "−10 −5 0 5 10");
    assert_eq!(labels(linear([293.15, 293.152], 2)), "293.150 293.151 293.152");
    assert_eq!(labels(linear([0.0, 2e-6], 2)), "0 1×10⁻⁶ 2×10⁻⁶");
    assert_eq!(labels(logarithmic(-12, -10)), "10⁻¹² 10⁻¹¹ 10⁻¹⁰");
}
