"""The outline of an environment that holds code, which a file cannot keep."""

from typing import Any, ClassVar, NoReturn

from .._core import training
from ..environment import Environment


class EnvStub(Environment):
    """Has the states and actions of the original, so that a result can be read but not resumed."""

    _saved_as: ClassVar = {
        "_name": "name",
        "_was_native": "native",
        "_masked": "masked",
        "_observations": "observations",
        "_layout": "layout",
        "_vector_size": "vector_size",
        "_state_shape": "state_shape",
    }

    params: Any = None

    def __init__(self, env: Any) -> None:
        self.actions, self.states, self.low, self.high = env.actions, env.states, env.low, env.high
        self.time_limit, self._name = env.time_limit, repr(env)
        self.params = getattr(env, "params", None)
        self._was_native, self._masked = env._native, not env._fixed_allowed
        self._observations = getattr(env, "_observations", None)
        """How Gymnasium's observations are read. None for a simulator."""
        for name in ("_layout", "_vector_size", "_state_shape"):
            if (value := getattr(env, name)) is not None:
                setattr(self, name, value)

    @property
    def _native(self) -> bool:
        return bool(self._was_native)

    @property
    def _fixed_allowed(self) -> bool:
        return not self._masked

    @property
    def _publishes_masks(self) -> bool:
        return self._masked and self._observations is not None

    def replaced_by(self, env: Environment) -> Environment:
        """`env`, if it could be the original."""
        if self._observations is not None:
            self._refuse()
        if not env._holds_code or not self._matches(EnvStub(env)):
            raise ValueError(
                f"env must be the simulator that was saved, {self._name}, with the same states,"
                f" actions, time limit and params, not {env!r}"
            )
        return env._replaced(states=self.states) if self._grows else env

    def _matches(self, other: "EnvStub") -> bool:
        return other._outline() == self._outline() and other.params == self.params

    def _outline(self) -> tuple[Any, ...]:
        bounds = [None if end is None else end.tolist() for end in (self.low, self.high)]
        states = ("not listed", self._layout) if self._grows else self.states
        return self.actions, states, bounds, self.time_limit, self._masked, self._observations

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        if self._observations is None:
            raise ValueError(
                f"a file cannot keep the code of {self._name}: pass it again, as in"
                " td.load(path, env=simulator)"
            )
        # It does not know the agent, but only PPO has both discrete actions and no `q`.
        hint = "init=result.policy"
        hint = hint if self._action_box else f"init=result.q ({hint} for PPO)"
        raise ValueError(
            f"a file cannot keep the inner state of {self._name}, so this result can be read but"
            f" not resumed: load it without env=, and train again with {hint}, or use pickle"
        )

    def _template(self) -> NoReturn:
        self._refuse()

    def _env_factory(self, instances: list[Any] | None) -> training.EnvFactory:
        spec: dict[str, Any] = {"time_limit": self.time_limit}
        if self._observations is None:
            dimensions = self._dimensions or self._words(())[0]
            spec |= {"plain": self._refuse, "compiled": None, "dimensions": dimensions}
            spec |= {"direct": None, "flags": len(self.actions) if self._masked else 0}
            spec["action_box"] = self._action_box
            return training.EnvFactory.simulator(spec)
        spec |= {"observations": self._observations, "masked": self._masked}
        spec |= self._gymnasium_actions()
        calls = [(self._refuse, self._refuse)] * len(instances or ())
        return training.EnvFactory.gymnasium(spec, calls)

    def __repr__(self) -> str:
        name = self._name[1:-1] if self._name.startswith("<") else self._name
        return f"<{name}, without its code>"
