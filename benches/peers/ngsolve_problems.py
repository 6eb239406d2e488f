"""Scenarios of benches/problems, as NGSolve states them.

Each is -lap u - k^2 n u = f. The sources are derived by hand, which NGSolve evaluates
faster than its own derivatives of the exact field.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import pi
from pathlib import Path
from typing import Any, TypeAlias

import ngsolve as ng
from netgen.geom2d import SplineGeometry
from ngsolve import x, y, z
from ngsolve.meshes import MakeStructured2DMesh

Formula: TypeAlias = Any
Mesh: TypeAlias = Any

SCENARIOS = Path(__file__).resolve().parent.parent / "problems"


@dataclass
class Waves:
    """The term k^2 n u, and the condition dn(u) - i k u = `incoming` on every wall."""

    wavenumber: float
    index: Formula
    incoming: Formula


@dataclass
class Problem:
    meshers: dict[str, Callable[[int], Mesh]]
    """By kind of element. Each takes the count of elements along a side."""
    exact: Formula = None
    reference: Path | None = None
    source: Formula = None
    fixed: str = ".*"
    """The walls on which u is `wall_values`. The others are insulated."""
    wall_values: Formula = None
    waves: Waves | None = None
    is_curved: bool = False
    is_local: bool = False
    """Whether the field has a narrow feature, so that adaptivity may pay."""

    def error(self, field: Any) -> float:
        """Relative L2, or the largest at the reference's points over its largest value."""
        mesh = field.space.mesh
        if self.reference:
            lines = self.reference.read_text().splitlines()[1:]
            rows = [[float(entry) for entry in line.split(",")] for line in lines]
            largest = max(abs(field(mesh(*point)) - u) for *point, u in rows)
            return float(largest / max(abs(u) for *_, u in rows))
        squares = ng.CF((ng.Norm(field - self.exact) ** 2, ng.Norm(self.exact) ** 2))
        order = 2 * field.space.globalorder + 4
        error, norm = ng.Integrate(squares, mesh, order=order)
        return float((error / norm) ** 0.5)


def square(quads: bool, divisions: int) -> Mesh:
    return MakeStructured2DMesh(quads=quads, nx=divisions, ny=divisions)


SQUARES: dict[str, Callable[[int], Mesh]] = {
    "quadrilaterals": partial(square, True),
    "triangles": partial(square, False),
}


def octaves(count: int) -> Problem:
    rates = [2**octave * pi for octave in range(1, count + 1)]
    modes = [ng.sin(rate * x) * ng.sin(rate * y) for rate in rates]
    source = sum(2 * rate**2 * mode for rate, mode in zip(rates, modes, strict=True))
    return Problem(SQUARES, sum(modes), source=source)


def peak() -> Problem:
    exponent = 1e5 * ((x - 0.51) * (x - 0.51) + (y - 0.117) * (y - 0.117))
    u = ng.exp(-exponent)
    source = 4e5 * (1 - exponent) * u
    return Problem(SQUARES, u, source=source, wall_values=u, is_local=True)


def front() -> Problem:
    r = ng.sqrt((x + 0.05) * (x + 0.05) + (y + 0.05) * (y + 0.05))
    t = 200 * (r - 0.7)
    u, slope = ng.atan(t), 200 / (1 + t * t)
    source = slope * (2 * t * slope - 1 / r)
    return Problem(SQUARES, u, source=source, wall_values=u, is_local=True)


def lens(k: float) -> Problem:
    dx, dy = x - 0.5, y - 0.5
    index = 1 + 0.5 * ng.exp(-20 * (dx * dx + dy * dy))
    tanh, bump = 1 - 2 / (ng.exp(8 * dx) + 1), 0.05 * ng.exp(-20 * dy * dy)
    u = ng.exp(1j * k * (x + tanh * bump))
    # The gradient and the Laplacian of the phase, x + tanh bump.
    gradient = ng.CF((1 + 4 * (1 - tanh * tanh) * bump, -40 * dy * tanh * bump))
    laplacian = tanh * bump * (32 * tanh * tanh + 1600 * dy * dy - 72)
    source = (k**2 * (gradient * gradient - index) - 1j * k * laplacian) * u
    incoming = 1j * k * (gradient * ng.specialcf.normal(2) - 1) * u
    return Problem(SQUARES, u, source=source, fixed="", waves=Waves(k, index, incoming))


def plate_with_holes(divisions: int) -> Mesh:
    geometry = SplineGeometry()
    geometry.AddRectangle((0, 0), (1, 1), bcs=("bottom", "right", "top", "left"))
    ball = r"Ball\(center: \((.*?), (.*?)\), radius: (.*?)\)"
    for hole in re.findall(ball, (SCENARIOS / "holes64.ron").read_text()):
        *center, radius = map(float, hole)
        geometry.AddCircle(center, radius, leftdomain=0, rightdomain=1, bc="hole")
    # Without these, the holes' curvature would forbid a coarse mesh.
    coarse = {"curvaturesafety": 0.5, "segmentsperedge": 0.5, "grading": 0.9}
    return ng.Mesh(geometry.GenerateMesh(maxh=1 / divisions, optsteps2d=1, **coarse))


def holes64() -> Problem:
    return Problem(
        {"triangles": plate_with_holes},
        reference=SCENARIOS / "holes64.csv",
        fixed="left|right",
        wall_values=x,
        is_curved=True,
    )


def cube_with_cavity(divisions: int) -> Mesh:
    from netgen import occ  # Only this problem pays for the import.

    cube, ball = occ.Box((-1, -1, -1), (1, 1, 1)), occ.Sphere((0, 0, 0), 0.25)
    cube.faces.name = "wall"
    ball.faces.maxh = 0.4 / divisions
    mesh = occ.OCCGeometry(cube - ball).GenerateMesh(
        maxh=2 / divisions, curvaturesafety=1, grading=0.5
    )
    return ng.Mesh(mesh)


def cavity_3d() -> Problem:
    u = x * (1 + 0.25**3 / (2 * (x * x + y * y + z * z) ** 1.5))
    meshers: dict[str, Callable[[int], Mesh]] = {"tetrahedra": cube_with_cavity}
    return Problem(meshers, u, fixed="wall", wall_values=u, is_curved=True)


PROBLEMS: dict[str, Callable[[], Problem]] = {
    "octaves": partial(octaves, 5),
    "peak": peak,
    "front": front,
    "lens": partial(lens, 100),
    "holes64": holes64,
    "octaves7": partial(octaves, 7),
    "lens400": partial(lens, 400),
    "cavity_3d": cavity_3d,
}
