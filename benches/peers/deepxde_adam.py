"""Time the benchmark's Adam step in DeepXDE on PyTorch, on a GPU if it sees one.

DeepXDE puts the data points and the equation points into one batch. It forms
the residual on all of them and then drops the rows of the data points.
"""

import os
import sys
import tempfile
import time
from typing import Any

# Set before the imports, which would otherwise leave a choice of backend and
# caches on the disk. The scratch directory is removed at exit.
os.environ["DDE_BACKEND"] = "pytorch"
os.environ["MPLCONFIGDIR"] = (scratch := tempfile.TemporaryDirectory()).name
os.environ["TORCHINDUCTOR_CACHE_DIR"] = scratch.name
sys.dont_write_bytecode = True

import deepxde as dde
import numpy as np
import torch
import workload


def helmholtz(x: Any, v: Any) -> Any:
    """The residual of the equation."""
    v_xx = dde.grad.hessian(v, x, i=0, j=0)
    v_yy = dde.grad.hessian(v, x, i=1, j=1)
    return v_xx + v_yy + workload.WAVENUMBER**2 * v


def build_model(options: workload.Options) -> Any:
    """The compiled model, on the shared points and initial weights."""
    equation = workload.equation_points(options.points)
    observed = workload.data_points(options.points)
    values = workload.data_values(observed)[:, None]
    data = dde.data.PDE(
        dde.geometry.Rectangle([0, 0], [1, 1]),
        helmholtz,
        [dde.icbc.PointSetBC(observed, values)],
        anchors=equation,
    )
    if data.num_bcs != [len(observed)] or not np.array_equal(
        data.train_x, np.concatenate([observed, equation])
    ):
        sys.exit("deepxde: the training points are not those of the workload")

    net = dde.nn.FNN(options.layers, "sin", "Glorot normal")
    initial = workload.initial_weights(options.layers)
    with torch.no_grad():
        for layer, weights in zip(net.linears, initial, strict=True):
            layer.weight.copy_(torch.from_numpy(weights))
    model = dde.Model(data, net)
    model.compile("adam", lr=workload.LEARNING_RATE, verbose=0)
    return model


def main() -> None:
    options = workload.parse_options(__doc__)
    on_gpu = torch.cuda.is_available()
    torch.set_default_device("cuda" if on_gpu else "cpu")
    torch.set_num_threads(workload.cores())
    # Freeing one large block makes glibc keep freed memory from then on, which
    # spares PyTorch from faulting its temporaries back in at every step.
    np.empty(30 << 20, dtype=np.uint8)
    model = build_model(options)
    batch = model.data.train_next_batch()

    # `Model.train` repeats this step, but also evaluates the training and test
    # sets at its start and end, which would outlast a short measurement.
    def train(steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            model.train_step(*batch)
        if on_gpu:
            torch.cuda.synchronize()
        return time.perf_counter() - start

    def loss() -> float:
        return float(model.outputs_losses_train(*batch)[1].detach().sum())

    labels = {
        "name": "deepxde",
        "version": f"{dde.__version__} (torch {torch.__version__})",
        "device": torch.cuda.get_device_name() if on_gpu else "cpu",
    }
    print(workload.benchmark(labels, train, loss, options.seconds))


if __name__ == "__main__":
    main()
