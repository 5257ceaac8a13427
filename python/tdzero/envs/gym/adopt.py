"""The quickest environment that is the same problem as a Gymnasium one."""

import contextlib
import math
import pickle
from typing import Any

import numpy as np
from gymnasium.envs.classic_control import (
    AcrobotEnv,
    CartPoleEnv,
    Continuous_MountainCarEnv,
    MountainCarEnv,
    PendulumEnv,
)
from gymnasium.envs.toy_text import TaxiEnv

from ..._base.copies.generators import SharedState
from ..._base.copies.snapshot import Snapshot, UncopyableError
from ...environment import Environment
from ...models import MDP
from ...models.gym import masks, recognise
from .. import Acrobot, Blackjack, CartPole, MountainCar, MountainCarContinuous, Pendulum
from .stepped import Stepped

# The constants that the equations in Rust have, under Gymnasium's names.
_VALLEY = {"min_position": -1.2, "max_position": 0.6, "max_speed": 0.07, "goal_velocity": 0}
_MOUNTAIN_CAR = _VALLEY | {"goal_position": 0.5, "force": 0.001, "gravity": 0.0025}
_CONTINUOUS_CAR = _VALLEY | {
    "goal_position": 0.45,
    "power": 0.0015,
    "min_action": -1,
    "max_action": 1,
}
_PENDULUM = {"max_speed": 8, "max_torque": 2, "dt": 0.05, "g": 10, "m": 1, "l": 1}
_CART_POLE = {
    "_sutton_barto_reward": False,
    "gravity": 9.8,
    "masspole": 0.1,
    "total_mass": 1.1,
    "length": 0.5,
    "polemass_length": 0.05,
    "force_mag": 10,
    "tau": 0.02,
    "kinematics_integrator": "euler",
    "theta_threshold_radians": 24 * math.pi / 360,
    "x_threshold": 2.4,
}
_ACROBOT = {
    "dt": 0.2,
    "LINK_LENGTH_1": 1,
    "LINK_MASS_1": 1,
    "LINK_MASS_2": 1,
    "LINK_COM_POS_1": 0.5,
    "LINK_COM_POS_2": 0.5,
    "LINK_MOI": 1,
    "MAX_VEL_1": 4 * math.pi,
    "MAX_VEL_2": 9 * math.pi,
    "AVAIL_TORQUE": [-1, 0, 1],
    "torque_noise_max": 0,
    "book_or_nips": "book",
}
_CLASSIC: dict[type, tuple[Any, dict[str, Any]]] = {
    MountainCarEnv: (MountainCar, _MOUNTAIN_CAR),
    Continuous_MountainCarEnv: (MountainCarContinuous, _CONTINUOUS_CAR),
    PendulumEnv: (Pendulum, _PENDULUM),
    CartPoleEnv: (CartPole, _CART_POLE),
    AcrobotEnv: (Acrobot, _ACROBOT),
}


def adopt(env: Any, action_mask: bool | None, factory: Any, native: bool) -> Environment:
    """`factory` is the function that made `env`, if one did."""
    found = _native(env, action_mask) if native else None
    if found is not None and factory is None:
        return found
    # An id may stand for a function of the user's, which is not searched.
    is_stock = str(getattr(env.unwrapped.spec, "entry_point", "gymnasium.")).startswith(
        "gymnasium."
    )
    if found is not None and is_stock and _always_makes(found, factory, action_mask):
        return found
    return Stepped(env, action_mask, factory)


def _always_makes(problem: Environment, factory: Any, action_mask: bool | None) -> bool:
    """A factory may return different problems, such as random maps, and not at every call."""
    try:
        before = Snapshot(factory)
        if SharedState(before.shared).may_be_used:
            return False
        names = (getattr(getattr(part, "__code__", None), "co_names", ()) for part in before.shared)
        # Unless it is given a seed, this draws from the system, and small maps often repeat.
        draws_maps = any("generate_random_map" in listed for listed in names)
        for _ in range(12 if draws_maps else 1):
            with contextlib.closing(factory()) as env:
                if pickle.dumps(_native(env, action_mask)) != pickle.dumps(problem):
                    return False
        return Snapshot(factory).data == before.data
    except UncopyableError:
        return False


def _native(env: Any, action_mask: bool | None) -> Environment | None:
    if action_mask is not False and masks.method_of(env):
        return None
    found, taxi = recognise.toy_text(env), env.unwrapped
    model = None if found is None else MDP._of(*found)
    if not action_mask:
        return model or _blackjack(env) or _classic_control(env)
    if model is None or type(taxi) is not TaxiEnv:
        return None
    pairs = ((s, a) for s in model.states for a in np.flatnonzero(taxi.action_mask(s)).tolist())
    rows = ((*pair, *outcome) for pair in pairs for outcome in model.outcomes(*pair))
    names = ("state", "action", "probability", "next_state", "reward", "terminated")
    return MDP.from_table(
        dict(zip(names, zip(*rows, strict=True), strict=True)),
        states=model.states,
        actions=model.actions,
        start=model.start,
        time_limit=model.time_limit,
    )


def _blackjack(env: Any) -> Environment | None:
    game = recognise.blackjack_rules(env)
    return game and Blackjack(**game[0]._asdict(), time_limit=game[1])


def _classic_control(env: Any) -> Environment | None:
    found = recognise.bare(env)
    if found is None or (kind := type(found[0])) not in _CLASSIC:
        return None
    (inner, time_limit), (native_class, constants), stock = found, _CLASSIC[kind], kind()
    same = (
        recognise.is_stock(inner, f"{kind.__module__}.{kind.__name__}")
        and all(_equals(getattr(inner, name, None), value) for name, value in constants.items())
        and _same_actions(inner.action_space, stock.action_space)
        and inner.observation_space == stock.observation_space
    )
    return native_class(time_limit) if same else None


def _same_actions(space: Any, stock: Any) -> bool:
    """Gymnasium calls boxes equal if their bounds are merely close."""
    return space == stock and all(
        np.array_equal(getattr(space, end, 0), getattr(stock, end, 0)) for end in ("low", "high")
    )


def _equals(live: Any, constant: Any) -> bool:
    """NumPy's single precision would compare as equal, and then round every step."""
    return isinstance(live, int | float | str | list) and live == constant
