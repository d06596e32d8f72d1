"""A trained model under a later edition of its curriculum. No answers are read."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from ebbtrace.errors import InputError
from ebbtrace.model.curriculum import Curriculum, Stated
from ebbtrace.model.model import Model
from ebbtrace.model.publicity import Publicity
from ebbtrace.model.transfer import reconciled
from ebbtrace.names import as_listed, item_key
from ebbtrace.progress import logger


def revised(model: Model, edition: Curriculum) -> Model:
    """Keep what `model` has learned, by name. What its last table listed and this does not, goes.

    The label stays, as the result is made from the model and a public table alone.
    """
    model = _respelt(model, edition)
    old, stated = model.curriculum, model.curriculum.stated
    if set(old.concepts).isdisjoint(edition.concepts):
        raise InputError(
            "The model has none of this curriculum's concepts. Its own are like "
            f"{old.concepts[0]!r}. Name them alike, or leave out --from."
        )
    concepts = _left(old.concepts, stated.concepts, edition.concepts, "concepts")
    items = _left(old.items, stated.items, edition.items, "questions")
    curriculum = edition.including(concepts, items).linking(old.links)

    # An item that no answer has moved takes what is now stated of it.
    is_moved = model.moved_items().tolist()
    moved = {name for name, yes in zip(old.items, is_moved, strict=True) if yes}
    if readout := model.readout:
        gone = set(old.concepts).difference(curriculum.concepts)
        readout = readout.without(gone) if gone else readout
        # The checksum stays, so that a log is still known for the one that it was fitted to.
        kept = readout.with_only(curriculum.items).items
        readout = readout.model_copy(update={"items": kept})
    model = replace(
        model.with_only(moved).laid_out_as(curriculum),
        readout=readout,
        common_items=model.common_items.intersection(curriculum.items),
        publicity=model.publicity.with_only(curriculum.concepts).listing(edition.concepts),
    )
    return reconciled(model)


def earlier_places(old: Curriculum, edition: Curriculum) -> tuple[list[int], list[int]]:
    """Give the place in `old` of each concept and item of `edition`, or -1 for one that is new."""

    def places(names: Iterable[str], among: Iterable[str], spelt: dict[str, str]) -> list[int]:
        found = {spelt.get(name, name): place for place, name in enumerate(among)}
        return [found.get(name, -1) for name in names]

    concepts, items = _spellings(old, edition)
    return places(edition.concepts, old.concepts, concepts), places(edition.items, old.items, items)


def _left(
    known: tuple[str, ...], listed: Iterable[str], now: Iterable[str], what: str
) -> tuple[str, ...]:
    if withdrawn := set(listed).difference(now):
        logger.warning(
            "The table no longer lists %d of the model's %s, such as %r, so those are taken out.",
            *(len(withdrawn), what, min(withdrawn)),
        )
    return tuple(name for name in known if name not in withdrawn)


def _respelt(model: Model, edition: Curriculum) -> Model:
    """Spell the model's names as `edition` does, where they are the same but for case or spaces."""
    old = model.curriculum
    concepts, items = _spellings(old, edition)

    def of_concepts(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(concepts.get(name, name) for name in names)

    def of_items(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(items.get(name, name) for name in names)

    stated = {
        "concepts": of_concepts(old.stated.concepts),
        "items": of_items(old.stated.items),
        "difficulties": _renamed(old.stated.difficulties, items),
    }
    curriculum = Curriculum(
        concepts=of_concepts(old.concepts),
        items=of_items(old.items),
        links={items.get(item, item): of_concepts(own) for item, own in old.links.items()},
        stated=Stated.model_validate(stated),
    )
    readout = model.readout and model.readout.model_copy(
        update={
            "concepts": _renamed(model.readout.concepts, concepts),
            "items": _renamed(model.readout.items, items),
        }
    )
    return replace(
        model,
        curriculum=curriculum,
        readout=readout,
        common_items=frozenset(of_items(model.common_items)),
        publicity=Publicity(**{kind: frozenset(of_concepts(own)) for kind, own in model.publicity}),
    )


def _spellings(old: Curriculum, edition: Curriculum) -> tuple[dict[str, str], dict[str, str]]:
    concepts = as_listed(edition.concepts, old.concepts)
    return _spelling(concepts), _spelling(as_listed(edition.items, old.items, item_key))


def _spelling(found: dict[str, str]) -> dict[str, str]:
    """Turn new names' old spellings round. An old name that is still listed as it is stays so."""
    return {old: new for new, old in found.items() if old not in found}


def _renamed(values: Mapping[str, object], names: dict[str, str]) -> dict[str, object]:
    return {names.get(name, name): value for name, value in values.items()}
