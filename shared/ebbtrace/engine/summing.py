"""Sums on a GPU that come out the same, to the bit, in whatever order its threads add.

Each single-precision term is rounded to a multiple of 2⁻²⁴, and added in double precision. Every
partial sum below 2²⁹ is then exact, so the order cannot matter. NaN still spreads.
"""

from typing import Any

import torch
from torch import Tensor

GRID_SHIFT = 1.5 * 2**28
"""Adding this in double precision, and taking it away again, rounds to the grid."""


def rows_of(table: Tensor, index: Tensor) -> Tensor:
    """Look rows up in such a way that their summed gradients always come out the same."""
    if table.is_cuda:
        return RowsOnGrid.apply(table, index)  # type: ignore[no-any-return, no-untyped-call]
    return table.index_select(0, index)


class RowsOnGrid(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, index: Tensor) -> Tensor:
        ctx.index, ctx.shape = index, table.shape
        return table.index_select(0, index)

    @staticmethod
    def backward(ctx: Any, slopes: Tensor) -> tuple[Tensor, None]:
        terms = slopes.double()
        if slopes.dtype == torch.float32:
            terms.add_(GRID_SHIFT).sub_(GRID_SHIFT)
        return terms.new_zeros(ctx.shape).index_add_(0, ctx.index, terms).to(slopes), None
