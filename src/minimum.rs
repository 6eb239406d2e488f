//! The least value of a function of one number.

/// Golden-section search for this many steps, each of which shrinks the range to 0.618 of itself.
/// Returns where the least value was, and that value.
pub fn within<E>(
    [mut far, end]: [f64; 2],
    steps: usize,
    mut function: impl FnMut(f64) -> Result<f64, E>,
) -> Result<(f64, f64), E> {
    const SHORT: f64 = 0.381_966_011_250_105;
    // The best point so far lies nearer to `near` than to `far`.
    let (mut near, mut best) = (end, end + SHORT * (far - end));
    let mut least = function(best)?;
    for _ in 0..steps {
        let tried = best + SHORT * (far - best);
        let value = function(tried)?;
        if value < least || least.is_nan() {
            (near, best, least) = (best, tried, value);
        } else {
            (far, near) = (near, tried);
        }
    }
    Ok((best, least))
}

#[test]
fn it_finds_a_kink_and_an_end() {
    for center in [0.0, 0.123, 0.9] {
        let (at, _) = within([0.0, 1.0], 40, |x| Ok::<_, ()>((x - center).abs())).unwrap();
        assert!((at - center).abs() < 1e-8, "{at}");
    }
}
