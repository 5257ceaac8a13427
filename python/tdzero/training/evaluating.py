"""Evaluating runs as they train."""

from typing import Any

from .monitor import Monitor
from .rollouts import _check_normalisation, limited, play


class Evaluator:
    """Measures the runs of a result that is being trained, for its monitor."""

    def __init__(self, result: Any, monitor: Monitor) -> None:
        self._monitor, self._env = monitor, monitor.evaluation_env or result.env
        self._exact = None
        if monitor.is_exact_on(self._env):
            # The solvers are slow to import.
            from .exact import Exact

            self._exact = Exact(self._env, result.agent, "evaluate_exactly")

    def __call__(self, at: int, runs: dict[int, Any]) -> None:
        """Evaluate some results of one run each, given by the run's number."""
        monitor = self._monitor
        if self._exact is not None:
            measures = {"gap": self._exact.gaps, "value_error": self._exact.value_errors}
            for name in measures.keys() - monitor.refusals.keys():
                try:
                    found = measures[name](runs.values()).tolist()
                except ValueError as error:
                    # Training goes on, and the error waits for whoever reads that curve.
                    monitor.refusals[name] = str(error)
                else:
                    monitor.add(name, at, dict(zip(runs, found, strict=True)))
        monitor.add("returns", at, {n: self._mean_return(n, run) for n, run in runs.items()})

    def _mean_return(self, number: int, run: Any) -> float:
        """Each evaluation of a run has the same seed."""
        monitor, env, batch, (position,) = self._monitor, self._env, run._batch, run._chosen
        learned, template = batch.statistics(position), None
        if monitor.evaluation_env is None:
            template = batch.instances.template_like(position)
        else:
            _check_normalisation(env, learned)
        env = limited(env, env.time_limit or monitor.evaluation_steps)
        how = {"statistics": learned, "template": template}
        played = play(env, run.policy, monitor.evaluation_episodes, run.seed, number, **how)
        return float(played.returns.mean())
