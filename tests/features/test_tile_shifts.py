import numpy as np
import pytest

import tdzero as td


@pytest.mark.parametrize("tilings", [3, 6, 8, 15])
def test_every_tiling_cuts_every_dimension_somewhere_new(tilings):
    tiles = td.Tiles([0, 0, 0], [1, 1, 1], tiles=1, tilings=tilings)
    for axis in np.eye(3):
        line = np.outer((np.arange(tilings) + 0.5) / tilings, axis)
        assert len(np.unique(tiles(line), axis=0)) == tilings
