"""Features, one kind to a file. Each is made from its description, and has:

- a call, from one point to a dense vector;
- `divisor`, what a scaled step size is divided by;
- `unit_weights`, which a number given as `init` multiplies.
"""

from .. import twin


def of(description):
    return twin("features", description)(description)
