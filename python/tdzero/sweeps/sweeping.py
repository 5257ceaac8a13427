"""Running a sweep."""

import os
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing
from typing import Any

import numpy as np

from .. import _core, bandits
from .._base import checks
from .._base.progress import Progress
from ..envs.resolve import as_environment
from ..errors import attach_result
from ..schedules import steps_or_episodes
from ..training.batch import EPISODE_CAP, MAX_RUNS
from ..training.shipment import Shipment
from ..training.workers import PIECES, Workers, checked_executor
from .folder import Folder
from .settings import Setting, naming_errors, settings
from .status import WAITING
from .studies import AgentStudy, BanditStudy, Block, Outcome, Study
from .table import OTHER_COLUMNS, Sweep

_LARGEST_PIECE = 4096
"""The most runs in a piece, which bounds the memory of one call of the engine."""


def sweep(
    agents: Any,
    env: Any,
    grid: Any = None,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    runs: int = 10,
    seed: int | None = None,
    metrics: Mapping[str, Callable[[Any], Any]] | None = None,
    executor: Any = None,
    folder: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    state: Callable[[Any], Any] | None = None,
    action_mask: bool | None = None,
    episode_cap: int = EPISODE_CAP,
    progress: bool | None = None,
) -> Sweep:
    """Train every setting on the same seeds, and keep a few numbers from each run.

    Run i of a setting is run i of `td.train` or `td.bandits.simulate` with that seed. A run that
    diverges, whose episode passes `episode_cap`, or that stops finishing episodes is marked, and
    the others go on.

    Args:
        agents: An agent or a bandit rule, a list of them, or a dict of them by name.
        env: An environment, or a problem of `td.bandits`.
        grid: A dict of lists, for every combination, or a list with a dict for each setting. Names
            are the agent's parameters, and may reach into them, as "policy.epsilon" and
            "params.loss_rate" do. "env.params.price" is one of a simulator's `params`.
        steps: The budget of each run. Give this or `episodes`.
        episodes: The budget of each run, in episodes.
        runs: The runs of each setting.
        seed: Decides everything. With None, the result records the one that was drawn.
        metrics: More metrics by name. Each takes the `Result` of one run, and gives a number.
        executor: A `concurrent.futures.Executor` or a Dask client, to run the pieces on.
        folder: Where to keep each finished piece. The same call then plays one stored run again
            as a check, and after that only the rest. `td.load(folder)` reads the finished rows.
        threads: By default, every core, or with an executor one for each piece.
        state: A function from an observation to the state that agents learn from, as in `train`.
        action_mask: As in `td.train`.
        episode_cap: With `episodes=`, a run whose episode passes so many steps is `endless`.
        progress: Whether a long call draws a bar. By default it does in terminals and notebooks.

    Returns:
        The metrics of every run of every setting.

    Any exception that stops the sweep, Ctrl-C included, has the work so far in its `.result`.

    >>> grid = {"alpha": [0.01, 0.5]}
    >>> table = td.sweep(td.Sarsa(), td.envs.CliffWalking(), grid, episodes=100, seed=0)
    >>> table["returns"].shape
    (2, 10)
    >>> table.best("final_returns").parameters
    {'alpha': 0.5}
    """
    unit, length = steps_or_episodes(steps, episodes, least=1)
    runs = checks.count("runs", runs, 1, MAX_RUNS)
    if executor is not None:
        executor, threads = checked_executor(executor), 1 if threads is None else threads
    threads = checks.threads(threads)
    store = None if folder is None else Folder(folder)
    seed = store.seed if store and seed is None else seed
    study = _study(env, unit, length, checks.seed(seed), episode_cap, metrics, action_mask, state)
    chosen = settings(agents, grid, study.options)
    _check(study, chosen)
    total, width = len(chosen) * runs, len(study.metrics)
    _core.ensure_memory(total * (8.0 * width + 4), f"a table of {total:,} runs", "lower runs")
    bar = Progress(total, "runs", progress)
    out = Outcome.blank(total, width)
    table = Sweep(chosen, study.metrics, *out, unit, length, study.seed)
    if store:
        store.claim(study, chosen, runs)
        store.restore(out)

    size = _LARGEST_PIECE
    if executor is not None or folder is not None:
        size = min(size, max(total // PIECES, study.min_piece, 2 * threads - 1))
        size += -size % threads
    pieces = _pieces(out.status == WAITING, size)
    done = total - sum(map(len, pieces))

    def finish(piece: range, outcome: Outcome) -> None:
        nonlocal done
        out.fill(piece, outcome)
        if store:
            store.write(piece, outcome)
        done += len(piece)
        bar(done)

    def play_again(row: int) -> Outcome:
        blocks = _blocks(chosen, runs, rows := range(row, row + 1))
        if executor is None:
            return study.outcome_of(blocks, 1)
        # On a worker, since users' code and networks may give other bits on this machine.
        return dict(_distribute(executor, study, [(rows, blocks)], 1))[rows]

    if store:
        store.verify(study, chosen, out, play_again)
    work = ((piece, _blocks(chosen, runs, piece)) for piece in pieces)
    try:
        with bar:
            if executor is not None:
                with closing(_distribute(executor, study, work, threads)) as outcomes:
                    for piece, outcome in outcomes:
                        finish(piece, outcome)
            else:
                for piece, blocks in work:
                    part = out.part(piece.start, piece.stop)
                    study.play(blocks, part, threads, lambda more: bar(done + more))
                    finish(piece, part)
    except BaseException as error:
        attach_result(error, table)
        raise
    return table


def _distribute(
    executor: Any, study: Study, pieces: Iterable[tuple[range, list[Block]]], threads: int
) -> Generator[tuple[range, Outcome], None, None]:
    """Each piece's rows and outcome, as it comes back. Closing this cancels the rest."""
    with Workers(executor, study) as workers:
        for rows, blocks in pieces:
            workers.submit(rows, _play_piece, (blocks, threads))
        for rows, outcome, error in workers.replies():
            if error is not None:
                raise error
            yield rows, outcome


def _play_piece(shipment: Shipment, piece: tuple[list[Block], int]) -> Outcome:
    study: Study = shipment.value
    return study.outcome_of(*piece)


def _study(
    env: Any,
    unit: str,
    length: int,
    seed: int,
    cap: object,
    metrics: Any,
    action_mask: object,
    state: Any,
) -> Study:
    if isinstance(env, bandits.Problem):
        if unit != "steps":
            raise TypeError("a bandit has no episodes: give steps=")
        if metrics is not None:
            raise TypeError("the metrics of a bandit are reward and regret: leave out metrics")
        if state is not None:
            raise TypeError("a bandit has no observations: leave out state")
        return BanditStudy(env, unit, length, seed)
    metrics = {} if metrics is None else metrics
    if not isinstance(metrics, Mapping) or not all(
        isinstance(name, str) and callable(metric) for name, metric in metrics.items()
    ):
        raise TypeError(
            'metrics must be a dict of functions by name, as in {"gap": td.Result.gap},'
            f" not {checks.describe(metrics)}"
        )
    cap = checks.count("episode_cap", cap)
    return AgentStudy(
        as_environment(env, action_mask, state=state), unit, length, seed, cap, dict(metrics)
    )


def _check(study: Study, chosen: list[Setting]) -> None:
    """Find a mistake in the last setting before the first has run."""
    columns = [*set().union(*(setting.parameters for setting in chosen)), *OTHER_COLUMNS]
    for name in study.metrics:
        if name in columns:
            raise ValueError(f"the table already has a column {name!r}: rename that metric")
        columns.append(name)
    for setting in chosen:
        with naming_errors(setting.parameters):
            study.check(setting)


def _pieces(waiting: checks.Booleans, size: int) -> list[range]:
    """Stretches of the table's rows that are still to do, of at most `size` each."""
    edges = np.flatnonzero(np.diff(waiting, prepend=False, append=False)).reshape(-1, 2).tolist()
    return [range(row, min(row + size, b)) for a, b in edges for row in range(a, b, size)]


def _blocks(chosen: list[Setting], runs: int, piece: range) -> list[Block]:
    return [
        Block(chosen[i], range(max(piece.start - i * runs, 0), min(piece.stop - i * runs, runs)))
        for i in range(piece.start // runs, (piece.stop - 1) // runs + 1)
    ]
