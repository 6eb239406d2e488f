"""Evaluates a gpupinn model with NumPy. `docs/outputs.md` gives the format.

    python examples/evaluate.py out/ib1_disc/model.safetensors 0.5,0.1 0.75,0.2

It does not test the domain: outside it, where `gpupinn eval` gives nan, the network's
values mean nothing. It refuses models with interfaces or singular terms;
`network.terms=false` trains one without the terms of corners and holes.
"""

import json
import sys

import numpy as np
from numpy.typing import ArrayLike, NDArray
from safetensors import safe_open

ACTIVATIONS = {"Sin": np.sin, "Tanh": np.tanh}


def evaluate(path: str, points: ArrayLike) -> NDArray[np.float64 | np.complex128]:
    """u at each point. The last axis of `points` holds x, y and in space z."""
    with safe_open(path, framework="numpy") as file:
        header = json.loads((file.metadata() or {}).get("gpupinn", "{}"))
        names = file.keys()
        tensors = {name: file.get_tensor(name) for name in names}
    if header.get("version") not in (2, 3):
        raise ValueError(f"{path} is not a gpupinn model of format version 2 or 3")
    if len(header["sides"]["within"]) > 1:
        raise ValueError(f"{path} has several sides; use `gpupinn eval`")
    patch = header["patches"][0]
    if patch["terms"] or patch["known"]:
        raise ValueError(f"{path} has singular terms; use `gpupinn eval`")

    architecture, frame = patch["architecture"], patch["frame"]
    dims, depth = architecture["dims"], architecture["depth"]
    values = np.asarray(points, dtype=np.float64)
    if values.shape[-1:] != (dims,):
        raise ValueError(f"each point must have {dims} coordinates")
    values = (values - frame["center"][:dims]) / frame["half"][:dims]
    for ix in range(depth + 1):
        layer = f"patches.0.layers.{ix}"
        values = values @ tensors[f"{layer}.weight"].T + tensors[f"{layer}.bias"]
        if ix < depth:
            values = ACTIVATIONS[architecture["activation"]](values)
    # A second output is the imaginary part.
    field = values @ np.array([1, 1j] if architecture["outputs"] == 2 else [1])
    return np.asarray(frame["offset"] + frame["scale"] * field)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(f"usage: {sys.argv[0]} MODEL X,Y[,Z]...")
    try:
        rows = [[float(cell) for cell in point.split(",")] for point in sys.argv[2:]]
        print(*evaluate(sys.argv[1], rows), sep="\n")
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
