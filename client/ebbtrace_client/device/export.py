"""Writing the bundle for a model."""

from pathlib import Path
from typing import Any

from ebbtrace.choices import DEFAULT_TARGET, EngineName
from ebbtrace.engine.choice import on_engine
from ebbtrace.errors import RunError
from ebbtrace.lessons.shown import MASTERY_DAYS
from ebbtrace.model.file import ModelSource, load_model
from ebbtrace.model.model import Model
from ebbtrace.storage.outputs import PathLike
from ebbtrace_client.device.folder import MANIFEST, check_folder, replacing_folder
from ebbtrace_client.device.graphs.catalogue import build_graphs
from ebbtrace_client.device.graphs.inputs import item_values, state_fields
from ebbtrace_client.device.parity import Parity, measure_parity, varied_answers
from ebbtrace_client.device.personal import TUNING
from ebbtrace_client.device.runtime.bundle import Bundle
from ebbtrace_client.device.runtime.sealing import checksum, seal
from ebbtrace_client.device.shipping import shipped_files

_CHECKED_ANSWERS = 200
_TOLERANCE = Parity(forecast=1e-5, gradient=1e-4)


@on_engine
def export(
    model: ModelSource, out: PathLike, *, force: bool = False, engine: EngineName | None = None
) -> dict[str, Any]:
    """Write the folder that runs `model` on a device, without the items that few learners met."""
    check_folder(Path(out), force)
    whole = load_model(model)
    model = whole.redacted()
    graphs = {name: graph.SerializeToString() for name, graph in build_graphs(model).items()}
    contents = {f"{name}.onnx": graph for name, graph in graphs.items()}
    contents |= shipped_files()
    contents[MANIFEST] = seal("bundle", _manifest(model, graphs))

    with replacing_folder(Path(out), contents) as draft:
        parity = measure_parity(model, Bundle(draft), varied_answers(model, _CHECKED_ANSWERS))
        if not all(found <= most for found, most in zip(parity, _TOLERANCE, strict=True)):
            raise RunError(
                f"The bundle differs from the package by {parity.forecast:.1e} in forecasts and "
                f"{parity.gradient:.1e} in gradients, so it was not written. "
                "Install the versions in constraints.txt, and export again."
            )
    return {
        "privacy": model.privacy.model_dump(),
        "concepts": len(model.curriculum.concepts),
        "items": len(model.curriculum.items),
        "items_left_out": len(whole.curriculum.items) - len(model.curriculum.items),
        "bytes": sum(map(len, contents.values())),
        "forecast_error": parity.forecast,
        "gradient_error": parity.gradient,
    }


def _manifest(model: Model, graphs: dict[str, bytes]) -> dict[str, Any]:
    typical, *known = item_values(model).tolist()
    return {
        **model.architecture.model_dump(),
        "privacy": model.privacy.model_dump(),
        "concepts": model.curriculum.concepts,
        "items": dict(zip(model.curriculum.items, known, strict=True)),
        "verdict": {part: model.support(part).model_dump() for part in ("forgetting", "transfer")},
        "typical_item": typical,
        "state": state_fields(),
        "target": DEFAULT_TARGET,
        "mastery_days": MASTERY_DAYS,
        "tuning": TUNING,
        "graphs": {name: checksum(graph) for name, graph in graphs.items()},
    }
