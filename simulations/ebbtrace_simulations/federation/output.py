"""A simulation as a table, a plot and files."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ebbtrace.choices import CLASS_SIZE
from ebbtrace.cli.display import show_table
from ebbtrace.model.file import save_model
from ebbtrace.storage.outputs import replacing, write_bytes
from ebbtrace_simulations.federation.next_weeks import NextWeeks
from ebbtrace_simulations.federation.simulation import Simulation

# Label, colour and dashes. Most colours are Okabe and Ito's, and dashes tell them apart too.
_ROWS: dict[str, tuple[str, str, Any]] = {
    "alone": ("Each school alone", "#d55e00", ":"),
    "private": ("Private", "#cc79a7", (0, (1, 3))),
    "private_tuned": ("Private and tuned", "#e69f00", (0, (6, 2, 1, 2, 1, 2))),
    "devices": ("Devices", "#882255", (0, (3, 1, 1, 1))),
    "fedavg": ("Flower's FedAvg", "#56b4e9", (0, (1, 1))),
    "fedprox": ("Flower's FedProx", "#56b4e9", (0, (4, 4))),
    "fedadam": ("Flower's FedAdam", "#999999", (0, (8, 2))),
    "federated": ("Federated", "#0072b2", "-"),
    "federated_tuned": ("Federated and tuned", "#009e73", "-."),
    "central": ("Pooled", "#000000", "--"),
}


def style_of(row: str) -> tuple[str, str, Any]:
    """Give a row's label, colour and dashes. A strategy of the user's own has its class's name."""
    return _ROWS.get(row, (row, "#999999", (0, (2, 2))))


def show(simulation: Simulation) -> None:
    for weeks in simulation.next_weeks:
        _show_next_weeks(weeks)
    if simulation.setting["most_classes"] and not simulation.next_weeks:
        print(
            f"No class's next weeks were forecast. That takes {CLASS_SIZE} learners who are held "
            "out whole, with several answers each."
        )
    folds, split = simulation.setting["folds"], simulation.setting["split"]
    print(
        "{learners:,} learners and {answers:,} answers in {schools:,} schools. "
        "On held-out answers".format_map(simulation.setting)
        + f", by {split}" * (split in ("time", "question"))
        + (f", in {folds} folds:" if folds > 1 else ":")
    )
    show_table(
        ("Training", "AUC", "Log loss", "Epsilon"),
        (
            (style_of(row)[0], scores["auc"], scores["log_loss"], scores.get("epsilon"))
            for row, scores in simulation.scores.items()
            if scores
        ),
    )
    if not simulation.scores["private"]:
        print("A private federation needs three schools or more to answer in each round.")
    if devices := simulation.scores.get("devices"):
        _show_devices(devices)
    if "true" in simulation.findings:
        _show_recovery(simulation.findings)
    for name, found in simulation.findings.items():
        if verdict := found.get("verdict"):
            parts = [part for part in ("forgetting", "transfer") if verdict[part]["supported"]]
            edges = f", with {len(found['edges'])} edges" * bool(found["edges"])
            supported = " and ".join(parts) or "neither forgetting nor transfer"
            whose = "devices'" if name == "devices" else _label(name).lower()
            print(f"The {whose} model's verdict supports {supported}{edges}.")
    if folds > 1:
        print("The models, their verdicts and any classes are those of the last fold.")


def _show_devices(scores: Mapping[str, Any]) -> None:
    reports = "{devices:,} devices each reported in {mean_reports:.0f} of {rounds} rounds"
    print(f"{reports.format_map(scores)}, on average.")
    print(f"They began with a new model, whose log loss is {scores['new']['log_loss']:.4f}.")
    if scores["devices"] < scores["least_devices"]:
        print(
            "That is too few learners for devices alone. A real run waits for {least_devices:,}, "
            "as fewer may teach the model nothing through the noise.".format_map(scores)
        )


def _show_next_weeks(weeks: NextWeeks) -> None:
    seen, classes, new = weeks["fifths_seen"], weeks["classes"], weeks["new_items"]
    print(
        f"A class of {CLASS_SIZE} has done {seen}/5 of its course, and forecasts the next fifth.\n"
        f"Over {classes} held-out class{'es' * (classes > 1)}"
        + (":" if new is None else f", with {new:.0%} of those answers on items new to the class:")
    )
    show_table(
        ("Training", "AUC", "Log loss", "Fall in log loss (95% interval)"),
        (
            (
                "The class alone" if row == "alone" else _label(row),
                scores["auc"],
                scores["log_loss"],
                (gain := scores["log_loss_gain"])
                and "{mean:.3f} ({low:.3f} to {high:.3f})".format_map(gain),
            )
            for row, scores in weeks["scores"].items()
        ),
    )


def _show_recovery(findings: dict[str, dict[str, Any]]) -> None:
    labels, every = [*map(_label, findings)], findings.values()
    edges = dict.fromkeys(tuple(edge) for found in every for edge in found["edges"])
    print("Which concepts teach others:")
    show_table(
        ("Practising", "Teaches", *labels),
        ((*edge, *("yes" if [*edge] in f["edges"] else "no" for f in every)) for edge in edges),
    )
    print("How much of a fresh gain is forgotten in a day:")
    show_table(
        ("Concept", *labels),
        (
            (concept, *((found["forgetting"] or {}).get(concept) for found in every))
            for concept in findings["true"]["forgetting"]
        ),
    )


def _label(name: str) -> str:
    return "True" if name == "true" else _ROWS[name][0]


def write(simulation: Simulation, folder: Path) -> list[Path]:
    model, plot, results = (folder / name for name in ("model.ebb", "rounds.png", "results.json"))
    with replacing(plot) as draft:
        _plot(simulation).savefig(draft, format="png", dpi=150)
    save_model(simulation.model, model)
    write_bytes(results, json.dumps(simulation.summary(), indent=2).encode())
    private = folder / "private.ebb"
    if simulation.private_model is None:
        # An earlier run's model must not pass for this one's.
        private.unlink(missing_ok=True)
        return [model, plot, results]
    save_model(simulation.private_model, private)
    return [model, private, plot, results]


def _plot(simulation: Simulation) -> Figure:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for row, scores in simulation.scores.items():
        label, colour, dashes = style_of(row)
        if row == "federated":
            losses = [after["log_loss"] for after in simulation.by_round]
            axes.plot(range(1, len(losses) + 1), losses, ".-", label=label, color=colour)
        elif scores:
            axes.axhline(scores["log_loss"], label=label, color=colour, linestyle=dashes)
    axes.set(xlabel="Round", ylabel="Log loss on held-out answers (lower is better)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    return figure
