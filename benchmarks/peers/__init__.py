"""The loops that an expert would write in Numba or JAX, for tdzero to be timed against."""
