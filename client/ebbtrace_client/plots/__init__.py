"""Pictures of a model, of its forecasts, and of one learner."""
