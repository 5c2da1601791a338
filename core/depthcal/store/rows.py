"""Measurements to Arrow rows, and list columns back to arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from depthcal.records import Measurement, Question

_FLOATS = pa.list_(pa.float32())
KEY = ("language", "item")
TEXT = ("question", "context", "options", "accepted", "prompt")
ITEMS = pa.schema(
    {
        "language": pa.string(),
        "item": pa.string(),
        "digest": pa.string(),
        "subject": pa.string(),
        "gold": pa.string(),
        "question": pa.string(),
        "context": pa.string(),
        "options": pa.list_(pa.string()),
        "accepted": pa.list_(pa.string()),
        "prompt": pa.string(),
        "tokens": pa.int32(),
        "unknown_tokens": pa.int32(),
        "logprobs": pa.list_(_FLOATS),
        "entropy": _FLOATS,
        "top_tokens": pa.list_(pa.list_(pa.string())),
        "top_probs": pa.list_(_FLOATS),
        "top_label": pa.list_(pa.int8()),
        "confidence": pa.list_(pa.float64()),
        "correct": pa.list_(pa.bool_()),
        "layer_numbers": pa.list_(pa.int32()),
        "answer": pa.string(),
        "answer_tokens": pa.list_(pa.string()),
        "token_logprobs": pa.list_(_FLOATS),
        "p_true": _FLOATS,
        "verbal_reply": pa.string(),
        "verbalized": pa.float64(),
        "samples": pa.list_(pa.string()),
        "consistency": pa.float64(),
        "exact": pa.bool_(),
        "f1": pa.float64(),
        "prem": pa.bool_(),
        "unicode": pa.bool_(),
        "graded": pa.bool_(),
        "gold_unlisted": pa.bool_(),
        "state_file": pa.string(),
        "state_row": pa.int32(),
    }
)
SKIPPED = pa.schema(dict.fromkeys((*KEY, "digest", "reason"), pa.string()))


def question_row(question: Question, digest: str) -> dict[str, Any]:
    return {
        "language": question.language,
        "item": question.id,
        "digest": digest,
        "subject": question.subject,
        "gold": question.gold[0],
        "question": question.text,
        "context": question.context,
        "options": question.options or None,
        "accepted": None if question.options else question.gold,
    }


def measurement_row(measurement: Measurement) -> dict[str, Any]:
    return {
        "prompt": measurement.prompt,
        "tokens": measurement.tokens,
        "unknown_tokens": measurement.unknown_tokens,
        "logprobs": measurement.logprobs.tolist(),
        "entropy": measurement.entropy.tolist(),
        "top_tokens": measurement.top_tokens,
        "top_probs": measurement.top_probs.tolist(),
        "top_label": measurement.top_label.tolist(),
    }


def table(rows: Sequence[dict[str, Any]], schema: pa.Schema = ITEMS) -> pa.Table:
    return pa.Table.from_pylist(rows, schema)


def per_layer(column: pa.ChunkedArray, layers: int) -> NDArray | None:
    """A list column as (items, layers), or None if the run does not have it."""
    if column.null_count:
        return None
    return column.combine_chunks().flatten().to_numpy(zero_copy_only=False).reshape(-1, layers)


def per_layer_and_option(column: pa.ChunkedArray, layers: int) -> tuple[NDArray, NDArray]:
    """A nested list column as (items, layers, most options), padded with -inf, and the counts."""
    inner = column.combine_chunks().flatten()
    counts = inner.value_lengths().to_numpy().reshape(-1, layers)
    values = inner.flatten().to_numpy(zero_copy_only=False)
    width = int(counts.max(initial=1))
    if (counts == width).all():
        return values.reshape(-1, layers, width), counts[:, 0]
    padded = np.full((*counts.shape, width), -np.inf, dtype=np.float32)
    padded[np.arange(width) < counts[..., None]] = values
    return padded, counts[:, 0]
