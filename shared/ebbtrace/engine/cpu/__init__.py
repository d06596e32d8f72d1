"""The fused engine: numba kernels for the step, the correction and their adjoints."""
