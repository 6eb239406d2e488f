// Solves Poisson's equation on a disc, and evaluates the field at its centre.

use gpupinn::{Gpu, Problem, Status, solve};

fn main() -> gpupinn::Result<()> {
    let problem = Problem::from_text(
        r#"(
            domain: Ball(center: (0, 0), radius: 1),
            equation: "-lap(u) = 4",
            boundary: [(holds: "u = 0")],
        )"#,
    )?;
    let results = solve(&problem, &Gpu::open(None)?, 0)?;
    println!("{}", results.report);

    let center = results.model.values(&[[0.0, 0.0, 0.0]])[0].re;
    assert!(results.report.status == Status::Converged && (center - 1.0).abs() < 1e-5);
    Ok(())
}
