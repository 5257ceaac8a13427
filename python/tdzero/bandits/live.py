"""A bandit that makes real decisions."""

import dataclasses
import json
import os
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Self

import numpy as np

from .. import _core, _data, _jit, schedules
from .._base import checks, intervals
from .._base.checks import Floats
from .._base.former import former_names
from .._base.labels import Labels
from .._base.saved import Saved
from ..policies import Greedy, Policy
from ..schedules import Schedule
from . import _contexts, _counts, _json, rules
from ._calls import Calls
from .estimates import ArmSummary, Summary, arm_intervals
from .problems import MAX_ARMS, MAX_FEATURES, ProblemInfo
from .rules import LinearRule, Rule, Thompson

_FORMAT, _VERSION = "tdzero.bandits.Bandit", 2
_WINDOW = 10_000
_THOMPSON = Thompson()


class Bandit(Saved, Calls):
    """Chooses among labelled arms, and learns from their rewards. Any thread may call it.

    A copy, whether made by `copy`, by pickling or by `fork`, draws from a random stream of its own,
    and `merge` brings together what copies have learned.

    Args:
        arms: Strings, numbers or tuples of those; or a count n, for the arms 0 to n − 1.
        rule: A policy such as `td.UCB()`, or a rule of `td.bandits`.
        features: The number of features in a context, or their names. A named feature may hold
            categories. With a rule that is not linear, contexts only go into the records.
        arm_features: For a linear rule, numbers that describe each arm: a dict by arm, or a table.
            The arms then share one model, so a new arm starts informed.
        alpha: The step size of a policy's estimates. None gives sample averages.
        init: Where a policy's estimates start.
        samples: How often a choice is repeated to estimate a probability that has no formula.
        window: For how many more choices one counts as awaiting its reward, and for how many more
            rewards a record is known to have been learned, both at least. 0 turns both off.
        seed: Decides every draw. None draws a seed. Do not give two workers the same one.

    >>> bandit = td.bandits.Bandit(["red", "blue"], seed=0)
    >>> for _ in range(100):
    ...     arm = bandit.choose()
    ...     bandit.update(arm, reward=arm == "blue")
    >>> bandit.summary()["blue"].pulls > 90
    True
    """

    __slots__ = ("__weakref__", "_settings", "_unit_rewards")

    _settings: dict[str, Any]
    _unit_rewards: bool

    def __new__(
        cls,
        arms: int | Iterable[Hashable],
        rule: Policy | Rule = _THOMPSON,
        *,
        features: int | Sequence[str] | None = None,
        arm_features: Any = None,
        alpha: float | Schedule | None = None,
        init: float | None = None,
        samples: int = 1000,
        window: int = _WINDOW,
        seed: int | None = None,
    ) -> Self:
        settings = {"rule": rule, "features": features, "alpha": alpha, "init": init}
        settings |= {"samples": samples, "window": window, "lineage": None, "arm_width": 0}
        return cls._made(arms, settings, checks.seed(seed), None, arm_features)

    @classmethod
    def _made(
        cls, arms: Any, settings: dict[str, Any], seed: int | None, state: Any, arm_features: Any
    ) -> Self:
        """Checks `settings` in place, and keeps them."""
        labels = Labels("arm", arms)
        if state is None:
            checks.count("the number of arms", len(labels), 1, 10 * MAX_ARMS)
        rule, features, names, width = settings["rule"], settings["features"], None, 0
        if isinstance(features, Iterable):
            names = settings["features"] = tuple(Labels("feature", features))
            if not all(isinstance(name, str) for name in names):
                raise TypeError("features must be a count, or a list of names that are strings")
            width = checks.count("the number of features", len(names), 1, MAX_FEATURES)
        elif features is not None:
            width = settings["features"] = checks.count("features", features, 1, MAX_FEATURES)
        if settings["init"] is not None:
            settings["init"] = checks.number("init", settings["init"])
        if settings["alpha"] is not None:
            settings["alpha"] = schedules.checked("alpha", settings["alpha"], 0, 1, above=True)
        settings["samples"] = checks.count("samples", settings["samples"], 1, 10**9)
        settings["window"] = checks.count("window", settings["window"], 0, 10**9)
        described: list[float] = []
        if arm_features is not None:
            table, arm_names = _contexts.of_arms(arm_features, labels)
            settings |= {"arm_names": arm_names} if arm_names else {}
            settings["arm_width"], described = table.shape[1], table.ravel().tolist()
        arm_width = checks.count("an arm's features", settings["arm_width"], 0, MAX_FEATURES)
        info = ProblemInfo(len(labels), width, arm_features=arm_width)
        with _jit.single_steps():
            spec = rules.spec(rule, info, settings["alpha"], settings["init"])
        if arm_width and not rules.is_linear(rule):
            raise TypeError(f"arm_features need a linear rule such as LinUCB(), not {rule!r}")
        spec |= {"window": settings["window"], "arm_width": arm_width, "arm_features": described}
        self = Calls.__new__(cls, spec, [_json.label(arm) for arm in labels], seed, state)
        self._settings, self._names, self._width = settings, names, width
        self._is_linear, self._unit_rewards = rules.is_linear(rule), bool(spec["unit_rewards"])
        return self

    @property
    def arms(self) -> tuple[Any, ...]:
        """The arms on offer."""
        return tuple(self._labels[number] for number in self._offered())

    @property
    def rule(self) -> Policy | Rule:
        """The rule that chooses."""
        rule: Policy | Rule = self._settings["rule"]
        return rule

    @property
    def pulls(self) -> int:
        """The rewards learned, those of removed arms and merged copies included."""
        return int(self._totals()[::4].sum())

    @property
    def pending(self) -> dict[Any, int]:
        """For each arm on offer, how many of its choices still await their rewards."""
        offered, counts = self._offered(), self._pending()
        return {self._labels[number]: counts[number] for number in offered}

    @property
    def features(self) -> tuple[Any, ...]:
        """What each of an arm's `weights` multiplies: a feature's name or number, or a category
        as (name, value). With `arm_features`, the first is "constant".
        """
        return tuple(feature for feature in self._columns() if feature is not None)

    def _columns(self) -> list[Any]:
        """The engine's columns, with None for a categorical feature's own, which stays empty."""
        categories = _contexts.categories_from(self._categories(), self._names)
        categorical = {name for name, _ in categories}
        names = [None if x in categorical else x for x in self._names or range(self._width)]
        return ["constant"] * bool(self._settings["arm_width"]) + names + categories

    def decide(
        self, context: Any = None, *, among: Any = None, k: int | None = None, n: int | None = None
    ) -> Any:
        """As `choose`, but each arm comes as a record that JSON can hold and `update` accepts.

        Args:
            context: The features, for a linear rule: one context, or a table of them.
            among: Only these arms, or a mask with a flag for each of `arms`.
            k: Give a list of records for the top k distinct arms.
            n: Give a list of n decisions, as n calls would.

        Returns:
            A dict of "arm", "context", "probability", "exact" and "record_id", and also of "among"
            and "position" where `among` and `k` are given. The probability is that of this arm in
            this position. Where it is not exact, the choice is repeated `samples` times, and it is
            (1 + the repeats that agree) / (1 + samples).
        """
        return self._ask(context, among, k, n, self._settings["samples"])

    def probabilities(self, context: Any = None, *, among: Any = None) -> Any:
        """Each arm's probability of being chosen now.

        Args:
            context: The features, for a linear rule: one context, or a table of them.
            among: Only these arms, or a mask with a flag for each of `arms`.

        Returns:
            A dict by arm or, for a table of contexts, a list of them.
        """
        return _by_arm(*self._rows(context, among, self._settings["samples"]))

    def values(self, context: Any = None, *, among: Any = None) -> Any:
        """Each arm's expected reward or, for `Gradient` and `EXP3`, its preference.

        Args:
            context: The features, for a linear rule: one context, or a table of them.
            among: Only these arms, or a mask with a flag for each of `arms`.

        Returns:
            A dict by arm or, for a table of contexts, a list of them.
        """
        return _by_arm(*self._rows(context, among, 0))

    def weights(self) -> dict[Any, Floats]:
        """Each arm's fitted weights under a linear rule, in the order of `features`."""
        if not self._is_linear:
            raise TypeError(f"{self.rule!r} has no weights: only linear rules do")
        used = np.array([column is not None for column in self._columns()])
        return dict(zip(self.arms, self._weights().reshape(-1, len(used))[:, used], strict=True))

    def summary(self, confidence: float = 0.95, *, level: float | None = None) -> Summary:
        """Each arm's pulls, mean reward and confidence interval, over all its rewards.

        Args:
            confidence: How often an interval should hold the true mean.
            level: Another name for `confidence`.

        Returns:
            A dict from each arm on offer to its `ArmSummary`, which prints as a table.
        """
        confidence, offered = intervals.checked_confidence(confidence, level), self._offered()
        totals = self._totals().reshape(-1, 4)[offered]
        extremes = self._extremes().reshape(-1, 2)[offered]
        count, mean = totals.T[:2]
        low, high = arm_intervals(totals, extremes, self._unit_rewards, confidence)
        columns = (count.astype(np.int64), np.where(count > 0, mean, np.nan), low, high)
        rows = map(ArmSummary, *(column.tolist() for column in columns))
        return Summary(zip((self._labels[number] for number in offered), rows, strict=True))

    def add_arm(self, arm: Hashable, features: Any = None) -> None:
        """Offer a new arm. One that was removed comes back with its statistics.

        Args:
            arm: Its label.
            features: Its own features, if the bandit has `arm_features`. If those have names, a
                dict or a Series is matched by them. An arm that comes back keeps its old features
                unless others are given.
        """
        label, width = _json.label(arm), self._settings["arm_width"]
        if features is not None and not width:
            raise TypeError("this bandit's arms have no features: make it with arm_features=")
        if features is None and width and label not in self._numbers:
            raise TypeError(f"the arm {arm!r} needs features=, a list of {width} numbers")
        own: list[float] = []
        if features is not None:
            names = self._settings.get("arm_names")
            own = _contexts.of_arm("features", features, width, names).tolist()
        number, new = self._add_arm(label, own)
        if new:
            return
        if own and not self._still_offered([number]):
            self._set_arm_features(number, own)
        if not self._offer(number, True):
            raise ValueError(f"the arm {arm!r} is already on offer")

    def remove_arm(self, arm: Hashable) -> None:
        """Stop choosing an arm. Late rewards for it are still accepted.

        Args:
            arm: Its label.
        """
        if not self._offer(self._number(arm), False):
            raise ValueError(f"the arm {arm!r} has already been removed")

    def warm_start(
        self,
        log: Any,
        *,
        arm: Any = "arm",
        reward: Any = "reward",
        context: Any = None,
        probability: Any = None,
    ) -> Self:
        """Learn every row of a log, on top of what is known.

        Args:
            log: A data frame, a structured array, a dict of columns or a list of records. Rows
                whose "record_id" has been learned already are passed over.
            arm: The column of the arm chosen.
            reward: The column of its reward.
            context: The columns of the features: by default "context", or the features' names.
            probability: The column of the choice's probability. Only `EXP3` reads it.

        Returns:
            This bandit.
        """
        table = _data.Table(log)
        columns = table.get("arm", arm), table.get("reward", reward)
        self._update_rows(table, *columns, context, probability)
        return self

    def update_counts(
        self,
        arm: Any,
        pulls: Any,
        successes: Any = None,
        *,
        mean: Any = None,
        std: Any = None,
        context: Any = None,
    ) -> None:
        """Learn from totals, as if from each of their rewards. If any row is bad, nothing changes.

        Args:
            arm: An arm, or a list of them with a list for each other argument.
            pulls: How many rewards the row stands for.
            successes: How many of them were 1, where the rest were 0.
            mean: In place of `successes`, the mean of any rewards.
            std: With `mean`, their sample standard deviation, as pandas gives it.
            context: The features that those pulls had in common, for a linear rule.
        """
        self._require_sums("counts cannot be learned: give update each reward")
        table, single = _data.Table(None), not _data.is_column(pulls)
        numbers = self._numbers_of([arm] if single else table.get("arm", arm))
        totals = {"pulls": pulls, "successes": successes, "mean": mean, "std": std}
        columns = {
            name: _data.numbers(name, [x] if single else table.get(name, x), len(numbers))
            for name, x in totals.items()
            if x is not None
        }
        means, squares = _counts.moments(columns)
        if single or context is None:
            contexts = self._for_engine(self._context(context, 1))
        else:
            contexts = self._contexts_of(table, context, len(numbers))
        self._learn_rows(numbers, means, contexts, None, [], (columns["pulls"], squares))

    def merge(self, other: "Bandit") -> None:
        """Learn all that another copy has learned and this one has not. `other` does not change.

        Args:
            other: A bandit with the same rule and settings, usually a copy of this one.

        Raises:
            ValueError: If the two have been apart for too many saves to tell what both know.
                Within 100 saves they always merge.
        """
        checks.require_instance("other", other, Bandit, "a Bandit")
        ours, theirs = self._settings, other._settings
        self._require_sums("copies cannot merge: send every record to one bandit's update")
        for name in ("rule", "features", "alpha", "init"):
            if ours[name] != theirs[name]:
                raise ValueError(
                    f"cannot merge: {name} is {ours[name]!r} here, {theirs[name]!r} there"
                )
        here, there = ours.get("arm_names"), theirs.get("arm_names")
        if here and there and here != there:
            raise ValueError(f"cannot merge: arms have the features {here} here, {there} there")
        if ours["lineage"] != theirs["lineage"]:
            raise ValueError(
                "cannot merge across a compact save, which would count rewards twice: "
                "load every worker from that save"
            )
        self._merge(other)

    def _require_sums(self, otherwise: str) -> None:
        if self._settings["alpha"] is not None or isinstance(self.rule, rules.SEQUENTIAL):
            cause = type(self.rule).__name__ if self._settings["alpha"] is None else "alpha="
            raise ValueError(f"with {cause} the order of the rewards matters, so {otherwise}")

    def to_json(self, *, compact: bool = False) -> str:
        """The whole state, which lists what each recent copy has learned.

        Args:
            compact: Keep only the sum over the copies. Bandits loaded from that merge with each
                other, but not with any from before.

        Returns:
            The text, for `from_json`.
        """
        return json.dumps(self._plain_state(checks.flag("compact", compact)), separators=(",", ":"))

    @classmethod
    def from_json(
        cls, text: str | bytes, *, resume: bool, rule: Policy | Rule | None = None
    ) -> Self:
        """A bandit from the text of `to_json`.

        Args:
            text: The JSON.
            resume: True goes on with the saved random stream, and so with the same choices: for
                the one process that replaces the saved one. False starts a new stream: for workers
                that load the same text.
            rule: Needed only for a rule that holds your own code.

        Returns:
            The bandit.
        """
        try:
            data = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"text must be the JSON that to_json gave: {error}") from None
        seed = None if checks.flag("resume", resume) else checks.seed(None)
        return cls._from_plain_state(data, seed, rule)

    def copy(self, seed: int | None = None, *, rule: Policy | Rule | None = None) -> Self:
        """A bandit that knows the same, with a new random stream.

        Args:
            seed: Decides the copy's draws. None draws a seed.
            rule: Takes the place of this one's, if it keeps the same statistics: a policy for any
                other, a linear rule for one with the same `ridge`, or a rule for one of its kind.

        Returns:
            The copy.
        """
        data, rule = self._plain_state(), self.rule if rule is None else rule
        if _statistics(rule) != _statistics(self.rule):
            raise ValueError(
                f"rule {checks.describe(rule)} does not keep the statistics of {self.rule!r}:"
                " make a new Bandit, and warm_start it from the log"
            )
        data["settings"]["rule"] = _json.encode(rule)
        return self._from_plain_state(data, checks.seed(seed), rule)

    def _plain_state(self, compact: bool = False) -> dict[str, Any]:
        settings = dict(self._settings)
        if compact:
            settings["lineage"] = os.urandom(16).hex()
        state, arms = self._save(settings["lineage"] if compact else None)
        settings |= {name: _json.encode(settings[name]) for name in ("rule", "alpha")}
        header = {"format": _FORMAT, "version": _VERSION, "arms": self._labels[:arms]}
        return header | {"settings": settings, "state": state}

    @classmethod
    def _from_plain_state(cls, data: Any, seed: int | None, rule: Any = None) -> Self:
        """Without a seed it resumes the saved stream."""
        if not isinstance(data, dict) or data.get("format") != _FORMAT:
            raise ValueError("this is not a saved Bandit")
        if data.get("version") not in (1, _VERSION):
            raise ValueError(
                f"this bandit was saved in version {data.get('version')} of the format, "
                f"but tdzero {_core.__version__} reads up to version {_VERSION}"
            )
        try:
            saved = {"window": _WINDOW, "arm_width": 0} | data["settings"]
            fields = _json.without_none
            if rule is not None and fields(_json.encode(rule)) != fields(saved["rule"]):
                raise ValueError(f"rule must be the one that was saved, {saved['rule']}")
            rule = _json.decode(saved["rule"]) if rule is None else rule
            names = ("features", "init", "samples", "lineage", "window", "arm_width")
            settings = {name: saved[name] for name in names}
            settings |= {"rule": rule, "alpha": _json.decode(saved["alpha"])}
            if "arm_names" in saved:
                settings["arm_names"] = list(map(str, saved["arm_names"]))
            return cls._made(list(data["arms"]), settings, seed, {**data["state"]}, None)
        except (KeyError, TypeError) as error:
            raise ValueError(f"the saved bandit is damaged: {error!r}") from None

    def _saved_state(self) -> dict[str, Any]:
        return {"state": self._plain_state(), "rule": self.rule, "resume": True}

    def __getstate__(self) -> dict[str, Any]:
        # A pickle starts a new random stream, so that workers do not choose alike.
        return super().__getstate__() | {"resume": False}

    @classmethod
    def _from_saved_state(cls, state: dict[str, Any]) -> Self:
        seed = None if state["resume"] else checks.seed(None)
        return cls._from_plain_state(state["state"], seed, state["rule"])

    def __repr__(self) -> str:
        return f"<Bandit: {self.rule!r} on {self._on_offer()!r}, {self.pulls:,} pulls>"


def _statistics(rule: object) -> object:
    """Equal for two rules if either can go on from what the other has learned."""
    if isinstance(rule, rules.Forgetful):
        return dataclasses.replace(rule, rule=Greedy()), _statistics(rule.rule)  # type: ignore[type-var]
    if isinstance(rule, LinearRule):
        return LinearRule, rule.ridge
    if isinstance(rule, Thompson):
        return Thompson, rule.model or "beta"
    return Policy if isinstance(rule, Policy) else type(rule)


def _by_arm(arms: list[Any], table: Floats) -> Any:
    if table.ndim == 1:
        return dict(zip(arms, table.tolist(), strict=True))
    # Row by row, since Ctrl-C would have to wait for one `tolist` of them all.
    return [dict(zip(arms, row.tolist(), strict=True)) for row in table]


__getattr__ = former_names(__name__)
