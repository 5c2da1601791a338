"""Arrange token sequences into groups with a shared prefix, and into batches of like length."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch

from depthcal.models.engine.tokens import Ids, common_length
from depthcal.records.errors import DepthcalError, setting

Result = TypeVar("Result")


@dataclass(slots=True)
class Budget:
    """How large a batch may be."""

    tokens: int  # per batch, padding included
    overhead: int  # what one more forward pass costs, in tokens


def share_prefixes(sequences: Sequence[Ids], overhead: int) -> list[tuple[int, list[int]]]:
    """Group sequences so that little is computed twice. Returns (prefix length, indices) pairs.

    This walks the tree of prefixes. A branch becomes a group of its own when its longer prefix
    saves more tokens than its extra passes cost.
    """

    def saving(depth: int, members: list[int]) -> int:
        return depth * (len(members) - 1) - 2 * overhead

    def split(members: list[int]) -> list[tuple[int, list[int]]]:
        own = [sequences[index] for index in members]
        # The last position is the one that is read, so it is never part of a prefix.
        depth = min(common_length(own), min(map(len, own)) - 1)
        branches = defaultdict(list)
        for index in members:
            branches[sequences[index][depth]].append(index)
        groups, rest = [], []
        for branch in branches.values():
            found = split(branch) if 1 < len(branch) < len(members) else []
            for group in found:
                if saving(*group) > depth * len(group[1]):
                    groups.append(group)
                else:
                    rest += group[1]
            rest += [] if found else branch
        return [*groups, (depth, rest)] if rest else groups

    groups = split(list(range(len(sequences)))) if sequences else []
    return [(depth if saving(depth, members) > 0 else 0, members) for depth, members in groups]


def batches(lengths: dict[int, int], budget: Budget) -> Iterator[list[int]]:
    """Indices in batches, longest first, so that a lack of memory shows at once."""
    batch: list[int] = []
    padding = 0
    for index in sorted(lengths, key=lambda index: -lengths[index]):
        if batch:
            width = lengths[batch[0]]
            padding += width - lengths[index]
            if width * (len(batch) + 1) > budget.tokens or padding > budget.overhead:
                yield batch
                batch, padding = [], 0
        batch.append(index)
    if batch:
        yield batch


def is_out_of_memory(error: BaseException) -> bool:
    """CUDA raises an error of its own. MPS, cuBLAS and the CPU's allocator only say so, each in its words."""
    signs = "out of memory|invalid buffer size|(insufficient|not enough|allocate) memory|alloc_failed"
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or bool(
        re.search(signs, str(error).lower())
    )


def out_of_memory(where: str) -> DepthcalError:
    """The error for work that cannot be made any smaller."""
    return DepthcalError(
        f"Out of memory {where}. What was measured is saved. Use {setting('dtype', 'bfloat16')}, fewer "
        f"{setting('shots')}, a quantized checkpoint or a smaller model."
    )


@contextmanager
def all_or_nothing(where: str) -> Iterator[None]:
    """Around work that cannot be made any smaller."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise out_of_memory(where) from error


def within_memory(
    lengths: dict[int, int], budget: Budget, run: Callable[[list[int]], Result]
) -> Iterator[tuple[list[int], Result]]:
    """Run every batch. When one is out of memory, halve the budget for good and go on."""
    waiting = dict(lengths)
    while waiting:
        for batch in batches(waiting, budget):
            try:
                result = run(batch)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                if len(batch) == 1:
                    raise out_of_memory(f"on a single prompt of {waiting[batch[0]]} tokens") from error
                budget.tokens = len(batch) * waiting[batch[0]] // 2
                break
            for index in batch:
                del waiting[index]
            yield batch, result
