"""Side-by-side timings of tdzero and its peers: `python -m benchmarks [NAME ...]`."""
