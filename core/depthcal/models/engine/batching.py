"""Group token sequences by shared prefix, and batch them by similar length."""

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
        rows = [sequences[index] for index in members]
        # The last position is the one that is read, so it is never part of a prefix.
        depth = min(common_length(rows), min(map(len, rows)) - 1)
        branches = defaultdict(list)
        for index in members:
            branches[sequences[index][depth]].append(index)
        groups, rest = [], []
        for branch in branches.values():
            subgroups = split(branch) if 1 < len(branch) < len(members) else []
            for group in subgroups:
                if saving(*group) > depth * len(group[1]):
                    groups.append(group)
                else:
                    rest += group[1]
            rest += [] if subgroups else branch
        return [*groups, (depth, rest)] if rest else groups

    groups = split(list(range(len(sequences)))) if sequences else []
    return [(depth if saving(depth, members) > 0 else 0, members) for depth, members in groups]


def batches(lengths: dict[int, int], budget: Budget) -> Iterator[list[int]]:
    """Yield batches of indices, longest rows first, so that a lack of memory shows at once."""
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
    """Return whether an error means that memory ran out.

    CUDA has an error class for this. MPS, cuBLAS and the CPU's allocator each say so only in the message.
    """
    signs = "out of memory|invalid buffer size|(insufficient|not enough|allocate) memory|alloc_failed"
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or bool(
        re.search(signs, str(error).lower())
    )


def out_of_memory(where: str) -> DepthcalError:
    """Return the error for running out of memory on work that cannot be split further."""
    return DepthcalError(
        f"Out of memory {where}. What was measured is saved. Use {setting('dtype', 'bfloat16')}, fewer "
        f"{setting('shots')}, a quantized checkpoint or a smaller model."
    )


@contextmanager
def explain_out_of_memory(where: str) -> Iterator[None]:
    """Turn running out of memory into an error for the user, around work that cannot be split."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise out_of_memory(where) from error


def within_memory(
    lengths: dict[int, int], budget: Budget, run: Callable[[list[int]], Result]
) -> Iterator[tuple[list[int], Result]]:
    """Run every batch. When one is out of memory, halve the budget from then on and retry."""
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
