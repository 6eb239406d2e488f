// The elementary functions that WGSL lacks in f64, on four numbers at a time.

alias Lanes = vec4<f64>;

struct Complex {
    re: Lanes,
    im: Lanes,
}

fn times(a: Complex, b: Complex) -> Complex {
    return Complex(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

// exp(i angle), by Taylor's series after whole half turns are taken out.
fn cis(angle: Lanes) -> Complex {
    let halves = floor(angle * 0.3183098861837907 + 0.5);
    let rest = angle - halves * 3.141592653589793;
    let sign = 1.0 - 2.0 * (halves - 2.0 * floor(halves * 0.5));
    let square = rest * rest;
    var cosine = Lanes(1.0);
    var sine = Lanes(1.0);
    //# for n in range(20, 0, -2)
    cosine = 1.0 - cosine * square * (1.0 / {{ n * (n - 1) }}.0);
    sine = 1.0 - sine * square * (1.0 / {{ n * (n + 1) }}.0);
    //# endfor
    return Complex(sign * cosine, sign * rest * sine);
}

// exp(x) for |x| up to 100, as the 64th power of Taylor's series at x / 64.
fn exponential(x: Lanes) -> Lanes {
    var sum = Lanes(1.0);
    //# for n in range(22, 0, -1)
    sum = 1.0 + sum * x * (1.0 / {{ 64 * n }}.0);
    //# endfor
    //# for _ in range(6)
    sum *= sum;
    //# endfor
    return sum;
}
