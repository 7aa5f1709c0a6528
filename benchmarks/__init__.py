"""Timings beside the peers, and simulations of the guarantees. Run `python -m benchmarks --help`."""
