//# include numbers.file

// What follows from the sum and the product, for either kind of number.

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
