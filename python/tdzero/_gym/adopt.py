"""The quickest environment that is the same problem as a Gymnasium one."""

from typing import Any

from gymnasium.envs.classic_control import MountainCarEnv

from ..environment import Environment
from ..envs import MountainCar
from . import recognise
from .stepped import Stepped

_MOUNTAIN_CAR = {
    "min_position": -1.2,
    "max_position": 0.6,
    "max_speed": 0.07,
    "goal_position": 0.5,
    "goal_velocity": 0,
    "force": 0.001,
    "gravity": 0.0025,
}


def adopt(env: Any) -> Environment:
    native = recognise.toy_text_model(env) or _mountain_car(env)
    return Stepped(env) if native is None else native


def _mountain_car(env: Any) -> Environment | None:
    found = recognise.bare(env)
    name = f"{MountainCarEnv.__module__}.MountainCarEnv"
    if found is None or not recognise.is_stock(found[0], name):
        return None
    car, time_limit = found
    stock = MountainCarEnv()
    same = all(getattr(car, name) == value for name, value in _MOUNTAIN_CAR.items()) and (
        car.action_space,
        car.observation_space,
    ) == (stock.action_space, stock.observation_space)
    return MountainCar(time_limit) if same else None
