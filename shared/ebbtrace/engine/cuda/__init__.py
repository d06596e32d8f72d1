"""The Triton engine: a fused kernel for the step and its adjoint, on a GPU."""
