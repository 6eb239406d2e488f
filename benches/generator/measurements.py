"""Fields to rebuild from a table of measurements."""

import numpy as np

from .boundary_values import IN_SPACE, PROBES, wave
from .problem import (
    Array,
    Problem,
    Rng,
    along,
    decades,
    direction,
    pick,
    squared_distance,
    values,
)
from .shapes import Shape, shape

SHAPES = {2: "box box ball polygon flower L", 3: "box box ball cylinder"}


def solution(rng: Rng, domain: Shape, k: float) -> tuple[str, str]:
    """A name and a formula, for lap(u) + k^2 u = 0."""
    dims = domain.dims
    name = pick(rng, ["sources", "growing"] + (k > 0) * ["waves", "beam"])
    towards, terms = direction(rng, dims), []
    for _ in range({"sources": int(rng.integers(1, 4)), "growing": 1}.get(name, 8)):
        size, phase = round(rng.normal(), 2) or 1, round(rng.uniform(0, 6), 2)
        unit = direction(rng, dims)
        if name == "sources":
            r = f"sqrt{squared_distance(domain.outside(rng, decades(rng, 0.15, 2)))}"
            in_plane = f"bessely(0, {k}*{r})" if k else f"ln({r})"
            term = in_plane if dims == 2 else f"cos({k}*{r} + {phase}) / {r}"
        elif name == "growing":
            across, rate = towards - (towards @ unit) * unit, rng.uniform(0.5, 3)
            across *= rate / np.linalg.norm(across)
            term = (
                f"exp{along(across)} * cos({along(np.hypot(k, rate) * unit)} + {phase})"
            )
        else:
            unit = towards + 0.3 * unit if name == "beam" else unit
            term = f"cos({along(k * unit / np.linalg.norm(unit))} + {phase})"
        terms.append(f"({size})*{term}")
    return name, " + ".join(terms)


def placement(rng: Rng, domain: Shape, k: float) -> tuple[str, Array]:
    name = pick(rng, ["all", "rim", "part", "patch", "few", "few", "slice", "slices"])
    count = int(decades(rng, 150, 1500) * (1 + k / 10) * (domain.dims - 1))
    points = domain.points(rng, 12 * count)
    depths = {
        "rim": -np.linalg.norm(points, axis=1),
        "part": points @ direction(rng, domain.dims),
        "patch": np.linalg.norm(points - points[0] / 2, axis=1),
    }
    if name in depths:
        points = points[depths[name] < np.quantile(depths[name], rng.uniform(0.2, 0.7))]
    elif name == "few":
        count = int(decades(rng, 10, 60) * (domain.dims - 1))
    elif name != "all":
        levels = rng.uniform(-0.4, 0.4, 1 if name == "slice" else 3)
        points[:, -1] = rng.choice(levels, len(points))
        points = points[domain.contains(points)]
    return name, points[:count]


def measured_problem(rng: Rng, is_gentle: bool) -> Problem:
    dims = 3 if rng.random() < IN_SPACE else 2
    domain = shape(rng, dims, SHAPES[dims])
    k = (
        0
        if rng.random() < 0.2
        else decades(rng, 1, 4 if is_gentle or dims == 3 else 30)
    )
    (name, exact), equation = solution(rng, domain, k), f"lap(u) + {k}^2*u = 0"
    kind = ["data", f"{dims}D", domain.name, name, f"k {k:g}"]
    statements = {"domain": domain.text, "data": '[File(path: "data.csv")]'}
    if dims == 2 and 0 < k < 8 and rng.random() < 0.3:
        square = f"{k}^2 * (1 + 0.3*{wave(rng, dims, 2)})"
        equation = f"lap(u) + {square}*u = lap(exact) + {square}*exact"
        kind.append("varying")
    statements["equation"] = f'"{equation}"'

    name, points = placement(rng, domain, k)
    clean, kind = values(exact, points), [*kind, f"{len(points)} {name}"]
    size = np.sqrt(np.mean(clean**2))
    noise = 0 if rng.random() < 0.3 else decades(rng, 1e-5, 0.1)
    sigmas = noise * size * np.ones(len(points))
    table = dict(zip("xyz", points.T, strict=False))
    kind.append(f"noise {noise:g}")
    if noise and rng.random() < 0.4:
        table["sigma"] = sigmas = sigmas * rng.uniform(0.5, 2, len(points))
        kind.append("sigma")
    table["u"] = clean + sigmas * rng.normal(size=len(points))
    outliers = (
        int(rng.integers(1, 5)) if len(points) > 100 and rng.random() < 0.2 else 0
    )
    for row in range(outliers):
        table["u"][row] += pick(rng, [-1, 1]) * size * decades(rng, 2, 100)
    kind += [f"{outliers} outliers"] * bool(outliers)
    probes = domain.points(rng, PROBES)
    return Problem(kind, exact, statements, probes, table, outliers)
