"""One module for each group of jobs. Its `rows()` yields `harness.Comparison`s."""
