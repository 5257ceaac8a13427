"""Whatever is passed, a call gives an answer or a clear error, or goes on until Ctrl-C stops it."""

import contextlib
import functools
import inspect

import gymnasium
import matplotlib.pyplot as plt
import pytest
from hypothesis import strategies as st

import tdzero as td
from abuse import searching
from abuse.calls import FILE, NEVER_MADE, OBJECTS, calls, methods, public
from abuse.using import REFUSALS, use
from abuse.values import WRONG, in_place_of

# As a list, a dict, Gymnasium or `open` would raise.
ALSO_CLEAR = {"__getitem__": LookupError, "reset": gymnasium.error.Error}
ALSO_CLEAR |= dict.fromkeys(["load", "save", "sweep"], OSError)


def changes(function, valid):
    parameters = inspect.signature(function).parameters
    usual = {name: valid.get(name, parameter.default) for name, parameter in parameters.items()}
    each = {name: in_place_of(name, value) for name, value in usual.items()}
    names = st.lists(
        st.sampled_from(list(usual)), min_size=min(2, len(usual)), max_size=4, unique=True
    )
    return names.flatmap(lambda chosen: st.fixed_dictionaries({n: each[n] for n in chosen}))


def attempt(function, valid, changed):
    plt.close("all")
    with contextlib.suppress(*REFUSALS, ALSO_CLEAR.get(function.__name__, ())):
        use(function(**valid | changed))


def searches():
    plt.switch_backend("agg")
    found = {}
    for name, (function, valid) in calls().items():
        function(**valid)
        plt.close("all")
        if parameters := inspect.signature(function).parameters:
            found[name] = searching.Search(
                functools.partial(attempt, function, valid),
                changes(function, valid),
                [{parameter: wrong} for parameter in parameters for wrong in WRONG],
            )
    return found


@searching.on_linux
def test_no_arguments_cause_a_panic_an_abort_or_a_hang():
    assert searching.faults_of(__file__, examples=4) == []


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    """By name: the function, and what its valid call returns."""
    plt.switch_backend("agg")
    found = {}
    with contextlib.chdir(tmp_path_factory.mktemp("calls")):
        for name, (function, valid) in calls().items():
            found[name] = function, function(**valid)
            plt.close("all")
    # An animation warns if it was never drawn.
    found["plots.animate"][1].to_jshtml()
    return found


def test_every_public_name_and_method_is_in_the_table(answers):
    assert public().keys() - answers.keys() == NEVER_MADE
    kinds = {value for value in public().values() if isinstance(value, type)}
    kinds |= {type(returned) for _, returned in answers.values()}
    kinds |= {type(make()) for make, _ in OBJECTS.values()}
    tried = {getattr(function, "method", function).__qualname__ for function, _ in answers.values()}
    offered = {getattr(kind, name).__qualname__ for kind in kinds for name in methods(kind)}
    assert offered - tried == set()


def test_the_checks_on_loading_pass_every_valid_description(answers, tmp_path):
    described = [made for _, made in answers.values() if hasattr(made, "__post_init__")]
    holds_code = td.Rule | td.CustomPolicy | td.CustomFeatures | td.FittedQ
    plain = [x for x in described if not isinstance(x, holds_code)]
    assert len(plain) > 60
    td.save(plain, tmp_path / FILE)
    assert td.load(tmp_path / FILE) == plain


if __name__ == "__main__":
    searching.main(searches)
