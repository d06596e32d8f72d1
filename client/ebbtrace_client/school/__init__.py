"""A school's side of a federation: joining, taking part in a run, and tuning its model."""
