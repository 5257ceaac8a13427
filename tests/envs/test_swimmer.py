"""SwimmerGather's physics, objects and sensors, worked out from what it shows."""

import itertools
from collections import Counter

import numpy as np
import pytest

import tdzero as td

LIMIT, STIFFNESS, TORQUE, TICK = np.radians(100), 40, 4, 0.05
GRID = np.array([p for p in itertools.product(range(-6, 7, 2), repeat=2) if p != (0, 0)])
PLACES = GRID @ [1, 1j]


class InVacuum(td.envs.SwimmerGather):
    _drag = 0.0


def swim(policy, env=None, episodes=1):
    env = env or td.envs.SwimmerGather()
    return td.rollout(env, policy, episodes=episodes, seed=0, record=True).transitions


def flailing(steps, effort=1.0):
    """Random efforts for so many steps, and then none."""
    efforts = iter(np.random.default_rng(0).uniform(-effort, effort, (steps, 2)))
    return lambda _: next(efforts, np.zeros(2))


def gait(steers):
    """A wave from head to tail. It may bend toward the nearest apple, or the last that it saw."""
    clock, bend = itertools.count(), 0.0

    def policy(state):
        nonlocal bend
        if steers and (apples := state[11:21]).any():
            bearing = np.radians(18 * (apples.argmax() - 4.5))
            bend = np.clip(0.9 * (0.3 * state[4] - bearing), -0.9, 0.9)
        elif steers:
            bend = np.copysign(0.6, bend)
        wave = np.cos(3.9 * TICK * next(clock) - np.array([0, 0.75]))
        return np.clip(3 * (1.1 * wave + bend - state[4:6]), -1, 1)

    return policy


def links(states):
    """Each link's heading, middle, velocity and spin. Vectors are complex numbers."""
    head = states[:, 2:3] + 1j * states[:, 3:4]
    headings = head * np.exp(1j * np.cumsum(np.pad(states[:, 4:6], ((0, 0), (1, 0))), axis=1))
    spins = np.cumsum(states[:, 8:11], axis=1)

    def chained(rods):
        middles = rods / 2 - np.cumsum(rods, axis=1)
        return middles - middles.mean(axis=1, keepdims=True)

    middles = states[:, :1] + 1j * states[:, 1:2] + chained(headings)
    velocities = head * (states[:, 6:7] + 1j * states[:, 7:8]) + chained(1j * spins * headings)
    return headings, middles, velocities, spins


def energy(states):
    *_, velocities, spins = links(states)
    springs = STIFFNESS * np.maximum(abs(states[:, 4:6]) - LIMIT, 0) ** 2
    return ((abs(velocities) ** 2 + spins**2 / 12).sum(axis=1) + springs.sum(axis=1)) / 2


def test_without_drag_no_stroke_changes_momentum():
    states = swim(flailing(500), InVacuum()).states
    _, middles, velocities, spins = links(states)
    assert abs(states[:, 4:6]).max() > LIMIT
    momentum = velocities.sum(axis=1)
    angular = ((middles.conj() * velocities).imag + spins / 12).sum(axis=1)
    for conserved in (momentum, angular):
        assert abs(conserved[0]) > 1e-3
        np.testing.assert_allclose(conserved, conserved[0], atol=1e-11)
    drift = TICK * np.arange(500) * momentum[0] / 3
    np.testing.assert_allclose(middles.mean(axis=1), drift, atol=1e-11)


def test_without_drag_energy_changes_by_the_motors_work():
    log = swim(flailing(12, 0.2), InVacuum(20))
    work = TORQUE * (log.actions * (log.next_states - log.states)[:, 4:6]).sum(axis=1)
    assert abs(work).max() > 0.02
    np.testing.assert_allclose(energy(log.next_states) - energy(log.states), work, atol=1e-4)


def test_drag_takes_energy_at_the_rate_that_its_law_gives():
    states = swim(flailing(100)).states[100:]
    left = energy(states)
    assert (np.diff(left) < 0).all()
    assert left[-1] < left[0] / 1000
    headings, _, velocities, spins = links(states)
    own = velocities / headings
    power = 15 * (0.01 * own.real**2 + own.imag**2 + spins**2 / 12).sum(axis=1)
    # The quick motions die out first, and then Simpson's rule is accurate.
    lost = TICK * (power[:-2] + 4 * power[1:-1] + power[2:]) / 3
    np.testing.assert_allclose((left[:-2] - left[2:])[20:], lost[20:], rtol=1e-3)


@pytest.mark.parametrize("period", [1, 3, 8, 20, 1000])
@pytest.mark.parametrize("signs", [(1, 1), (1, -1)])
def test_full_effort_keeps_the_body_within_its_box(period, signs):
    clock, env = itertools.count(), td.envs.SwimmerGather()
    states = swim(lambda _: np.multiply(signs, (-1) ** (next(clock) // period))).states
    assert (abs(states[:, 2:11]).max(axis=0) <= env.high[2:11]).all()


def test_a_good_gait_gathers_several_apples_and_flailing_none():
    assert np.hypot(*swim(gait(steers=False)).states[-1, :2]) > 10
    apples = (swim(gait(steers=True), episodes=20).rewards > 0).reshape(20, 500).sum(axis=1)
    assert apples.mean() > 2.5
    assert apples.max() >= 4
    assert not swim(flailing(500)).rewards.any()


def readings(states):
    """(states, places, sensors): what an object at each place would make the sensors read."""
    offsets = (PLACES - (states[:, :2] @ [1, 1j])[:, None]) / (states[:, 2:4] @ [1, 1j])[:, None]
    sensors = np.floor((np.angle(offsets, deg=True) + 90) / 18)
    return (sensors[..., None] == np.arange(10)) * np.maximum(1 - abs(offsets[..., None]) / 6, 0)


def objects_in(states):
    """The places that explain some reading of the apple sensors, and of the bomb sensors."""
    expected = readings(states)
    shown = states[:, 11:].reshape(-1, 2, 1, 10).swapaxes(0, 1)
    return ((expected > 1e-9) & (abs(expected - shown) < 1e-12)).any(axis=(1, 3))


def test_sensors_and_rewards_follow_from_the_objects():
    log, caught = swim(gait(steers=True), episodes=6), Counter()
    for episode in np.arange(3000).reshape(6, 500):
        states = log.next_states[episode]
        kinds = objects_in(np.vstack([log.states[episode[:1]], states]))
        assert not kinds.all(axis=0).any()
        assert kinds.sum(axis=1).max() <= 8
        reached = abs(PLACES - (states[:, :2] @ [1, 1j])[:, None]) < 1
        gone = np.maximum.accumulate(reached)
        expected = (readings(states)[:, None] * (kinds & ~gone[:, None])[..., None]).max(axis=2)
        np.testing.assert_allclose(states[:, 11:], expected.reshape(500, 20), atol=1e-12)
        total = (gone[:, None] & kinds).sum(axis=2) @ [1, -1]
        np.testing.assert_array_equal(log.rewards[episode].cumsum(), total)
        caught.update(log.rewards[episode])
    assert min(caught[1], caught[-1]) > 0
    assert log.truncated.sum() == 6


def test_eight_of_each_kind_are_spread_evenly_over_48_places():
    states = swim(lambda _: [0, 0], td.envs.SwimmerGather(1), 1500).states
    # Nothing can hide these places from the start.
    near = [GRID.tolist().index(place) for place in ([2, 2], [2, -2], [2, 0], [4, 2], [4, -2])]
    shares = np.mean([objects_in(state[None])[:, near] for state in states], axis=0)
    np.testing.assert_allclose(shares, 8 / 48, atol=0.035)
    np.testing.assert_allclose(shares.mean(), 8 / 48, atol=0.008)
    assert states[:, 11:].max() == pytest.approx(1 - 2 / 6)
