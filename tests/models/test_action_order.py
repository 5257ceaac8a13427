import tdzero as td


def test_numbers_offered_by_a_function_become_columns_in_order():
    def outcomes(state, action):
        yield 1.0, action % 3, float(action), False

    model = td.MDP.explore(2, lambda state: [3, 1] if state == 2 else [0, 2], outcomes)
    assert model.actions == [0, 1, 2, 3]
    assert model.outcomes(2, 3) == [(1.0, 0, 3.0, False)]
