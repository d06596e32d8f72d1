"""Federated, on-device knowledge tracing with a small ODE whose parameters mean something.

Each name is imported on first use, so that `import ebbtrace` does not wait for torch. Editors and
type checkers read the same names from `__init__.pyi`.
"""

from importlib import import_module

_HOMES = {
    "InputError": "ebbtrace.errors",
    "KnowledgeTracer": "ebbtrace_simulations.baselines.estimator",
    "Log": "ebbtrace.logs.log",
    "Model": "ebbtrace.model.model",
    "RunError": "ebbtrace.errors",
    "audit": "ebbtrace.analysis.auditing",
    "check": "ebbtrace.logs.summary",
    "compare": "ebbtrace_simulations.baselines.comparison",
    "design": "ebbtrace_simulations.cohorts.planning",
    "draft_curriculum": "ebbtrace.curricula.draft",
    "estimate": "ebbtrace_simulations.federation.estimation",
    "evaluate": "ebbtrace.analysis.prediction",
    "export": "ebbtrace_client.device.export",
    "fit": "ebbtrace.training.fitting",
    "generate_cohort": "ebbtrace_simulations.cohorts.generator",
    "inspect": "ebbtrace.analysis.inspection",
    "issue_tickets": "ebbtrace_client.gateway.tickets",
    "load_benchmark": "ebbtrace_simulations.cohorts.datasets",
    "load_model": "ebbtrace.model.file",
    "mastery": "ebbtrace_client.mastery.table",
    "merge_curricula": "ebbtrace.curricula.merge",
    "new_model": "ebbtrace.training.starting",
    "plot": "ebbtrace_client.plots.drawing",
    "predict": "ebbtrace.analysis.prediction",
    "read_log": "ebbtrace.logs.reader",
    "report": "ebbtrace_client.report.page",
    "reproduce": "ebbtrace_simulations.reproductions.catalogue",
    "revoke_tickets": "ebbtrace_client.gateway.tickets",
    "save_model": "ebbtrace.model.file",
    "simulate": "ebbtrace_simulations.federation.simulation",
    "sweep": "ebbtrace_simulations.sweeps.sweeping",
    "tune": "ebbtrace_client.school.tuning",
    "weekly": "ebbtrace_client.weekly.routine",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'ebbtrace' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
