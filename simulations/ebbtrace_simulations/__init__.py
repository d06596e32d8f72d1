"""Whole federations on one machine, generated cohorts, and benchmarks."""
