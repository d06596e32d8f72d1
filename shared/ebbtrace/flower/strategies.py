"""Flower's averaging strategies."""

from flwr.serverapp.strategy import FedAdam, FedAvg, FedProx

__all__ = ["FedAdam", "FedAvg", "FedProx"]
