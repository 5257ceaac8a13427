"""Slow, obvious NumPy versions of what the engine does. Nothing here imports tdzero."""
