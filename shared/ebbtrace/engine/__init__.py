"""Running the model over histories: in plain torch by its definition, or by fused kernels."""
