"""Time the benchmark's Adam step in tuned JAX, on a GPU if it sees one.

The Laplacian is carried forwards through the layers, with features as rows and
points as columns, and a whole round of steps runs inside one compiled loop. On
the CPU each core is a JAX device with its own share of the points, which it
takes in chunks that fit its cache.
"""

import math
import sys
import time
from collections.abc import Callable
from typing import Any

sys.dont_write_bytecode = True

import jax
import jax.numpy as jnp
import numpy as np
import workload
from jax import Array, lax
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh, NamedSharding, PartitionSpec

# The weights (outputs by inputs) and the column of biases of each layer.
Network = list[tuple[Array, Array]]
# The equation points, the data points and the data values, a point a column.
Batch = tuple[Array, Array, Array]
# The flat parameters, Adam's two moments and the number of steps taken.
State = tuple[Array, Array, Array, Array]

K2 = workload.WAVENUMBER**2
BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
TOLERANCE = 1e-4
# The most points times neurons in a layer that a core takes at once.
CHUNK = 32_000

# The devices already occupy every core, so splitting an operation further
# only adds hand-overs between threads.
CPU_OPTIONS = {
    "xla_cpu_multi_thread_eigen": False,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}

# 2 pi in two parts, the first so short that its multiples are exact in f32.
TAU_HIGH = 6.28125
TAU_LOW = math.tau - TAU_HIGH


def rational_sincos(z: Array) -> tuple[Array, Array]:
    """Sine and cosine from a Pade approximant of tan(z / 2).

    XLA's own sine would take more than half of the step. The divisions matter:
    XLA stores a quotient, but repeats a polynomial in every loop that uses it.
    """
    turns = jnp.rint(z * (1 / math.tau))
    r = z - turns * TAU_HIGH - turns * TAU_LOW
    q = r * r
    odd = r * (1 / 2 + q * (-5 / 312 + q * (1 / 11440 + q * (-1 / 17297280))))
    even = 1 + q * (-3 / 26 + q * (5 / 3432 + q * (-1 / 308880)))
    t = odd / jnp.where(even == 0, 1e-12, even)  # The tangent has a pole at pi.
    return 2 * t / (1 + t * t), (1 - t * t) / (1 + t * t)


def sincos_jvp(
    primals: tuple[Array], tangents: tuple[Array]
) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    """Differentiate with the values at hand, not through the approximant."""
    s, c = rational_sincos(primals[0])
    return (s, c), (c * tangents[0], -s * tangents[0])


sincos = jax.custom_jvp(rational_sincos)
sincos.defjvp(sincos_jvp)


def first_layer(network: Network, points: Array) -> Array:
    """The first pre-activations. Two inputs are too few for a matrix product."""
    w, b = network[0]
    return w[:, :1] * points[0] + w[:, 1:] * points[1] + b


def values(network: Network, points: Array) -> Array:
    """v at each point."""
    z = first_layer(network, points)
    for w, b in network[1:]:
        z = w @ sincos(z)[0] + b
    return z


def residuals(network: Network, points: Array) -> Array:
    """lap v + k^2 v at each point."""
    (w_in, _), (w, b), *hidden, (w_out, b_out) = network
    # The first layer's slopes are the same at every point, so they scale the
    # second layer's weights instead of its inputs.
    w_x, w_y = w_in.T
    s, c = sincos(first_layer(network, points))
    z, z_x, z_y = w @ s + b, (w * w_x) @ c, (w * w_y) @ c
    z_lap = (-w * (w_x * w_x + w_y * w_y)) @ s
    for w, b in hidden:
        s, c = sincos(z)
        z_lap = w @ (c * z_lap - s * (z_x * z_x + z_y * z_y))
        z, z_x, z_y = w @ s + b, w @ (c * z_x), w @ (c * z_y)
    s, c = sincos(z)
    features: Array = c * z_lap - s * (z_x * z_x + z_y * z_y - K2)
    return w_out @ features + K2 * b_out


def fast_loss(network: Network, batch: Batch) -> Array:
    """The loss that is timed."""
    equation, observed, g = batch
    misfit = values(network, observed) - g
    return jnp.mean(residuals(network, equation) ** 2) + jnp.mean(misfit**2)


def plain_loss(network: Network, batch: Batch) -> Array:
    """The same loss, written the obvious way."""

    def v(point: Array) -> Array:
        for w, b in network[:-1]:
            point = jnp.sin(w @ point + b[:, 0])
        w, b = network[-1]
        return w[0] @ point + b[0, 0]

    def residual(point: Array) -> Array:
        return jnp.trace(jax.hessian(v)(point)) + K2 * v(point)

    equation, observed, g = batch
    misfit = jax.vmap(v)(observed.T) - g[0]
    return jnp.mean(jax.vmap(residual)(equation.T) ** 2) + jnp.mean(misfit**2)


class Trainer:
    """Adam on `fast_loss`, with the points shared out over the devices."""

    def __init__(self, network: Network, batch: Batch) -> None:
        self.on_cpu = jax.default_backend() == "cpu"
        devices = jax.devices() if self.on_cpu else jax.devices()[:1]
        mesh = Mesh(np.array(devices), ("points",))
        spec: Callable[..., PartitionSpec] = PartitionSpec
        whole, columns = spec(), spec(None, "points")

        def on_devices(function: Callable[..., Any]) -> Callable[..., Any]:
            mapped = jax.shard_map(
                function,
                mesh=mesh,
                in_specs=(whole, columns),
                out_specs=whole,
                check_vma=False,
            )
            compiled: Callable[..., Any] = jax.jit(
                mapped, compiler_options=CPU_OPTIONS if self.on_cpu else None
            )
            return compiled

        flat, self.unravel = ravel_pytree(network)
        state = (flat, jnp.zeros_like(flat), jnp.zeros_like(flat), jnp.float32(0))
        self.state: State = jax.device_put(state, NamedSharding(mesh, whole))
        self.batch: Batch = jax.device_put(batch, NamedSharding(mesh, columns))
        self.evaluate = on_devices(self._loss_and_gradient)
        self._run = on_devices(self._steps)

    def _loss_and_gradient(self, flat: Array, batch: Batch) -> tuple[Array, Array]:
        network, points = self.unravel(flat), batch[0].shape[1]
        most = max(1, CHUNK // len(network[0][0])) if self.on_cpu else points
        size = largest_divisor(points, most)

        def add_chunk(index: Array, total: Array) -> Array:
            chunk = [lax.dynamic_slice_in_dim(x, index * size, size, 1) for x in batch]
            found = jax.value_and_grad(fast_loss)(network, tuple(chunk))
            return jnp.add(total, ravel_pytree(found)[0])

        total = lax.fori_loop(0, points // size, add_chunk, jnp.zeros(1 + flat.size))
        mean = mean_over_devices(total * (size / points))
        return mean[0], mean[1:]

    def _steps(self, job: tuple[State, Array], batch: Batch) -> State:
        def step(_: Array, state: State) -> State:
            flat, m, v, t = state
            _, gradient = self._loss_and_gradient(flat, batch)
            t = t + 1
            m = BETA1 * m + (1 - BETA1) * gradient
            v = BETA2 * v + (1 - BETA2) * gradient * gradient
            update = m / (1 - BETA1**t) / (jnp.sqrt(v / (1 - BETA2**t)) + EPSILON)
            return flat - workload.LEARNING_RATE * update, m, v, t

        # Unlike a scan, this loop need not be compiled anew for each length.
        start, steps = job
        end: State = lax.fori_loop(0, steps, step, start)
        return end

    def train(self, steps: int) -> float:
        """Take `steps` steps and return the seconds they took."""
        start = time.perf_counter()
        self.state = self._run((self.state, steps), self.batch)
        self.state[0].block_until_ready()
        return time.perf_counter() - start

    def loss(self) -> float:
        """The loss at the present parameters."""
        return float(self.evaluate(self.state[0], self.batch)[0])


def largest_divisor(number: int, most: int) -> int:
    return max(n for n in range(1, most + 1) if number % n == 0)


def mean_over_devices(x: Array) -> Array:
    """The mean over all points of a mean over each device's equal share."""
    pmean: Callable[[Array, str], Array] = lax.pmean
    return pmean(x, "points")


def check(network: Network, batch: Batch) -> None:
    """Exit unless the loss and gradient agree with plain autodiff, on a few points.

    That runs on the CPU, for which it compiles far sooner.
    """
    few = min(batch[0].shape[1], 1600 - 1600 % jax.device_count())
    batch = (batch[0][:, :few], batch[1][:, :few], batch[2][:, :few])
    trainer, cpu = Trainer(network, batch), jax.devices("cpu")[0]
    reference = jax.jit(jax.value_and_grad(plain_loss))
    initial = np.asarray(trainer.state[0])
    # The initial network has no biases and hardly bends its sines, so a second
    # one is checked whose pre-activations span several turns.
    noise = np.random.default_rng(1).standard_normal(initial.size, dtype=np.float32)
    for flat in (initial, initial + noise * min(1, 24 / len(network[0][0]))):
        loss, gradient = trainer.evaluate(flat, trainer.batch)
        expected = reference(*jax.device_put((trainer.unravel(flat), batch), cpu))
        found = (loss, trainer.unravel(gradient))
        for a, b in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
            error = np.linalg.norm(np.subtract(a, b)) / np.linalg.norm(b)
            if not error <= TOLERANCE:
                sys.exit(f"jax: differs from plain autodiff by {error:.1e}, relative")


def main() -> None:
    options = workload.parse_options(__doc__)
    equation = workload.equation_points(options.points)
    observed = workload.data_points(options.points)
    configure: Callable[[str, object], None] = jax.config.update
    configure("jax_num_cpu_devices", largest_divisor(options.points, workload.cores()))
    # A GPU would otherwise round the factors of a product to 10 bits.
    configure("jax_default_matmul_precision", "highest")

    g = workload.data_values(observed)
    batch = (jnp.asarray(equation.T), jnp.asarray(observed.T), jnp.asarray(g[None]))
    weights = workload.initial_weights(options.layers)
    network = [(jnp.asarray(w), jnp.zeros((len(w), 1))) for w in weights]
    trainer = Trainer(network, batch)
    device = jax.devices()[0].device_kind
    labels = {"name": "jax", "version": jax.__version__, "device": device}
    result = workload.benchmark(labels, trainer.train, trainer.loss, options.seconds)
    check(network, batch)  # Last, to keep it out of the peak memory.
    print(result)


if __name__ == "__main__":
    main()
