"""The quickest environment that is the same problem as a Gymnasium one."""

import math
import pickle
from typing import Any

import numpy as np
from gymnasium.envs.classic_control import AcrobotEnv, CartPoleEnv, MountainCarEnv
from gymnasium.envs.toy_text import TaxiEnv

from ..environment import Environment
from ..envs import Acrobot, CartPole, MountainCar
from ..models import MDP
from . import recognise
from .stepped import Stepped

# The constants that the equations in Rust have, under Gymnasium's names.
_MOUNTAIN_CAR = {
    "min_position": -1.2,
    "max_position": 0.6,
    "max_speed": 0.07,
    "goal_position": 0.5,
    "goal_velocity": 0,
    "force": 0.001,
    "gravity": 0.0025,
}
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
    CartPoleEnv: (CartPole, _CART_POLE),
    AcrobotEnv: (Acrobot, _ACROBOT),
}
_ACROBOT_METHODS = ("_dsdt", "_terminal", "_get_ob")


def adopt(env: Any, action_mask: bool, factory: Any = None) -> Environment:
    """`factory` is the function that made `env`, if one did."""
    native = _native(env, action_mask)
    if native is not None and factory is not None:
        # A factory may deal out a different problem each time, such as a random map.
        again = _native(factory(), action_mask)
        native = native if pickle.dumps(again) == pickle.dumps(native) else None
    return Stepped(env, action_mask, factory) if native is None else native


def _native(env: Any, action_mask: bool) -> Environment | None:
    model, taxi = recognise.toy_text_model(env), env.unwrapped
    if not action_mask:
        return model or _classic_control(env)
    if model is None or type(taxi) is not TaxiEnv or not _is_own(taxi, "action_mask"):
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


def _classic_control(env: Any) -> Environment | None:
    found = recognise.bare(env)
    if found is None or (kind := type(found[0])) not in _CLASSIC:
        return None
    (inner, time_limit), (ours, constants), stock = found, _CLASSIC[kind], kind()
    same = (
        recognise.is_stock(inner, f"{kind.__module__}.{kind.__name__}")
        and all(_is_own(inner, name) for name in _ACROBOT_METHODS if hasattr(inner, name))
        and all(_equals(getattr(inner, name, None), value) for name, value in constants.items())
        and inner.action_space == stock.action_space
        and inner.observation_space == stock.observation_space
    )
    return ours(time_limit) if same else None


def _is_own(inner: Any, method: str) -> bool:
    home = getattr(getattr(inner, method), "__globals__", {}).get("__name__")
    return method not in vars(inner) and home == type(inner).__module__


def _equals(live: Any, constant: Any) -> bool:
    """NumPy's single precision would compare as equal, and then round every step."""
    return isinstance(live, int | float | str | list) and live == constant
