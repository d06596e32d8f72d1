"""The newest shared model that a device has been sent, kept for starts without a network."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from .bundle import Bundle
from .link import Setback
from .offers import signed_model
from .sealing import InputError, PathLike, read_file, seal, unseal, write_file

_KEPT_MODEL = "model.json"


class Kept(NamedTuple):
    bundle: Bundle
    tag: str | None = None
    """The gateway's name for the model, unless that has to be fetched anew."""


def newest(bundle: Bundle, store: PathLike) -> Bundle:
    """Give `bundle` with the model that `contribute` has kept in `store`, or else as it is."""
    if not isinstance(bundle, Bundle):
        raise InputError('The first argument of newest is not a bundle. Give Bundle("bundle").')
    return kept_model(bundle, Path(store)).bundle


def kept_model(bundle: Bundle, store: Path) -> Kept:
    # A model that is damaged, foreign or older than the bundle must not stop an app from starting.
    with suppress(InputError, Setback):
        stored = unseal("kept-model", read_file(store / _KEPT_MODEL, ""), _KEPT_MODEL, "")
        model = signed_model(stored, bundle.manifest.get("gateway", {}))
        return Kept(bundle.with_model(model), stored["tag"])
    return Kept(bundle)


def keep_model(bundle: Bundle, store: Path, fields: Any, tag: str | None) -> Kept:
    """Keep a model that is signed, fits the bundle and is no older than the last."""
    model = signed_model(fields, bundle.manifest["gateway"])
    try:
        adopting = kept_model(bundle, store).bundle.with_model(model)
    except InputError as error:
        raise Setback("refused", str(error)) from error
    signed = {name: fields[name] for name in ("model", "signature")}
    write_file(store / _KEPT_MODEL, seal("kept-model", signed | {"tag": tag}))
    return Kept(adopting, tag)
