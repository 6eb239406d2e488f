//! The power of a fitted field in each direction. The fit's prior gives all waves the same, so a beam
//! would seem uncertain by waves that the data show to be absent.

use crate::space::Run;

/// A wave's power is averaged over as many of its nearest as have this many determined amplitudes.
const WINDOW: f64 = 40.0;

/// What a fit found for some amplitudes.
#[derive(Clone, Copy, Default)]
pub struct Power {
    /// The sum of their squares.
    pub squares: f64,
    /// How many of them the observations determine.
    pub determined: f64,
}

impl std::ops::AddAssign for Power {
    fn add_assign(&mut self, other: Self) {
        self.squares += other.squares;
        self.determined += other.determined;
    }
}

/// The variance of each wave's amplitudes over that of all, by the update of MacKay (1992): the squares
/// over the count that is determined.
pub fn variances(waves: &[Run], powers: &[Power]) -> Vec<f64> {
    let mut all = Power::default();
    powers.iter().for_each(|&power| all += power);
    let variance = |own: &Run| {
        // The amplitudes are real, so w and -w are one wave.
        let distance = |other: &Run| {
            let across =
                own.wave.distance_squared(other.wave).min(own.wave.distance_squared(-other.wave));
            across + own.growth.distance_squared(other.growth)
        };
        let mut nearest = Vec::from_iter(waves.iter().map(distance).zip(powers));
        nearest.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut window = Power::default();
        for (_, &power) in nearest {
            window += power;
            if window.determined >= WINDOW {
                break;
            }
        }
        let ratio = window.squares / window.determined * all.determined / all.squares;
        if ratio.is_finite() { ratio } else { 1.0 }
    };
    waves.iter().map(variance).collect()
}

#[test]
fn a_beam_leaves_little_power_across_it_unless_the_data_are_few() {
    use glam::{DVec2, DVec3};
    let wave = |ix: u32| DVec2::from_angle(f64::from(ix).to_radians()).extend(0.0);
    let waves =
        Vec::from_iter((0..180).map(|ix| Run { wave: wave(ix), growth: DVec3::ZERO, count: 1 }));
    let beam = |determined: f64| {
        let power = |it: &Run| Power { squares: it.wave.x.powi(20), determined };
        variances(&waves, &Vec::from_iter(waves.iter().map(power)))
    };
    let (many, few) = (beam(2.0), beam(0.1));
    assert!(many[0] > 4.0 && many[179] > 4.0 && many[90] < 1e-6, "{many:?}");
    assert!(few.iter().all(|it| (it - 1.0).abs() < 1e-12), "{few:?}");
}
