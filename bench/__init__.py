"""Benchmarks of the server beside its peers. Run them with ./dev bench."""
