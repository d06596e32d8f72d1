"""The proof that entries are bits: FlpGeneric on the circuit SumVec (draft 08, 7.3 and 7.4.3).

The entries m lie in a grid, with a row for each call of the gadget and a column for each of its
multiplications. The n-th entry gives the wires rⁿ·m and m − 1, whose products add up to 0 if all
entries are bits, and otherwise for almost no r. Each wire is a polynomial through a random seed
and its column, at the roots of unity. The proof is the seeds and the sum of the wires' products.
"""

import functools

import numpy as np

from .field import (
    MODULUS,
    Limbs,
    Numbers,
    limbs_of,
    matrix_product,
    powers_of,
    root_of_unity,
)
from .refusal import ReportError


class BitProof:
    def __init__(self, length: int, chunk: int) -> None:
        self._length, self._chunk = length, chunk
        self._calls = -(-length // chunk)
        self._points = 1 << self._calls.bit_length()
        self.wires = 2 * chunk
        self.proof_length = self.wires + 2 * self._points - 1
        self.verifier_length = self.wires + 2
        self._roots = powers_of(root_of_unity(self._points), self._points)
        self._inverse_roots = self._roots[-np.arange(self._points)]
        self._per_point = pow(self._points, -1, MODULUS)

    def prove(self, entries: Numbers, seeds: Numbers, joint: int) -> Numbers:
        grid = np.zeros((self._calls, self._chunk), object)
        grid.flat[: self._length] = entries
        by_row, by_column = self._powers(joint)
        # Sums over the columns come first, which leaves one small matrix to interpolate.
        weighted = limbs_of(np.vstack([seeds[0::2], grid * by_column]))
        less_one = limbs_of(np.vstack([seeds[1::2], grid - 1]))
        crossed = matrix_product(weighted, less_one.swapaxes(0, 1))
        crossed[1:] *= by_row[:, None]
        half = matrix_product(self._interpolation, limbs_of(crossed))
        terms = matrix_product(limbs_of(half), self._interpolation.swapaxes(0, 1))
        gadget = np.zeros(2 * self._points - 1, object)
        for degree, row in enumerate(terms):
            gadget[degree : degree + self._points] += row
        return np.concatenate([seeds, gadget])

    def query(self, entries: Limbs, proof: Numbers, point: int, joint: int, shares: int) -> Numbers:
        """Give a share of the circuit's output, and of the wires and the gadget at `point`."""
        if pow(point, self._points, MODULUS) == 1:
            raise ReportError("the query would show a wire's own value")
        seeds, gadget = proof[: self.wires], proof[self.wires :]
        grid = np.zeros((self._calls * self._chunk, entries.shape[1]), np.uint16)
        grid[: self._length] = entries
        basis = self._lagrange(point)
        by_call = basis[1 : self._calls + 1]
        by_row, by_column = self._powers(joint)
        weights = limbs_of(np.stack([by_call * by_row, by_call]))
        weighted, plain = matrix_product(weights, grid.reshape(self._calls, self._chunk, -1))
        wires = seeds * basis[0]
        wires[0::2] += weighted * by_column
        wires[1::2] += plain - by_call.sum() * pow(shares, -1, MODULUS)
        at_point = gadget @ powers_of(point, len(gadget))
        return np.array([gadget @ self._over_calls, *wires, at_point], object)

    def decide(self, verifier: Numbers) -> bool:
        output, wires, gadget = verifier[0], verifier[1:-1], verifier[-1]
        return bool(output % MODULUS == 0 and (wires[0::2] @ wires[1::2] - gadget) % MODULUS == 0)

    def _powers(self, joint: int) -> tuple[Numbers, Numbers]:
        """Give each entry's power of r as a row's factor and a column's."""
        by_column = powers_of(joint, self._chunk + 1)[1:]
        return powers_of(by_column[-1], self._calls), by_column

    def _lagrange(self, point: int) -> Numbers:
        """Give the weight that each root's value has in a polynomial's value at `point`.

        With x = point / root, it is the mean of 1, x, x², …, whose sum is (1 + x)(1 + x²)(1 + x⁴)…
        """
        basis = np.array([self._per_point], object)
        while len(basis) < self._points:
            power = self._points // (2 * len(basis))
            factors = 1 + pow(point, power, MODULUS) * self._inverse_roots[::power]
            basis = np.concatenate([basis, basis]) * factors % MODULUS
        return basis

    @functools.cached_property
    def _exponents(self) -> np.ndarray:
        return np.outer(np.arange(self._points), np.arange(self._calls + 1)) % self._points

    @functools.cached_property
    def _interpolation(self) -> Limbs:
        """Take a wire's seed and column to its coefficients. Its other values are 0."""
        return np.asarray(limbs_of(self._inverse_roots * self._per_point)[self._exponents])

    @functools.cached_property
    def _over_calls(self) -> Numbers:
        """Take the gadget's coefficients to the sum of its outputs."""
        sums = self._roots[self._exponents[:, 1:]].sum(axis=1) % MODULUS
        return np.concatenate([sums, sums[:-1]])
