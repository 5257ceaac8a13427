"""Double DQN on CartPole as one jitted loop: environment, replay and Adam. Call it without x64."""

from functools import partial
from itertools import pairwise

import jax
import jax.numpy as jnp

SCALE = jnp.array([2.4, 3.0, 0.21, 3.0], jnp.float32)


def pole_step(state, action):
    _, speed, angle, spin = state
    push = (20.0 * action - 10 + 0.05 * spin**2 * jnp.sin(angle)) / 1.1
    inertia = 0.5 * (4 / 3 - 0.1 * jnp.cos(angle) ** 2 / 1.1)
    turning = (9.8 * jnp.sin(angle) - jnp.cos(angle) * push) / inertia
    moving = push - 0.05 * turning * jnp.cos(angle) / 1.1
    state = state + 0.02 * jnp.array([speed, moving, spin, turning])
    return state, (abs(state[0]) > 2.4) | (abs(state[2]) > 0.2095)


def values(layers, x):
    x = x / SCALE
    for matrix, bias in layers[:-1]:
        x = jax.nn.relu(x @ matrix + bias)
    return x @ layers[-1][0] + layers[-1][1]


def loss(layers, target, batch, gamma):
    states, actions, reached, goes_on = batch[:, :4], batch[:, 4], batch[:, 5:9], batch[:, 9]
    rows = jnp.arange(len(batch))
    future = values(target, reached)[rows, values(layers, reached).argmax(axis=1)]
    goal = jax.lax.stop_gradient(1 + gamma * goes_on * future)
    return ((values(layers, states)[rows, actions.astype(int)] - goal) ** 2).mean()


@partial(jax.jit, static_argnames=("agent", "steps"))
def train(key, agent, steps):
    """Returns the episodes finished."""
    keys, sizes = jax.random.split(key, 8), (4, *agent.hidden, 2)
    layers = [
        (jax.random.normal(keys[i], (n, m)) * (2 / n) ** 0.5, jnp.zeros(m))
        for i, (n, m) in enumerate(pairwise(sizes))
    ]
    zeros = jax.tree.map(jnp.zeros_like, layers)
    luck, starts = jax.random.uniform(keys[5], (steps, 2)), jax.random.uniform(keys[6], (steps, 4))
    starts, rounds = 0.1 * starts - 0.05, steps // agent.train_every
    picks = jax.random.uniform(keys[7], (rounds, agent.batch_size))

    def act(layers, world, t):
        state, age, episodes, memory = world
        explores = luck[t, 0] < jnp.maximum(1 - 0.95e-4 * t, 0.05)
        action = jnp.where(explores, luck[t, 1] < 0.5, values(layers, state).argmax())
        reached, fell = pole_step(state, action)
        memory = memory.at[t].set(jnp.hstack([state, action, reached, ~fell]))
        ends = fell | (age == 499)
        return jnp.where(ends, starts[t], reached), (age + 1) * ~ends, episodes + ends, memory

    def learn(index, carry):
        layers, target, first, second, world = carry
        for offset in range(agent.train_every):
            world = act(layers, world, index * agent.train_every + offset)
        t, count = (index + 1) * agent.train_every, index - warming + 1
        batch = world[3][(picks[index] * t).astype(int)]
        gradient = jax.grad(loss)(layers, target, batch, agent.gamma)
        first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, gradient)
        second = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, second, gradient)
        rate = agent.learning_rate * (1 - 0.999**count) ** 0.5 / (1 - 0.9**count)
        layers = jax.tree.map(lambda w, m, v: w - rate * m / (v**0.5 + 1e-8), layers, first, second)
        copies = t % agent.target_every == 0
        target = jax.tree.map(lambda new, old: jnp.where(copies, new, old), layers, target)
        return layers, target, first, second, world

    warming, world = agent.warmup // agent.train_every, (starts[-1], 0, 0, jnp.zeros((steps, 10)))
    world = jax.lax.fori_loop(0, agent.warmup, lambda t, world: act(layers, world, t), world)
    return jax.lax.fori_loop(warming, rounds, learn, (layers, layers, zeros, zeros, world))[4][2]
