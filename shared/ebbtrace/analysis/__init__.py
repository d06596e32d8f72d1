"""Asking a model or a log a question: forecasts, parameters and the audit."""
