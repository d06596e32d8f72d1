"""Accuracy against Best-LR on generated logs that are unlike the benchmarks."""

from typing import Any

import pandas as pd

from ebbtrace.progress import track
from ebbtrace_simulations.baselines.comparison import compare
from ebbtrace_simulations.cohorts.generator import generate_cohort


def _logs(seed: int) -> dict[str, pd.DataFrame]:
    # Rests of one to ten months, over which much of what was learned is lost.
    stretched = generate_cohort(seed=seed, forgetting=3).log
    start = stretched["time"].min()
    return {
        "few_long_histories": generate_cohort(20, 30, 2000, seed=seed).log,
        "drills": generate_cohort(200, 3, 400, seed=seed, items=30, item_memory=4).log,
        "items_seen_once": generate_cohort(seed=seed, items=20_000).log,
        "long_gaps": stretched.assign(time=start + 30 * (stretched["time"] - start)),
    }


def bench_unusual(seed: int) -> dict[str, dict[str, Any]]:
    """Held-out AUC of each model on each log."""
    logs, results = _logs(seed), {}
    for name in track(logs, "Comparing", len(logs)):
        scores = compare(logs[name], models=["ode", "best-lr"], seed=seed)["models"]
        results[name] = {model: found["auc"] for model, found in scores.items()}
    return results
