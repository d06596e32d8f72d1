"""What a federation is about: a curriculum's table, or the model that `new` made of one."""

from collections.abc import Sequence
from pathlib import Path

from ebbtrace.curricula.doubts import doubts
from ebbtrace.curricula.file import CurriculumTable
from ebbtrace.errors import InputError
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.file import load_model


def curriculum_at(path: Path, members: Sequence[str]) -> tuple[Curriculum, list[str]]:
    """Give the curriculum, and what the coordinator should look at before inviting anyone."""
    if path.suffix.lower() != ".ebb":
        table = CurriculumTable.read(path).among(members)
        return table.curriculum(), doubts(table, members)
    model = load_model(path)
    if model.privacy.kind != "no-data":
        raise InputError(
            f"{path} was trained on learners' answers, and a curriculum is public. Give the table, "
            "or the model that `ebbtrace new` makes of it. A run follows the last one by itself."
        )
    if others := {row.school for row in model.curriculum.placements} - {"", *members}:
        raise InputError(
            f"{path} has rows for {min(others)!r}, which is not one of the schools. "
            "Give its table in place of the model, or add the school with --school."
        )
    return model.curriculum, []
