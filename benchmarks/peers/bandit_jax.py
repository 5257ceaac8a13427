"""Bandit loops as jit + scan in JAX, in float64."""

from functools import partial

import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


@partial(jax.jit, static_argnames=("arms", "steps", "runs"))
def testbed(key, epsilon, arms, steps, runs):
    """Epsilon-greedy on the Gaussian testbed. Returns the mean reward per step."""
    key, means_key = jax.random.split(key)
    means, rows = jax.random.normal(means_key, (runs, arms)), jnp.arange(runs)

    def step(carry, key):
        q, n = carry
        choice_key, noise_key = jax.random.split(key)
        u = jax.random.uniform(choice_key, (runs,))
        a = jnp.where(u < epsilon, (u / epsilon * arms).astype(int), q.argmax(1))
        r = means[rows, a] + jax.random.normal(noise_key, (runs,))
        n = n.at[rows, a].add(1)
        return (q.at[rows, a].add((r - q[rows, a]) / n[rows, a]), n), r.mean()

    zeros = jnp.zeros((runs, arms))
    return jax.lax.scan(step, (zeros, zeros), jax.random.split(key, steps))[1]


@partial(jax.jit, static_argnames=("thompson", "arms", "steps", "runs"))
def optimistic_testbed(key, thompson, c, arms, steps, runs):
    """UCB, or Gaussian Thompson sampling, on the testbed. Returns the mean reward per step."""
    key, means_key = jax.random.split(key)
    means, rows = jax.random.normal(means_key, (runs, arms)), jnp.arange(runs)

    def step(carry, inputs):
        (q, n), (key, t) = carry, inputs
        choice_key, noise_key = jax.random.split(key)
        weight = jax.random.normal(choice_key, q.shape) if thompson else c * jnp.sqrt(jnp.log(t))
        a = jnp.where(n == 0, jnp.inf, q + weight * jax.lax.rsqrt(n)).argmax(1)
        r = means[rows, a] + jax.random.normal(noise_key, (runs,))
        n = n.at[rows, a].add(1)
        return (q.at[rows, a].add((r - q[rows, a]) / n[rows, a]), n), r.mean()

    zeros = jnp.zeros((runs, arms))
    inputs = jax.random.split(key, steps), jnp.arange(steps, dtype=float)
    return jax.lax.scan(step, (zeros, zeros), inputs)[1]
