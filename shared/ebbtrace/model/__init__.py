"""The model's definition in plain torch: its parameters, state and step, and its file."""
