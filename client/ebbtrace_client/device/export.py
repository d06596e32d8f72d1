"""Writing the bundle for a model."""

from pathlib import Path
from typing import Any

from ebbtrace.choices import DEFAULT_TARGET, EngineName
from ebbtrace.engine.choice import on_engine
from ebbtrace.errors import InputError, RunError
from ebbtrace.federation.device_model import labels_of
from ebbtrace.federation.gateway_file import Gateway
from ebbtrace.federation.rounds.progress import Setting
from ebbtrace.lessons.carried import ITEM_IS_NEW, item_values
from ebbtrace.lessons.shown import MASTERY_DAYS
from ebbtrace.model.file import ModelSource, load_model
from ebbtrace.model.model import Model
from ebbtrace.model.revising import earlier_places
from ebbtrace.progress import logger
from ebbtrace.storage.outputs import PathLike
from ebbtrace_client.device.course import described
from ebbtrace_client.device.folder import MANIFEST, check_folder, replacing_folder
from ebbtrace_client.device.graphs.catalogue import NEED_CORRECTION, NEEDS_READOUT, build_graphs
from ebbtrace_client.device.graphs.choosing import WAIT_IF_RIGHT
from ebbtrace_client.device.graphs.inputs import state_fields
from ebbtrace_client.device.graphs.revision import REVISION, build_revision
from ebbtrace_client.device.graphs.rounds import tasks
from ebbtrace_client.device.graphs.rounds.catalogue import build_part_graphs
from ebbtrace_client.device.graphs.slots import slots_of
from ebbtrace_client.device.parity import Parity, measure_parity, varied_answers
from ebbtrace_client.device.part_parity import part_errors
from ebbtrace_client.device.personal import TUNING
from ebbtrace_client.device.revision_parity import revision_error
from ebbtrace_client.device.runtime.bundle import Bundle
from ebbtrace_client.device.runtime.sealing import checksum, seal
from ebbtrace_client.device.shipping import page_checksums, shipped_files

_CHECKED_ANSWERS = 200
_NAMES_SHOWN = 20
_TOLERANCE = Parity(forecast=1e-5, gradient=1e-4)
_HELPING_TOLERANCE = 1e-4
_NOT_WRITTEN = "so it was not written. Install the versions in constraints.txt, and export again."


@on_engine
def export(
    model: ModelSource,
    out: PathLike,
    *,
    gateway: PathLike | None = None,
    invitation: PathLike | None = None,
    force: bool = False,
    engine: EngineName | None = None,
) -> dict[str, Any]:
    """Write the folder that runs `model` on a device, without what few learners met.

    `out` is the folder, and `force` replaces a bundle that is there already.
    With a gateway's gateway.json as `gateway`, and the coordinator's `invitation`, the bundle can
    help to train the shared model.
    It logs a warning if the model is un-noised.
    """
    check_folder(Path(out), force)
    if bool(gateway) != bool(invitation):
        raise InputError(
            "--gateway and --invitation go together. Get invitation.json from the coordinator "
            "itself, since it holds the keys that keep a report from the gateway."
        )
    whole = load_model(model)
    model = whole.redacted()
    named = Gateway.read(Path(gateway), Path(invitation)) if gateway and invitation else None
    written = write_bundle(model, Path(out), named)
    _warn_of(model)
    return {
        "privacy": model.privacy.model_dump(),
        "concepts": len(model.curriculum.concepts),
        "concepts_left_out": len(whole.curriculum.concepts) - len(model.curriculum.concepts),
        "concepts_made_typical": len(model.publicity.rare),
        "items": len(model.curriculum.items),
        "items_left_out": len(whole.curriculum.items) - len(model.curriculum.items),
        "items_made_typical": len(set(model.curriculum.items) - model.common_items),
        **written,
    }


def _federation_facts(model: Model, gateway: Gateway) -> dict[str, object]:
    concepts, items = earlier_places(gateway.curriculum, model.curriculum)
    if max(concepts) < 0:
        raise InputError(
            "The model has none of the federation's concepts, which are like "
            f"{gateway.curriculum.concepts[0]!r}. Name them alike, or give this course's "
            "files."
        )
    return {
        "invitation_fingerprint": gateway.federation,
        "concepts_not_trained_yet": concepts.count(-1),
        "items_not_trained_yet": items.count(-1),
    }


def write_bundle(model: Model, out: Path, gateway: Gateway | None = None) -> dict[str, Any]:
    """Write the whole of `model`, and check the bundle against the package."""
    facts = _federation_facts(model, gateway) if gateway else {}
    setting, built, helping = gateway and tasks.setting_of(gateway), build_graphs(model), {}
    if gateway and setting:
        built |= build_part_graphs(setting)
        built[REVISION], revision = build_revision(model, gateway.curriculum)
        helping = _trusted(gateway) | {"parts": tasks.described(setting), "revision": revision}
    graphs = {name: graph.SerializeToString() for name, graph in built.items()}
    contents = {f"{name}.onnx": graph for name, graph in graphs.items()}
    contents |= shipped_files()
    contents[MANIFEST] = seal("bundle", _manifest(model, graphs) | helping)
    contents |= page_checksums(contents)

    with replacing_folder(out, contents) as draft:
        # The last bundle's graphs would stay, though they are of another model.
        optional = (draft / f"{name}.onnx" for name in (NEEDS_READOUT, *NEED_CORRECTION, REVISION))
        for path in (*optional, *draft.glob(f"{tasks.PREFIX}*.onnx")):
            if path.name not in contents:
                path.unlink(missing_ok=True)
        bundle = Bundle(draft)
        parity = measure_parity(model, bundle, varied_answers(model, _CHECKED_ANSWERS))
        if not all(found <= most for found, most in zip(parity, _TOLERANCE, strict=True)):
            raise RunError(
                f"The bundle differs from the package by {parity.forecast:.1e} in forecasts and "
                f"{parity.gradient:.1e} in gradients, {_NOT_WRITTEN}"
            )
        if gateway and setting:
            _check_helping(model, gateway, setting, bundle)
    return {
        **facts,
        "bytes": sum(map(len, contents.values())),
        "forecast_error": parity.forecast,
        "gradient_error": parity.gradient,
    }


def _check_helping(model: Model, gateway: Gateway, setting: Setting, bundle: Bundle) -> None:
    errors = {f"a device's part of {task!r}": e for task, e in part_errors(setting, bundle).items()}
    errors["forecasts under a federation's model"] = revision_error(model, gateway, bundle)
    for what, error in errors.items():
        if not error <= _HELPING_TOLERANCE:
            raise RunError(
                f"The bundle differs from the package by {error:.1e} in {what}, {_NOT_WRITTEN}"
            )


def _warn_of(model: Model) -> None:
    if model.privacy.kind == "un-noised":
        logger.warning(
            "This model is un-noised: it has no privacy guarantee. For devices outside the "
            "school, export a federation's shared.ebb."
        )
    if names := model.publicity.unvouched(model.curriculum.concepts):
        logger.warning(
            "The bundle names %s%s, but an earlier ebbtrace did not record how many learners met "
            "each. If a name could give a learner away, run `ebbtrace fit` again and export that.",
            ", ".join(map(repr, names[:_NAMES_SHOWN])),
            " and others that `ebbtrace inspect` lists" if names[_NAMES_SHOWN:] else "",
        )


def _trusted(gateway: Gateway) -> dict[str, Any]:
    fields = gateway.model_dump(mode="json", exclude={"curriculum"})
    return {"federation": gateway.federation, "gateway": fields}


def _manifest(model: Model, graphs: dict[str, bytes]) -> dict[str, Any]:
    typical, *known = item_values(model).tolist()
    return {
        **labels_of(model),
        "concepts": model.curriculum.concepts,
        "items": dict(zip(model.curriculum.items, known, strict=True)),
        "course": described(model.curriculum),
        "longest_wait": WAIT_IF_RIGHT,
        "typical_item": typical,
        "is_new_at": ITEM_IS_NEW,
        "state": state_fields(),
        "target": DEFAULT_TARGET,
        "mastery_days": MASTERY_DAYS,
        "tuning": TUNING,
        "graphs": {name: checksum(graph) for name, graph in graphs.items()},
        "slots": slots_of(model, graphs),
    }
