"""Reaching the schools: TLS, the port, and the secure sum of each round."""
