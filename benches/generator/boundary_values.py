"""Boundary value problems. Sources and conditions are derived from a chosen field."""

import numpy as np

from .problem import Problem, Rng, along, decades, direction, pick, squared_distance
from .shapes import Shape, ball, shape

SHAPES = {
    2: "box ball L holes polygon flower strip",
    3: "box box ball L holes cylinder",
}
IN_SPACE = 0.2
PROBES = 500


def wave(rng: Rng, dims: int, wavenumber: float) -> str:
    vector = np.round(wavenumber * direction(rng, dims), 2)
    return f"cos({along(vector)} + {rng.uniform(0, 6):.2f})"


def field(rng: Rng, domain: Shape, sharpness: float) -> tuple[str, str]:
    """Its name and its formula. Its details are up to 1 / `sharpness` in size."""
    dims, rate = domain.dims, decades(rng, 1 + sharpness / 10, sharpness)
    smooth, inner = wave(rng, dims, 2), np.round(domain.points(rng, 1)[0], 2)
    has_corner = domain.name == "L"
    name = pick(rng, ["waves", "peak", "front", "source"] + 4 * has_corner * ["corner"])
    match name:
        case "waves":
            return name, f"{wave(rng, dims, rate / 2)} * {wave(rng, dims, rate / 3)}"
        case "peak":
            return name, f"exp(-{rate}^2 * {squared_distance(inner)}) + 0.3*{smooth}"
        case "front":
            normal = np.round(direction(rng, dims), 2)
            return name, f"tanh({rate / 2} * ({along(normal)} - {normal @ inner:.3f}))"
        case "source":
            at = np.round(domain.outside(rng, 1 / rate), 3)
            return name, f"{squared_distance(at)}^(-0.25)"
    angle = "(atan2(x - y, -x - y) + 3*pi/4)"
    return name, f"(x^2 + y^2)^(1/3) * sin(2/3 * {angle}) + 0.3*{smooth}"


def operator(rng: Rng, dims: int, is_gentle: bool) -> tuple[str, str]:
    """Its name, and its formula for a field that is written U."""
    strength = decades(rng, 1, 10 if is_gentle or dims == 3 else 300)
    drift = strength * direction(rng, 2)
    operators = {
        "Poisson": "-lap(U)",
        "varying": f"-div(exp({rng.uniform(0.3, 2):.2f}*{wave(rng, dims, 3)}) * grad(U))",
        "anisotropic": f"-lap(U) - {strength / 3:.3g}*dx(dx(U)) - 0.8*dx(dy(U))",
        "reaction": f"-lap(U) + {10 * strength:.3g}*U",
        "advection": f"-lap(U) + {drift[0]:.3g}*dx(U) + {drift[1]:.3g}*dy(U)",
        "Helmholtz": f"-lap(U) - {3 * strength:.4g}*U",
        "absorbing": f"-lap(U) - {3 * strength:.3g}*(1 + 0.1*i)*U",
        "cubic": f"-lap(U) + {strength**0.5:.3g}*U^3",
        "nonlinear": "-div((1 + 0.5*U^2) * grad(U))",
    }
    return pick(rng, list(operators.items()))


def holding(left: str) -> str:
    """The statement that u gives this formula of U what the exact field does."""
    return f'"{left.replace("U", "u")} = {left.replace("U", "exact")}"'


def conditions(rng: Rng, flux: str = "dn(U)") -> tuple[str, str]:
    value, film = '(holds: "u = exact")', decades(rng, 0.05, 50)
    robin = f"[(holds: {holding(f'{flux} + {film}*U')})]"
    mixed = f'[(when: "nx > 0.3", holds: {holding(flux)}), {value}]'
    return pick(rng, [("Dirichlet", f"[{value}]"), ("Robin", robin), ("mixed", mixed)])


def inclusion(rng: Rng, domain: Shape, exact: str, is_gentle: bool) -> Problem:
    """u = c + level g / b, where `level` is 0 on the interface, has a continuous flux."""
    contrast = decades(rng, 0.1, 10) if is_gentle else decades(rng, 1e-4, 1e4)
    center, radius = np.round(rng.uniform(-0.1, 0.1, domain.dims), 2), 0.35
    level = f"({squared_distance(center)} - {radius}^2)"
    flux, (name, boundary) = f"{level} * ({exact})", conditions(rng)
    statements = {
        "regions": f'{{"core": {ball(center, radius).text}}}',
        "define": f'{{"b": "if(inside(core), {contrast}, 1)"}}',
        "domain": domain.text,
        "equation": f'"div(b * grad(u)) = lap({flux})"',
        "boundary": boundary.replace("exact", f"(0.3 + {flux})"),
        "interfaces": '[(shape: Region("core"))]',
    }
    exact = f"0.3 + {flux} * if({level} < 0, 1/{contrast}, 1)"
    kind = [f"contrast {contrast:g}", name]
    return Problem(kind, exact, statements, domain.points(rng, PROBES))


def boundary_value_problem(rng: Rng, is_gentle: bool) -> Problem:
    dims = 3 if rng.random() < IN_SPACE else 2
    has_inclusion = rng.random() < 0.15
    domain = shape(rng, dims, "box ball" if has_inclusion else SHAPES[dims])
    detail, exact = field(rng, domain, 5 if is_gentle or dims == 3 else 40)
    if has_inclusion:
        problem = inclusion(rng, domain, exact, is_gentle)
    else:
        name, left = operator(rng, dims, is_gentle)
        # With a condition on dn(u) alone, this equation has several solutions.
        flux = "(1 + 0.5*U^2) * dn(U)" if name == "nonlinear" else "dn(U)"
        (condition, boundary), equation = conditions(rng, flux), holding(left)
        statements = {"domain": domain.text, "equation": equation, "boundary": boundary}
        probes = domain.points(rng, PROBES)
        problem = Problem([name, condition], exact, statements, probes)
    problem.kind[:0] = ["conditions", f"{dims}D", domain.name, detail]
    return problem
