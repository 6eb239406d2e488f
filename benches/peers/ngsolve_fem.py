"""Solve one problem with NGSolve on all cores, and print the figures as JSON.

The elements are continuous and curved. Their inner unknowns are condensed, and the
rest go through a sparse Cholesky factor.
"""

import argparse
import json
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import ngsolve as ng
from ngsolve_problems import PROBLEMS, Mesh, Problem


class Setup(NamedTuple):
    elements: str
    order: int
    divisions: int
    """The elements along a side of the first mesh."""
    refinements: int = 0
    share: float = 0.0
    """An element is refined if its indicator is above this share of the largest."""

    def __str__(self) -> str:
        refined = f", refined {self.refinements} times" * (self.refinements > 0)
        return (
            f"{self.elements} of order {self.order}, {self.divisions} a side{refined}"
        )


BEST = {
    "octaves": Setup("quadrilaterals", 10, 18),
    "peak": Setup("triangles", 6, 4, 7, 0.01),
    "front": Setup("triangles", 6, 4, 6, 0.1),
    "lens": Setup("triangles", 12, 15),
    "holes64": Setup("triangles", 4, 28),
    "octaves7": Setup("quadrilaterals", 10, 72),
    "lens400": Setup("triangles", 12, 60),
    "cavity_3d": Setup("tetrahedra", 6, 4),
}
"""The fastest ways to 1e-6 that ngsolve_search.py found. The last three were not
searched: two are scaled from their small problems, and one is the first that sufficed."""


def solve_on(mesh: Mesh, problem: Problem, order: int) -> Any:
    waves = problem.waves
    if problem.is_curved:
        mesh.Curve(order)
    space = ng.H1(mesh, order=order, dirichlet=problem.fixed, complex=bool(waves))
    u, v = space.TnT()
    matrix = ng.BilinearForm(space, symmetric=True, condense=True)
    load = ng.LinearForm(space)
    matrix += ng.grad(u) * ng.grad(v) * ng.dx
    if problem.source is not None:
        load += problem.source.Compile() * v * ng.dx(bonus_intorder=2)
    if waves:
        matrix += (-(waves.wavenumber**2) * waves.index).Compile() * u * v * ng.dx
        matrix += -1j * waves.wavenumber * u * v * ng.ds
        load += waves.incoming.Compile() * v * ng.ds(bonus_intorder=2)
    matrix.Assemble()
    load.Assemble()

    field = ng.GridFunction(space)
    if problem.wall_values is not None:
        field.Set(problem.wall_values, definedon=mesh.Boundaries(problem.fixed))
    inverse = matrix.mat.Inverse(space.FreeDofs(True), inverse="sparsecholesky")
    load.vec.data += matrix.harmonic_extension_trans * load.vec
    field.vec.data += inverse * (load.vec - matrix.mat * field.vec).Evaluate()
    field.vec.data += matrix.harmonic_extension * field.vec
    field.vec.data += matrix.inner_solve * load.vec
    return field


def refine(field: Any, problem: Problem, share: float) -> None:
    """Bisect where h^2 |f + lap u|, the residual's indicator for L2, is large."""
    mesh = field.space.mesh
    residual = problem.source + ng.Trace(field.Operator("hesse"))
    square = ((ng.specialcf.mesh_size**2 * residual) ** 2).Compile()
    order = 2 * field.space.globalorder
    squares = list(ng.Integrate(square, mesh, order=order, element_wise=True))
    least = share**2 * max(squares)
    mesh.SetRefinementFlags([value >= least for value in squares])
    mesh.Refine()


def fields(problem: Problem, setup: Setup) -> Iterator[Any]:
    """The field on the first mesh, and after each refinement, without end."""
    mesh = problem.meshers[setup.elements](setup.divisions)
    while True:
        field = solve_on(mesh, problem, setup.order)
        yield field
        refine(field, problem, setup.share)


def solve(problem: Problem, setup: Setup) -> Any:
    return next(islice(fields(problem, setup), setup.refinements, None))


def prepare() -> None:
    ng.ngsglobals.msg_level = 0
    # The default is too small for element matrices of a high order.
    ng.SetHeapSize(100_000_000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", choices=PROBLEMS)
    parser.add_argument("--setup", type=json.loads, help="a Setup, as a JSON list")
    parser.add_argument("--score", action="store_true", help="add the true error")
    chosen = parser.parse_args()
    setup = Setup(*chosen.setup) if chosen.setup else BEST[chosen.problem]

    start = time.perf_counter()
    prepare()
    with ng.TaskManager():
        problem = PROBLEMS[chosen.problem]()
        field = solve(problem, setup)
        result = {
            "seconds": time.perf_counter() - start,
            "error": problem.error(field) if chosen.score else None,
            "unknowns": field.space.ndof,
            "setup": str(setup),
            "version": ng.__version__,
        }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
