"""The octaves by jaxhps, a spectral direct solver on a uniform tree, as one JSON line.

The first call compiles. The second is the same work again, with its grid.
"""

import argparse
import json
import time

import jax
import jax.numpy as jnp
import jaxhps

jax.config.update("jax_enable_x64", True)

ORDER = 16


def solve(octaves: int, levels: int) -> float:
    """The relative error at the solver's own nodes."""
    root = jaxhps.DiscretizationNode2D(xmin=0.0, xmax=1.0, ymin=0.0, ymax=1.0)
    domain = jaxhps.Domain(p=ORDER, q=ORDER - 2, root=root, L=levels)
    x, y = domain.interior_points[..., 0], domain.interior_points[..., 1]
    exact, source, ones = jnp.zeros_like(x), jnp.zeros_like(x), jnp.ones_like(x)
    for octave in range(1, octaves + 1):
        k = 2**octave * jnp.pi
        term = jnp.sin(k * x) * jnp.sin(k * y)
        exact, source = exact + term, source - 2 * k**2 * term
    problem = jaxhps.PDEProblem(
        domain, source=source, D_xx_coefficients=ones, D_yy_coefficients=ones
    )
    # By default it would move each stage's matrices to the processor.
    device = jax.devices()[0]
    jaxhps.build_solver(problem, host_device=device)
    boundary = jnp.zeros(len(domain.boundary_points))
    found = jaxhps.solve(problem, boundary, host_device=device)
    return float(jnp.linalg.norm(found - exact) / jnp.linalg.norm(exact))


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("octaves", type=int)
    arguments.add_argument("levels", type=int, help="halvings of each side")
    chosen = arguments.parse_args()
    solve(chosen.octaves, chosen.levels)
    start = time.perf_counter()
    error = solve(chosen.octaves, chosen.levels)
    print(json.dumps({"error": error, "seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main()
