"""The same jobs as jit + vmap + scan in JAX, in float64: what end-to-end JAX gives on a CPU."""

from functools import partial

import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


@jax.jit
def rbf_features(points, centers, sigma):
    squared = (points**2).sum(1)[:, None] + (centers**2).sum(1) - 2 * points @ centers.T
    return jnp.exp(-0.5 * squared / sigma**2)


@partial(jax.jit, static_argnames=("steps", "runs"))
def rbf_car(key, centers, sigma, alpha, gamma, epsilon, steps, runs):
    """Q-learning on MountainCar-v0 with RBF centres in the unit square. Returns goals reached."""

    def features(x, v):
        dx, dv = (x + 1.2) / 1.8 - centers[:, 0], (v + 0.07) / 0.14 - centers[:, 1]
        return jnp.exp(-0.5 * (dx**2 + dv**2) / sigma**2)

    def step(carry, draws):
        w, x, v, age, goals = carry
        phi = features(x, v)
        q = w @ phi
        a = jnp.where(draws[0] < epsilon, (draws[0] / epsilon * 3).astype(int), q.argmax())
        v = jnp.clip(v + (a - 1) * 0.001 - 0.0025 * jnp.cos(3 * x), -0.07, 0.07)
        x = jnp.clip(x + v, -1.2, 0.6)
        v = jnp.where((x == -1.2) & (v < 0), 0.0, v)
        ended = (x >= 0.5) & (v >= 0)
        goal = -1.0 + jnp.where(ended, 0.0, gamma * (w @ features(x, v)).max())
        w = w + (jnp.arange(3) == a)[:, None] * (alpha * (goal - q[a]) * phi)
        over = ended | (age == 199)
        x, v = jnp.where(over, -0.6 + 0.2 * draws[1], x), jnp.where(over, 0.0, v)
        return (w, x, v, jnp.where(over, 0, age + 1), goals + ended), None

    def run(key):
        start = (jnp.zeros((3, len(centers))), -0.5, 0.0, 0, 0)
        return jax.lax.scan(step, start, jax.random.uniform(key, (steps, 2)))[0][-1]

    return jax.vmap(run)(jax.random.split(key, runs))
