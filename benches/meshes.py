"""Classical solvers for Examples 1 and 4 of Itzá Balam et al. (2021) on [-1, 1]^2.

Each takes n, the cells along an edge, and returns its relative L2 error and the
seconds that meshing, assembly and the solve took. Elements are scored as
functions, by a quadrature of degree 8. Differences define no function, so they
are scored at their nodes, which spares them the error of interpolation.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import skfem
from numpy.typing import NDArray
from scipy.fft import dstn, idstn
from scipy.sparse.linalg import splu
from skfem.models.poisson import laplace, unit_load

Floats: TypeAlias = NDArray[np.float64]

RADIUS = 0.5
FORCE = 1 / RADIUS


def exact(example: int, x: Floats, y: Floats) -> Floats:
    if example == 1:
        return np.asarray(np.exp(x) * np.cos(y))
    return np.asarray(1 + np.log(2 * np.maximum(np.hypot(x, y), RADIUS)))


def spread_force(n: int) -> Floats:
    """The force at the nodes, from n markers and a cosine delta with h = 2 / n."""
    h, angles = 2 / n, 2 * np.pi * np.arange(n) / n
    markers = (1 + RADIUS * np.array([np.cos(angles), np.sin(angles)])) / h
    i, j = nodes = np.floor(markers).astype(int)[..., None] + np.arange(-1, 3)
    across, up = (1 + np.cos(np.pi / 2 * (nodes - markers[..., None]))) / (4 * h)
    shares = FORCE * (2 * np.pi * RADIUS / n) * across[:, :, None] * up[:, None]
    force = np.zeros((n + 1, n + 1))
    np.add.at(force, (i[:, :, None], j[:, None]), shares)
    return force


def differences(example: int, n: int) -> tuple[float, float]:
    """The five-point scheme, solved by the fast sine transform on every core."""
    start = time.perf_counter()
    x, u = np.linspace(-1, 1, n + 1), np.zeros((n + 1, n + 1))
    u[[0, n]] = exact(example, x[[0, n], None], x)
    u[:, [0, n]] = exact(example, x[:, None], x[[0, n]])
    load = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
    if example == 4:
        load -= (2 / n) ** 2 * spread_force(n)[1:-1, 1:-1]
    eigenvalues = 4 * np.sin(np.pi * np.arange(1, n) / (2 * n)) ** 2
    modes = dstn(load, type=1, overwrite_x=True, workers=-1)
    modes /= eigenvalues[:, None] + eigenvalues
    u[1:-1, 1:-1] = idstn(modes, type=1, overwrite_x=True, workers=-1)
    seconds = time.perf_counter() - start
    truth = exact(example, x[:, None], x)
    return float(np.linalg.norm(u - truth) / np.linalg.norm(truth)), seconds


def square_mesh(n: int) -> Any:
    """A grid whose cells are cut along diagonals that point away from the centre."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, n + 1)] * 2, indexing="ij")
    nodes = np.arange(x.size).reshape(x.shape)
    a, b, c, d = nodes[:-1, :-1], nodes[1:, :-1], nodes[1:, 1:], nodes[:-1, 1:]
    rising = (x[1:, 1:] - 1 / n) * (y[1:, 1:] - 1 / n) > 0
    halves = [
        np.where(rising, [a, b, c], [a, b, d]),
        np.where(rising, [a, c, d], [b, c, d]),
    ]
    triangles = np.concatenate(halves, axis=1).reshape(3, -1)
    return skfem.MeshTri(np.array([x.ravel(), y.ravel()]), triangles)


def fitted_mesh(n: int, curved: bool) -> tuple[Any, Any]:
    """The grid, bent so that its square of half the size becomes the circle.

    Also returns the facets that lie on the circle.
    """
    if n % 4:
        raise ValueError(f"n is {n}, but the fitted mesh needs a multiple of 4")
    mesh = skfem.MeshTri2.from_mesh(square_mesh(n)) if curved else square_mesh(n)
    size = np.abs(mesh.doflocs).max(axis=0)
    on_circle = np.isclose(size, RADIUS)[mesh.facets].all(axis=0)
    pull = size / np.maximum(np.hypot(*mesh.doflocs), 1e-300) - 1
    bent = mesh.doflocs * (1 + np.interp(size, [0, RADIUS, 1], [0, 1, 0]) * pull)
    return replace(mesh, doflocs=bent), np.flatnonzero(on_circle)


def elements(example: int, degree: int, n: int) -> tuple[float, float]:
    """Lagrange triangles, solved by SuperLU with an ordering for symmetric matrices."""
    start = time.perf_counter()
    element = skfem.ElementTriP1() if degree == 1 else skfem.ElementTriP2()
    mesh, circle = (
        fitted_mesh(n, degree == 2) if example == 4 else (square_mesh(n), None)
    )
    basis = skfem.Basis(mesh, element, intorder=degree)
    load, u, held = basis.zeros(), basis.zeros(), basis.get_dofs().all()
    if circle is not None:
        load = -FORCE * unit_load.assemble(basis.boundary(circle, intorder=2 * degree))
    u[held] = exact(example, *basis.doflocs[:, held])
    matrix, load, _, free = skfem.condense(laplace.assemble(basis), load, x=u, D=held)
    u[free] = splu(
        matrix.tocsc(),
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        options={"SymmetricMode": True},
    ).solve(load)
    seconds = time.perf_counter() - start
    return quadrature_error(example, basis, u), seconds


def quadrature_error(example: int, basis: Any, u: Floats) -> float:
    points, weights = skfem.quadrature.get_quadrature(basis.elem, 8)
    shapes = np.array([basis.elem.lbasis(points, i)[0] for i in range(basis.Nbfun)])
    areas = weights * np.abs(basis.mapping.detDF(points))
    truth = exact(example, *basis.mapping.F(points))
    error = u[basis.element_dofs].T @ shapes - truth
    return float(np.sqrt(np.sum(areas * error**2) / np.sum(areas * truth**2)))


def solvers(example: int) -> dict[str, Callable[[int], tuple[float, float]]]:
    """Each solver by name. For Example 4, n is a multiple of 4, and at least 8."""
    if example not in (1, 4):
        raise ValueError(f"there are solvers for Examples 1 and 4, not {example}")
    return {
        "five-point differences": partial(differences, example),
        "P1 elements": partial(elements, example, 1),
        "P2 elements": partial(elements, example, 2),
    }
