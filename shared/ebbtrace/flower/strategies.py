"""Flower's averaging strategies."""

from flwr.serverapp.strategy import FedAdam, FedAvg, FedProx, Strategy
from flwr.serverapp.strategy.fedopt import FedOpt

__all__ = ["FedAdam", "FedAvg", "FedOpt", "FedProx", "Strategy"]
