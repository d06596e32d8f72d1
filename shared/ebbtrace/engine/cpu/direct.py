"""Feeding `direct_kernel`, which takes a model from its parameters to a gradient.

Learners share one set of tables where that is cheaper. Otherwise each has small tables of their
own, so that the cost follows the concepts that they answered, and not the curriculum's.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ebbtrace.arrays import Floats, Integers, offsets_of
from ebbtrace.engine import written_for
from ebbtrace.engine.chunks import aligned_zeros, by_chunk
from ebbtrace.engine.cpu import correction, kernel, table_kernel
from ebbtrace.engine.cpu.compiling import plain
from ebbtrace.engine.cpu.correction import TRAITS, answers_of, new_block
from ebbtrace.engine.cpu.direct_kernel import Numbering, Work, solve
from ebbtrace.engine.cpu.kernel import Packed, Sweep
from ebbtrace.engine.cpu.lanes import LANES
from ebbtrace.engine.cpu.rests import SCHEME_CODES
from ebbtrace.engine.cpu.solver import columns, new_scratch, whole_vectors
from ebbtrace.engine.cpu.table_kernel import RANK, Free, Local, Places
from ebbtrace.engine.histories import NO_CONCEPT, Histories
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.counters import FEATURES
from ebbtrace.model.dynamics import LARGEST_ITEM_SLOPE
from ebbtrace.model.model import Model
from ebbtrace.model.parameters import Layout

# The blocks behind the kernel's rows of values. Λ is behind two: itself, and a whole step of rest.
_VALUES = (
    *("start", "forgetting", "forgetting", "interference", "gain", "direct_transfer"),
    *("direct_evidence", "slope", "transfer_scale", "difficulty"),
)
_FACTORS = "transfer_to", "transfer_from", "evidence_to", "evidence_from"
_WIDE = *_FACTORS, "concept_traits"
_RATES = (
    *("ability_retention", "ability_late_gain", "ability_early_gain", "ability_delay"),
    *("aptitude_gain", "aptitude_delay", "knack_gain"),
    *("passing_share", "passing_rate", "passing_rate"),
)

# Costs, in units of one concept of one answer.
_ROW_COST, _CONCEPT_COST, _LONE_ANSWER_COST = 5, 100, 64
_MOST_SHARED_CELLS = 1 << 22
_LONE_STRIDE = 1024
"""It is fixed, so that not even the rounding of a learner's gradient depends on the others."""
# This many gradient values are handed over at once, so they stay in the processor's cache.
_MOST_CELLS = 1 << 19


def changes(model: Model) -> list[str]:
    """Name the blocks that the model and the kernel do not both have, in the same shape."""
    stated = _shapes(*model.curriculum.sizes, model.architecture)
    return written_for.changes("the block ", stated, model.layout.shapes)


@lru_cache(64)
def _shapes(concepts: int, items: int, built: Architecture) -> dict[str, tuple[int, ...]]:
    """The blocks that the kernel was written for."""
    in_two_parts = [name for name in _VALUES if name != "transfer_scale"]
    own = "transfer_scale", *(f"{name}_by_concept" for name in in_two_parts)
    shapes: dict[str, tuple[int, ...]] = {
        **dict.fromkeys((*in_two_parts, *_RATES, "cross_transfer", "cross_evidence"), ()),
        **dict.fromkeys(own, (concepts,)),
        **dict.fromkeys(_FACTORS, (concepts, RANK)),
        **dict.fromkeys(("item_difficulty", "item_slope"), (items,)),
    }
    if built.preset == "paper":
        lacking = (
            *_RATES,
            *(name for name in shapes if "evidence" in name or "interference" in name),
        )
        shapes = {name: shape for name, shape in shapes.items() if name not in lacking}
    if built.bound:
        shapes["hidden_weights"] = correction.INPUTS, correction.HIDDEN
        shapes["output_weights"] = (correction.HIDDEN + 1,)
        shapes |= {"concept_traits": (concepts, TRAITS), "item_traits": (items, TRAITS)}
    return shapes


def logits(model: Model, histories: Histories) -> Tensor:
    """Forecast every answer. Each logit is the same to the bit, whoever else is in `histories`."""
    problem = _Problem.of(model, histories)
    problem.solve(model, model.vector, np.arange(histories.learners), reverse=False)
    return torch.from_numpy(problem.logits.copy())


def gradient(model: Model, vector: Tensor, histories: Histories, learners: Integers) -> Tensor:
    first, *others = _Problem.of(model, histories).solve(model, vector, learners, reverse=True)
    return torch.from_numpy(sum(others, first))


def learner_gradients(model: Model, histories: Histories) -> Iterator[tuple[Integers, Tensor]]:
    problem, concepts = _Problem.of(model, histories), len(model.curriculum.concepts)
    free = problem.free(model, model.vector)
    at, size = _places(concepts, 0, model.architecture)
    learners, at_once = np.argsort(-problem.lengths, kind="stable"), max(_MOST_CELLS // size, 1)
    with problem.work(model, free.vector, is_shared=False) as work:
        for first in range(0, len(learners), at_once):
            some = learners[first : first + at_once]
            found = model.vector.new_zeros(len(some), size)
            solve(free, work, some, 1, at, found.numpy().ravel(), size)
            yield some, found


@lru_cache(64)
def _places(concepts: int, items: int, architecture: Architecture) -> tuple[Places, int]:
    layout = Layout(concepts, items, architecture)
    at = layout.starts
    # Without an interference of its own, one decay serves both rest and practice.
    names = [
        "forgetting" if name == "interference" and name not in at else name for name in _VALUES
    ]
    own = [at.get(f"{name}_by_concept", at.get(name, -1)) for name in names]
    shared = [at[name] if f"{name}_by_concept" in at else -1 for name in names]
    wide = [at[name] + column if name in at else -1 for name in _WIDE for column in range(RANK)]
    return Places(
        np.array(own + wide),
        np.array([1] * len(own) + [RANK] * len(wide)),
        np.array(shared + [-1] * len(wide)),
        np.array([at.get(name, -1) for name in _RATES]),
        *(at.get(name, -1) for name in Places._fields[4:]),
    ), layout.size


class _Problem:
    """Some histories, with all that can be worked out once for the many steps taken on them."""

    def __init__(self, histories: Histories, like: Tensor) -> None:
        # It holds no `Histories`, as their cache holds it, and a cycle would keep both in memory.
        self.lengths, self._columns = histories.lengths, columns(histories)
        self._sets = histories.activity_concepts
        self._intensity = plain(histories.activity_intensity, np.float64)
        is_member = self._sets != NO_CONCEPT
        self._members = self._sets[is_member].astype(np.int32)
        self._first_member = offsets_of(is_member.sum(1)).astype(np.int32)
        self._concepts = len(np.unique(self._members))
        self.logits: Floats = like.new_empty(len(histories)).numpy()
        self._local_activity = np.empty(len(histories), np.int32)
        self._answers = answers_of(histories, self.logits, bound=0)
        self._idle: dict[object, SimpleQueue[Work]] = {}

    @classmethod
    def of(cls, model: Model, histories: Histories) -> "_Problem":
        return histories.cached("direct", model.vector, lambda: cls(histories, model.vector))

    def free(self, model: Model, vector: Tensor) -> Free:
        curriculum, built = model.curriculum, model.architecture
        is_free = curriculum.prerequisites is None
        may_teach = np.zeros(0, np.uint8) if is_free else model.may_teach.numpy().view(np.uint8)
        return Free(
            plain(vector.detach().numpy(), self.logits.dtype),
            _places(*curriculum.sizes, built)[0],
            may_teach.ravel(),
            len(curriculum.concepts),
            SCHEME_CODES[built.scheme],
            built.rest_step,
            self._intensity,
        )

    def solve(
        self, model: Model, vector: Tensor, learners: Integers, reverse: bool
    ) -> list[Floats]:
        """Fill `logits` for `learners`, and with `reverse` give the gradient of each chunk."""
        free, is_shared = self.free(model, vector), self._is_worth_sharing(learners)
        learners = learners[np.argsort(-self.lengths[learners], kind="stable")].astype(np.int64)

        def one(first: int, last: int) -> Floats:
            out, together = np.zeros(len(vector) * reverse, self.logits.dtype), last - first
            with self.work(model, free.vector, is_shared) as work:
                solve(
                    free, work, learners[first:last], together if is_shared else 1, free.at, out, 0
                )
                if reverse:
                    _add_items(model.layout, free.vector, work, out)
            return out

        return list(by_chunk(one, offsets_of(self.lengths[learners])))

    @contextmanager
    def work(self, model: Model, vector: Floats, is_shared: bool) -> Iterator[Work]:
        """Lend working memory, with the model's items in it."""
        # The kernel checks no bounds.
        has_features = self._answers.features.size == FEATURES * len(self.logits)
        assert has_features or not model.architecture.bound
        key = model.curriculum.sizes, model.architecture, is_shared
        idle = self._idle.setdefault(key, SimpleQueue())
        try:
            work = idle.get_nowait()
        except Empty:
            work = self._new_work(model, is_shared)
        _set_items(model.layout, vector, work)
        yield work
        idle.put(work)

    def _is_worth_sharing(self, learners: Integers) -> bool:
        rows, width = len(self._sets), whole_vectors(self._concepts)
        if rows * width > _MOST_SHARED_CELLS:
            return False
        # About half of a shared row is stepped, as the rest has no answer still to come.
        stepped, count = width / 2, self.lengths[learners].sum()
        if stepped <= _LONE_ANSWER_COST and rows * width <= _LONE_ANSWER_COST * count:
            return True
        answers, (own_rows, own) = self.lengths[learners], (x[learners] for x in self._own_sizes)
        lone = (answers / 2 + _ROW_COST * own_rows) @ whole_vectors(own) + _CONCEPT_COST * own.sum()
        shared = count * stepped + (_ROW_COST * min(rows, own_rows.sum()) + _CONCEPT_COST) * width
        return bool(shared <= lone + _LONE_ANSWER_COST * count)

    @cached_property
    def _own_sizes(self) -> tuple[Any, Any]:
        """Count the activities and the concepts that each learner uses."""
        count, rows = len(self.lengths), max(len(self._sets), 1)
        span = self._sets.max(initial=0) + 1
        learner = np.repeat(np.arange(count), self.lengths)
        learner, activity = np.divmod(pd.unique(learner * rows + self._columns[2]), rows)
        sets = self._sets[activity]
        pairs = pd.unique((learner[:, None] * span + sets)[sets != NO_CONCEPT])
        return np.bincount(learner, minlength=count), np.bincount(pairs // span, minlength=count)

    def _new_work(self, model: Model, is_shared: bool) -> Work:
        like, (concepts, items), built = self.logits, model.curriculum.sizes, model.architecture
        rows, width = len(self._sets), self._concepts
        if not is_shared:
            rows, width = (int(sizes.max(initial=0)) for sizes in self._own_sizes)
        width = whole_vectors(width)

        def packed(single: Floats) -> Packed:
            return Packed(
                aligned_zeros(like, table_kernel.VALUES * width),
                np.zeros(kernel.RATES, single.dtype),
                aligned_zeros(like, rows * kernel.ACTIVITY_ROWS * width),
                np.zeros(rows * kernel.SCALARS, single.dtype),
                np.zeros(2 * (1 + items), single.dtype),
            )

        local = Local(
            tables=packed(like),
            d=packed(np.zeros(0)),
            traits=aligned_zeros(like, rows * TRAITS + LANES),
            d_traits=aligned_zeros(like, rows * TRAITS + LANES),
            slopes=aligned_zeros(like, LANES + table_kernel.DIFFICULTY * width),
            lines=aligned_zeros(like, table_kernel.LINES * width),
            acquisition=aligned_zeros(like, rows * width),
            concepts=np.zeros(width, np.int64),
            activities=np.zeros(rows, np.int64),
            first_member=np.zeros(rows + 1, np.int32),
            members=np.zeros(rows * self._sets.shape[1], np.int32),
        )
        offsets, stacked, activity, item, gap, correct = self._columns
        one_model, own = np.zeros_like(stacked), self._local_activity
        lists = local.first_member, local.members
        unnumbered = (np.full(size, -1, np.int32) for size in (len(self._sets), concepts))
        longest = int(self.lengths.max(initial=1))
        in_hand, stride = (LANES, None) if is_shared else (1, min(_LONE_STRIDE, longest))
        scratch = new_scratch(like, in_hand, width, longest, stride)
        return Work(
            Sweep(
                offsets,
                one_model,
                own,
                item,
                gap,
                correct,
                *lists,
                SCHEME_CODES[built.scheme],
                built.rest_step,
                like,
            ),
            scratch,
            self._answers._replace(model=one_model, activity=own, bound=float(built.bound)),
            new_block(like),
            Numbering(activity, self._first_member, self._members, *unnumbered),
            local,
            item_traits=aligned_zeros(like, TRAITS * (1 + items) * bool(built.bound)),
            d_item_traits=aligned_zeros(like, TRAITS * (1 + items) * bool(built.bound)),
        )


def _block(layout: Layout, vector: Floats, name: str) -> Floats:
    first = layout.starts[name]
    return vector[first : first + layout.sizes[name]]


def _set_items(layout: Layout, vector: Floats, work: Work) -> None:
    items = work.local.tables.items
    items[0], items[3::2] = 1, _block(layout, vector, "item_difficulty")
    items[2::2] = np.exp(np.minimum(_block(layout, vector, "item_slope"), LARGEST_ITEM_SLOPE))
    work.local.d.items.fill(0)
    if "item_traits" in layout.starts:
        work.item_traits[TRAITS:] = _block(layout, vector, "item_traits")
        work.d_item_traits.fill(0)


def _add_items(layout: Layout, vector: Floats, work: Work, out: Floats) -> None:
    d_items = work.local.d.items
    is_free = _block(layout, vector, "item_slope") <= LARGEST_ITEM_SLOPE
    _block(layout, out, "item_slope")[:] = d_items[2::2] * work.local.tables.items[2::2] * is_free
    _block(layout, out, "item_difficulty")[:] = d_items[3::2]
    if "item_traits" in layout.starts:
        _block(layout, out, "item_traits")[:] = work.d_item_traits[TRAITS:]
