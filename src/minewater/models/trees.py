"""Evaluates scikit-learn's trees from plain arrays.

A row's result never depends on the other rows of its batch, to the last bit.
"""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from minewater.models.stored import Arrays, Floats

BLOCK_ROWS = 1024  # walked together
# Comparing every row at a node costs as much as walking this share of them, and this many more.
SWEEP_SHARE, SWEEP_ROWS = 1 / 64, 4
LANES = 4  # leaves' values are added so many at a time
SHARED_FROM_WALKS = 20_000  # fewer are over before another core would wake
CORES = min(os.cpu_count() or 1, 4)
_WALKERS = ThreadPoolExecutor(CORES, "trees")
_STEP = np.dtype([("threshold", "f4"), ("feature", "u4"), ("children", "u4", 2)], align=True)
_LEAF = np.uint32(2**31)  # marks a child that is one


def export_trees(estimators: Sequence[Any]) -> Arrays:
    """Join fitted trees into one table of nodes. A leaf is its own child."""
    trees = [estimator.tree_ for estimator in estimators]
    roots = np.cumsum([0, *(tree.node_count for tree in trees)])[:-1]
    children = []
    for root, tree in zip(roots, trees, strict=True):
        pairs = np.column_stack([tree.children_left, tree.children_right])
        children.append(root + np.where(pairs < 0, np.arange(len(pairs))[:, None], pairs))
    return {
        "tree_roots": roots.astype(np.uint32),
        "node_children": np.concatenate(children).astype(np.uint32),
        "node_feature": np.concatenate([tree.feature.clip(0) for tree in trees]).astype(np.uint32),
        "node_threshold": np.concatenate([tree.threshold for tree in trees]),
        "node_weight": np.concatenate([tree.weighted_n_node_samples for tree in trees]),
        "node_shares": np.concatenate([tree.value.reshape(tree.node_count, -1) for tree in trees]),
    }


class Trees:
    def __init__(self, arrays: Arrays, features: int) -> None:
        self._roots, self._children, self._feature = (
            np.ascontiguousarray(arrays[name], np.uint32)
            for name in ("tree_roots", "node_children", "node_feature")
        )
        self._threshold, self._weight, self._shares = (
            np.ascontiguousarray(arrays[name], np.float64)
            for name in ("node_threshold", "node_weight", "node_shares")
        )
        nodes, self.classes = self._shares.shape
        self.largest = float(self._shares.max())
        self._features = features
        # The compiled walks check no bounds, and end only because children follow their parent.
        own = np.arange(nodes)[:, None]
        if not (
            self._children.shape == (nodes, 2)
            and self._feature.shape == self._threshold.shape == self._weight.shape == (nodes,)
            and max(self._roots.max(), self._children.max()) < nodes
            and self._feature.max() < features
            and ((self._children > own).all(axis=1) | (self._children == own).all(axis=1)).all()
            and self._weight.min() > 0
            and self._roots[0] == 0
        ):
            raise ValueError("its trees are malformed")
        self._steps = self._packed()
        self._leaves = np.pad(self._shares, ((0, 0), (0, -self.classes % LANES)))
        # Each tree's nodes, the busiest first, with the share of rows that pass. A leaf has none.
        tree = np.searchsorted(self._roots, own[:, 0], "right") - 1
        traffic = (
            self._weight / self._weight[self._roots[tree]] * (self._children[:, 0] != own[:, 0])
        )
        order = np.lexsort((-traffic, tree))
        self._busiest = order.astype(np.uint32), traffic[order].astype(np.float32)
        self.probabilities(np.full((2, features), [[0.0], [np.nan]]))  # compile before serving

    def _packed(self) -> NDArray[np.void]:
        steps = np.empty(len(self._feature), _STEP)
        # Rounded down, a threshold parts float32 values just as it did.
        near = self._threshold.astype(np.float32)
        steps["threshold"] = np.where(near > self._threshold, np.nextafter(near, -np.inf), near)
        steps["feature"] = self._feature
        steps["children"] = self._children | _LEAF * (
            self._children[self._children, 0] == self._children
        )
        return steps

    def probabilities(self, rows: Floats) -> Floats:
        """Mean class shares, or a regression's value. NaN marks a feature that was not measured."""
        # scikit-learn rounds its input to float32 before comparing.
        narrow = rows.reshape(-1, self._features).astype(np.float32)
        partial = np.isnan(narrow).any(axis=1)
        nodes = self._roots, self._children, self._feature, self._threshold, self._shares
        totals = np.empty((len(narrow), self.classes))
        whole = np.flatnonzero(~partial)

        def walk(block: NDArray[np.intp]) -> None:
            own = np.ascontiguousarray(narrow[block].T)
            sums = _walk(own, self._roots, self._steps, self._leaves, *self._busiest)
            totals[block] = sums[:, : self.classes]

        if len(whole) * len(self._roots) < SHARED_FROM_WALKS:
            walk(whole)
        else:
            blocks = np.array_split(whole, CORES * -(-len(whole) // (CORES * BLOCK_ROWS)))
            list(_WALKERS.map(walk, blocks))
        if len(whole) < len(narrow):
            totals[partial] = _walk_both_ways(narrow[partial], *nodes, self._weight)
        return totals / len(self._roots)


@njit(cache=True, nogil=True)
def _walk(
    features: NDArray[np.float32],
    roots: NDArray[np.uint32],
    steps: Any,
    leaves: Floats,
    busiest: NDArray[np.uint32],
    traffic: NDArray[np.float32],
) -> Floats:
    """At a busy node all rows are compared, which the processor does many at a time. Those that
    are then at no leaf go down a level at a time, with no branch to miss.

    Indices are unsigned, which spares each one the test for counting from the end.
    """
    rows, width, one = np.uint64(features.shape[1]), np.uint64(leaves.shape[1]), np.uint64(1)
    totals = np.zeros((features.shape[1], leaves.shape[1]))
    cells, shares, sums = features.ravel(), leaves.ravel(), totals.ravel()
    at, moving = np.empty(rows, np.uint32), np.empty(rows, np.uint32)
    for root in roots:
        at[:] = root
        for place in range(root, len(busiest)):
            if traffic[place] < SWEEP_SHARE + SWEEP_ROWS / max(rows, one):
                break
            node = busiest[place]
            step = steps[node]
            first, threshold = step.feature * rows, step.threshold
            left, right = step.children[0], step.children[1]
            for row in range(rows):
                child, now = right if cells[first + row] > threshold else left, at[row]
                at[row] = child if now == node else now
        count = np.uint64(0)
        for row in range(rows):
            moving[count] = row
            count += one - (at[row] >> np.uint32(31))
        while count:
            kept = np.uint64(0)
            for index in range(count):
                own = moving[index]
                step = steps[at[own]]
                child = step.children[np.uint8(cells[step.feature * rows + own] > step.threshold)]
                at[own], moving[kept] = child, own
                kept += one - (child >> np.uint32(31))
            count = kept
        for lane in range(np.uint64(0), width, np.uint64(LANES)):
            for row in range(rows):
                leaf, to = np.uint64(at[row] & ~_LEAF) * width + lane, row * width + lane
                a, b = shares[leaf], shares[leaf + one]
                c, d = shares[leaf + np.uint64(2)], shares[leaf + np.uint64(3)]
                sums[to] += a
                sums[to + one] += b
                sums[to + np.uint64(2)] += c
                sums[to + np.uint64(3)] += d
    return totals


@njit(cache=True, nogil=True)
def _walk_both_ways(
    rows: NDArray[np.float32],
    roots: NDArray[np.uint32],
    children: NDArray[np.uint32],
    feature: NDArray[np.uint32],
    threshold: Floats,
    shares: Floats,
    weight: Floats,
) -> Floats:
    """At a split on a missing feature, take both branches, weighted as the training rows were.

    The answer is then as vague as the reading, where a filled-in value would make it sure.
    """
    totals = np.zeros((len(rows), shares.shape[1]))
    waiting = np.empty(len(feature), np.uint32)
    portions = np.empty(len(feature))
    for root in roots:
        for row in range(len(rows)):
            waiting[0], portions[0], count = root, 1.0, 1
            while count:
                count -= 1
                node, portion = waiting[count], portions[count]
                while children[node, 0] != node:
                    value = rows[row, feature[node]]
                    if np.isnan(value):
                        right = children[node, 1]
                        waiting[count] = right
                        portions[count] = portion * weight[right] / weight[node]
                        portion -= portions[count]
                        count += 1
                    node = children[node, np.uint8(value > threshold[node])]
                for column in range(shares.shape[1]):
                    totals[row, column] += portion * shares[node, column]
    return totals
