"""Small versioned JSON files: invitations, settings and the like."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from ebbtrace.errors import InputError
from ebbtrace.storage.outputs import write_bytes


class DamagedError(InputError):
    """A file is not what ebbtrace wrote."""


class Record(BaseModel):
    """Validated fields that cannot be reassigned. A field with an unknown name is refused."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Document(Record):
    """A versioned JSON file. To change its format, raise `version` and extend `migrated`."""

    version: int = 1

    def write(self, path: Path, mode: int = 0o666) -> None:
        write_bytes(path, self.model_dump_json(indent=2).encode() + b"\n", mode)

    @classmethod
    def read(cls, path: Path) -> Self:
        kind = cls.__name__.removesuffix("File").lower()
        if not path.is_file():
            raise InputError(f"There is no {kind} file at {path}. Check the path.")
        try:
            fields = json.loads(path.read_bytes())
            newer = fields["version"] > cls.model_fields["version"].default
            fields = cls.migrated(fields)
        except (ValueError, KeyError, TypeError, RuntimeError) as error:
            raise DamagedError(f"{path} is not an ebbtrace {kind} file, or is damaged.") from error
        # Another kind of file has versions of its own, and only other fields.
        named = fields.keys() - {"version"}
        if (
            "format" in cls.model_fields
            and fields.get("format") != cls.model_fields["format"].default
        ):
            raise DamagedError(f"{path} is not an ebbtrace {kind} file.")
        if newer and not (named and named.isdisjoint(cls.model_fields)):
            raise InputError(f"{path} was written by a newer ebbtrace. Upgrade this one.")
        with explaining(f"{path} is not a valid {kind} file", DamagedError):
            return cls.model_validate(fields)

    @classmethod
    def read_kept(cls, path: Path, remedy: Callable[[], str]) -> Self:
        """Read a file that a folder must hold. If it is lost, the error ends with the `remedy`."""
        if not path.exists():
            raise DamagedError(f"{path} is missing. {remedy()}")
        try:
            return cls.read(path)
        except DamagedError as error:
            raise DamagedError(f"{error} {remedy()}") from error

    @classmethod
    def migrated(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Convert the fields of any earlier version to those of today's version."""
        return fields


@contextmanager
def explaining(problem: str, kind: type[InputError] = InputError) -> Iterator[None]:
    """Turn a failed validation into one line for the user."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        parts = [problem, *map(str, first["loc"]), first["msg"].removeprefix("Value error, ")]
        raise kind(f"{': '.join(parts)}.") from error
