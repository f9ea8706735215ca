"""Benchmarks: convene beside other orchestrators, and against its own speed and scale targets."""
