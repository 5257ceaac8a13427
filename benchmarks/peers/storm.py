"""Storm's sound methods on models of the Quantitative Verification Benchmark Set."""

from functools import partial

import numpy as np
import stormpy
from scipy import sparse

SOUND_METHODS = ("topological", "optimistic_value_iteration", "sound_value_iteration")


class Protocol:
    """One PRISM model, built once for all of its properties."""

    def __init__(self, folder, name, constants, wanted):
        family = name.partition(".")[0]
        program = stormpy.parse_prism_program(folder / family / f"{name}.prism")
        text = (folder / family / f"{family}.props").read_text()
        properties = stormpy.parse_properties(text, program, property_filter=wanted)
        program, properties = stormpy.instantiate_constants(
            program, constants, properties=properties
        )
        self.formulas = {each.get_name(): each.get_raw_formula() for each in properties}
        self.model = stormpy.build_model(program, properties)
        self.start = self.model.initial_states[0]
        matrix = self.model.transition_matrix
        starts = np.cumsum([0] + [len(matrix.get_row(row)) for row in range(matrix.nr_rows)])
        columns, chances = zip(*((entry.column, entry.value) for entry in matrix), strict=True)
        self.P = sparse.csr_array((chances, columns, starts), (matrix.nr_rows, matrix.nr_columns))
        first = np.array(self.model.nondeterministic_choice_indices)
        self.states = np.repeat(np.arange(len(first) - 1), np.diff(first))
        self.actions = np.arange(len(self.states)) - first[self.states]

    def question(self, name):
        """The goals, the states to avoid, each pair's reward or None, and whether to minimise."""
        formula = self.formulas[name]
        path, rewards = formula.subformula, None
        goals = self._where(path.right_subformula if path.is_until_formula else path.subformula)
        allowed = self._where(path.left_subformula) if path.is_until_formula else True
        if formula.is_reward_operator_formula:
            given, rewards = (
                self.model.reward_models[formula.reward_name],
                np.zeros(len(self.states)),
            )
            if given.has_state_rewards:
                rewards += np.array(given.state_rewards)[self.states]
            if given.has_state_action_rewards:
                rewards += given.state_action_rewards
        return goals, ~(goals | allowed), rewards, "min" in str(formula.optimality_type).lower()

    def solvers(self, name):
        """Each gives the start's value, to Storm's default relative precision of 1e-6."""
        return {
            f"Storm {method.replace('_', ' ')}": partial(self._solve, name, method)
            for method in SOUND_METHODS
        }

    def _solve(self, name, method):
        environment = stormpy.environments.sound()
        chosen = getattr(stormpy.environments.MinMaxMethod, method.upper())
        environment.solver().min_max().method = chosen
        result = stormpy.model_checking(self.model, self.formulas[name], environment=environment)
        return result.get_value(self.start)

    def _where(self, formula):
        mask = np.zeros(self.model.nr_states, dtype=bool)
        mask[list(stormpy.model_checking(self.model, formula).get_truth_values_vector())] = True
        return mask
