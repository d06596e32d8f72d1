"""A sweep's scores over its seeds."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

SCORE_NAMES = {
    "auc": "AUC",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "ece": "Calibration error",
}


def over_seeds(table: pd.DataFrame, score: str, settings: list[str]) -> pd.DataFrame:
    """Give each mean, and the half-width of its 95% t interval, which one seed leaves empty."""
    groups = table.groupby([*settings, "training"], sort=False, dropna=False)[score]
    found = groups.agg(["mean", "sem", "count"]).reset_index()
    margin = found["sem"] * stdtrit(np.maximum(found["count"] - 1, 1), 0.975)
    return found.assign(margin=margin)[[*settings, "training", "mean", "margin"]]


def less_pooled(table: pd.DataFrame, score: str, settings: list[str]) -> pd.DataFrame:
    """Take from each score the pooled model's on the same held-out answers."""
    pooled = table[score].where(table["training"] == "central")
    cells = [table[name] for name in (*settings, "seed")]
    return table.assign(
        **{score: table[score] - pooled.groupby(cells, dropna=False).transform("max")}
    )


def shown(value: object) -> str:
    return "not set" if value is pd.NA else f"{value:g}" if isinstance(value, float) else str(value)
