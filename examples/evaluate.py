"""Evaluates a gpupinn model with NumPy. `docs/outputs.md` gives the format.

    python examples/evaluate.py out/ib1_disc/model.safetensors 0.5,0.1 0.75,0.2

It reads cells and trained networks. It does not test the domain: outside it, where
`gpupinn eval` gives nan, the values mean nothing. It refuses models with interfaces or
singular terms; `network.terms=false` gives one without the terms of corners and holes.
"""

import json
import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from safetensors import safe_open

Array = NDArray[Any]
ACTIVATIONS = {"Sin": np.sin, "Tanh": np.tanh}


def evaluate(path: str, points: ArrayLike) -> Array:
    """u at each point. The last axis of `points` holds x, y and in space z."""
    with safe_open(path, framework="numpy") as file:
        header = json.loads((file.metadata() or {}).get("gpupinn", "{}"))
        names = file.keys()
        tensors = {name: file.get_tensor(name) for name in names}
    if "header" in tensors:
        header = json.loads(tensors["header"].tobytes())
    if header.get("version") not in (2, 3):
        raise ValueError(f"{path} is not a gpupinn model of format version 2 or 3")
    if len(header["sides"]["within"]) > 1:
        raise ValueError(f"{path} has several sides; use `gpupinn eval`")
    cells = header.get("cells")
    patches = cells["pieces"] if cells else header["patches"][:1]
    known = cells["known"][0] if cells else patches[0]["known"]
    if known or any(patch.get("terms") for patch in patches):
        raise ValueError(f"{path} has singular terms; use `gpupinn eval`")

    dims = (cells["layers"][0] if cells else patches[0]["architecture"])["dims"]
    points = np.asarray(points, dtype=np.float64)
    if points.shape[-1:] != (dims,):
        raise ValueError(f"each point must have {dims} coordinates")
    rows = np.pad(points.reshape(-1, dims), ((0, 0), (0, 3 - dims)))
    if cells:
        field = on_cells(cells, tensors["cells.amplitudes"], rows)
    else:
        field = on_network(patches[0], tensors, rows)
    return field.reshape(points.shape[:-1])


def local(frame: Any, points: Array) -> Array:
    return np.asarray((points - frame["center"]) / frame["half"])


def scaled(frame: Any, outputs: Array) -> Array:
    """A second output is the imaginary part."""
    field = outputs @ np.array([1, 1j] if outputs.shape[1] == 2 else [1])
    return np.asarray(frame["offset"] + frame["scale"] * field)


def on_network(patch: Any, tensors: dict[str, Array], points: Array) -> Array:
    architecture = patch["architecture"]
    values = local(patch["frame"], points)[:, : architecture["dims"]]
    for ix in range(architecture["depth"] + 1):
        layer = f"patches.0.layers.{ix}"
        values = values @ tensors[f"{layer}.weight"].T + tensors[f"{layer}.bias"]
        if ix < architecture["depth"]:
            values = ACTIVATIONS[architecture["activation"]](values)
    return scaled(patch["frame"], values)


def on_cells(cells: Any, amplitudes: Array, points: Array) -> Array:
    """Tries every support for every point. For many cells, walk the tree instead."""
    owners = np.argmin([distances(it, points) for it in cells["tree"]["supports"]], 0)
    outputs = cells["layers"][0]["outputs"]
    field = np.zeros(len(points), complex if outputs == 2 else float)
    for ix, piece in enumerate(cells["pieces"]):
        layer, frame = cells["layers"][piece["layer"]], piece["frame"]
        values = neurons(layer, local(frame, points[owners == ix]))
        own, amplitudes = np.split(amplitudes, [outputs * values.shape[1]])
        field[owners == ix] = scaled(frame, values @ own.reshape(outputs, -1).T)
    return field


def distances(support: Any, points: Array) -> Array:
    nearest = points.clip(support["bounds"]["min"], support["bounds"]["max"])
    beyond = [points @ it["normal"] - it["offset"] for it in support.get("banks", [])]
    return np.asarray(np.max([np.linalg.norm(points - nearest, axis=1), *beyond], 0))


def neurons(layer: Any, points: Array) -> Array:
    """A row for each point, which is in the frame's coordinates."""
    columns = []
    for run in layer["runs"]:
        waves = run["wave"] + np.outer(range(run["count"]), [layer["step"], 0, 0])
        growth = points @ run["growth"] - np.abs(run["growth"]).sum()
        pairs = np.exp(growth[:, None] + 1j * points @ waves.T)
        columns.append(pairs.view(np.float64))  # real and imaginary parts, in turn
    if layer["is_affine"]:
        columns += [np.ones((len(points), 1)), points[:, : layer["dims"]]]
    return np.hstack(columns)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(f"usage: {sys.argv[0]} MODEL X,Y[,Z]...")
    try:
        rows = [[float(cell) for cell in point.split(",")] for point in sys.argv[2:]]
        print(*evaluate(sys.argv[1], rows), sep="\n")
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
