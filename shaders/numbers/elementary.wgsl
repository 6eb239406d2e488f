//# include numbers.file

// Complex products and the elementary functions, which WGSL has only to the digits of an f32.

struct Complex {
    re: Lanes,
    im: Lanes,
}

fn sub(a: Lanes, b: Lanes) -> Lanes {
    return add(a, -b);
}

// a b + c.
fn mad(a: Lanes, b: Lanes, c: Lanes) -> Lanes {
    return add(mul(a, b), c);
}

fn twice(a: Lanes) -> Lanes {
    return scaled(a, Floats(2.0));
}

fn times(a: Complex, b: Complex) -> Complex {
    return Complex(sub(mul(a.re, b.re), mul(a.im, b.im)), mad(a.re, b.im, mul(a.im, b.re)));
}

// Horner's rule. An operation on pairs is some forty on f32s, so unrolled they would take seconds to
// compile. Loop trips: at most 14 a call.
//# for name in ["cosine", "sine", "exponential"]
//# set factors = numbers[name] | reverse | list
fn {{ name }}_series(x: Lanes) -> Lanes {
    var sum = {{ factors[0] }};
    //# if numbers.is_unrolled
    //# for factor in factors[1:]
    sum = mad(sum, x, {{ factor }});
    //# endfor
    //# else
    var factors = array({{ factors[1:] | join(", ") }});
    for (var ix = 0u; ix < {{ factors | length - 1 }}u; ix++) {
        sum = mad(sum, x, factors[ix]);
    }
    //# endif
    return sum;
}

//# endfor
// exp(i angle), by Taylor's series after whole half turns are taken out.
fn cis(angle: Lanes) -> Complex {
    let halves = floor(to_floats(angle) * 0.31830989 + 0.5);
    let rest = sub(angle, mul(from_floats(halves), {{ numbers.pi }}));
    let sign = 1.0 - 2.0 * (halves - 2.0 * floor(halves * 0.5));
    let square = mul(rest, rest);
    return Complex(scaled(cosine_series(square), sign), scaled(mul(rest, sine_series(square)), sign));
}

// exp(x) for x up to 0, by Taylor's series after whole powers of two are taken out. It is 0 below the
// range of an f32.
fn exponential(x: Lanes) -> Lanes {
    let doublings = floor(to_floats(x) * 1.442695 + 0.5);
    let rest = sub(x, mul(from_floats(doublings), {{ numbers.ln_2 }}));
    let power = bitcast<Floats>(Words(max(doublings + 127.0, Floats())) << Words(23u));
    return scaled(exponential_series(rest), power);
}
