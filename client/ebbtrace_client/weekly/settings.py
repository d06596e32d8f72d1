"""The options that a folder remembers, so that each question is answered once."""

import shlex
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from ebbtrace.choices import DEFAULT_TARGET, DateOrder, OrderKind, ReadOptions
from ebbtrace.errors import InputError
from ebbtrace.logs.linking import BY_NAME
from ebbtrace.logs.topics import Topics
from ebbtrace.storage.documents import DamagedError, Document, explaining
from ebbtrace.storage.outputs import OWNER_ONLY


class Settings(Document):
    columns: dict[str, str] = Field(default={})
    date_order: DateOrder | None = None
    order_kind: OrderKind | None = None
    timezone: str | None = None
    target: float = Field(default=DEFAULT_TARGET, gt=0, lt=1)

    @classmethod
    def recalled(cls, path: Path) -> Self:
        try:
            return cls.read(path) if path.exists() else cls()
        except DamagedError as error:
            raise InputError(f"{error} Add --forget to do without what it held.") from error

    def remember(self, path: Path) -> None:
        if self.options():
            self.write(path, OWNER_ONLY)
        else:
            path.unlink(missing_ok=True)

    def updated(self, given: dict[str, Any]) -> Self:
        fields = self.model_dump() | {k: value for k, value in given.items() if value is not None}
        with explaining("An option cannot be used"):
            return self.model_validate(fields | {"columns": self.columns | dict(fields["columns"])})

    def reading(self, topics: Topics) -> ReadOptions:
        return ReadOptions(
            columns={"learner": BY_NAME} | self.columns,
            concepts=topics,
            date_order=self.date_order,
            order_kind=self.order_kind,
            timezone=self.timezone,
        )

    def options(self) -> str:
        """Write the settings as they would be typed."""
        words = [word for pair in self.columns.items() for word in ("--column", "=".join(pair))]
        changed = self.model_dump(exclude={"columns"}, exclude_defaults=True)
        for name, value in changed.items():
            words += [f"--{name.replace('_', '-')}", str(value).removesuffix(".0")]
        return shlex.join(words)
