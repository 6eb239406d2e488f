//! Searches along a line: for the least value of a function, and for the changes of a label.

const BISECTIONS: usize = 52;
/// Changes that are sought between two scans.
const MOST_CHANGES: usize = 16;

/// The label at the first of some rising `scans`, and each later one with where it starts.
pub fn labels<L: PartialEq>(
    scans: impl IntoIterator<Item = f64>,
    label: impl Fn(f64) -> L,
) -> Vec<(f64, L)> {
    let (mut runs, mut last) = (Vec::<(f64, L)>::new(), f64::NAN);
    for scan in scans {
        let found = label(scan);
        if runs.is_empty() {
            runs.push((scan, label(scan)));
        }
        // A narrow third label may lie between two scans; each round finds one more change.
        for _ in 0..MOST_CHANGES {
            let (current, mut beyond) = (&runs[runs.len() - 1].1, scan);
            if found == *current {
                break;
            }
            for _ in 0..BISECTIONS {
                let middle = last.midpoint(beyond);
                *(if label(middle) == *current { &mut last } else { &mut beyond }) = middle;
            }
            runs.push((beyond, label(beyond)));
            last = beyond;
        }
        last = scan;
    }
    runs
}

/// Golden-section search for this many steps, each of which shrinks the range to 0.618 of itself.
/// Returns where the least value was, and that value.
pub fn minimum<E>(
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
        let (at, _) = minimum([0.0, 1.0], 40, |x| Ok::<_, ()>((x - center).abs())).unwrap();
        assert!((at - center).abs() < 1e-8, "{at}");
    }
}
