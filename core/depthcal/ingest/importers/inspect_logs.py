"""The reader for the logs of Inspect, as `.eval` archives or as JSON."""

import copy
import io
import json
import math
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import IO

import numpy as np
import pyarrow as pa

from depthcal.files import cells, limits
from depthcal.files.formats import cell_text
from depthcal.files.json_rows import json_values
from depthcal.files.text import damaged, decode, unfenced
from depthcal.ingest.importers import harness_tasks
from depthcal.ingest.importers.logs import SEVERAL_RIGHT, Log, Sample, UnusableLogError, UnusableSampleError
from depthcal.ingest.importers.option_scores import bare_token
from depthcal.records import languages
from depthcal.records.file_options import FileOptions
from depthcal.records.hashing import JsonObject
from depthcal.records.questions import LETTERS

_ZIP = b"PK\x03\x04"
_ZSTANDARD = 93  # the number of that compression in a zip archive
_HEADERS = ("header.json", "_journal/start.json")  # an evaluation that was cut short has only the second
_NO_LOGPROBS = "hold no log-probabilities"
_COLUMNS = {"id": "id", "question": "input", "answer": "target", "probabilities": "output.choices.logprobs"}
_VERDICTS = {"C": True, "I": False, "N": False}  # correct, incorrect, and no answer


def is_log(start: bytes, end: bytes) -> bool:
    """Return whether a file's first and last bytes show an Inspect log. An archive lists its names last."""
    if start.startswith(_ZIP):
        return b"_journal/start.json" in start[:200] or (b"header.json" in end and b"_epoch_" in end)
    text = (start + end).replace(b"\0", b"")
    return b'"task_id"' in text and b'"task"' in text and bool(re.search(rb'"eval"\s*:\s*\{', text))


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    """Open a file in an archive. Inspect compresses with Zstandard, which `zipfile` leaves to Arrow."""
    if member.compress_type != _ZSTANDARD:
        return archive.open(member)
    raw = copy.copy(member)
    raw.compress_type, raw.file_size = zipfile.ZIP_STORED, member.compress_size
    del raw.CRC  # it is that of the unpacked bytes
    return pa.CompressedInputStream(pa.BufferReader(archive.read(raw)), "zstd")


def _header_and_samples(data: bytes, path: Path, options: FileOptions) -> Iterator[JsonObject]:
    """Yield a log's header, and then each of its samples."""
    if not data.startswith(_ZIP):
        [log] = json_values(unfenced(decode(data, path, options.encoding)[0]), path)
        yield log
        yield from log.get("samples") or ()
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {member.filename: member for member in archive.infolist()}  # a retry appends its sample
        header = _HEADERS[0] if _HEADERS[0] in members else _HEADERS[1]
        for name in (header, *(name for name in members if name.startswith("samples/"))):
            limits.check(path, "bytes unpacked", members[name].file_size, limits.FILE_BYTES)
            yield json.loads(_open_member(archive, members[name]).read(members[name].file_size))


def _question(sample: JsonObject) -> str:
    """Return a sample's input, which is a text or a list of messages."""
    asked = sample["input"]
    if not isinstance(asked, str):
        asked = next(message["content"] for message in reversed(asked) if message["role"] == "user")
    if not isinstance(asked, str):
        asked = "\n".join(part["text"] for part in asked if "text" in part)
    return (sample.get("attachments") or {}).get(asked.removeprefix("attachment://"), asked)


def _verdict(sample: JsonObject) -> bool | None:
    """Return what the first scorer said, or None if that is neither right nor wrong."""
    scores = list((sample.get("scores") or {}).values()) or [sample.get("score") or {}]
    value = cell_text(scores[0].get("value"))
    return _VERDICTS.get(value, cells.truth(value))


def _answer_token(tokens: list[JsonObject], letters: str) -> JsonObject:
    """Return the token with the chosen letter: the first word after the last "ANSWER:", or of the reply."""
    texts = [token["token"] for token in tokens]
    cues = list(re.finditer(r"(?i)answer\W*?:", "".join(texts)))
    ends = np.cumsum([len(text) for text in texts])
    words = [t for t, end in zip(tokens, ends, strict=True) if end > (cues[-1].end() if cues else 0)]
    words = [token for token in words if re.search(r"[^\W_]", token["token"].lstrip("Ġ"))]
    starts_a_sentence = not cues and re.match(r"\s*[AI] \w", "".join(texts))  # "A whale is ..."
    if not words or starts_a_sentence or bare_token(words[0]["token"]) not in set(letters):
        raise UnusableSampleError("answer with no option's letter")
    return words[0]


def _with_options(read: Sample, sample: JsonObject, tokens: list[JsonObject]) -> Sample:
    """Add the probability of each option's letter. A letter that the server did not list has none."""
    letters, targets = LETTERS[: len(read.options)], np.atleast_1d(sample["target"]).tolist()
    if len(targets) > 1 or re.fullmatch(r"[A-Z](,? ?[A-Z])+", targets[0]):
        raise UnusableSampleError(SEVERAL_RIGHT)
    token = _answer_token(tokens, letters)
    listed = {
        other["token"]: float(other["logprob"]) for other in (token, *(token.get("top_logprobs") or ()))
    }
    scores = [
        float(np.logaddexp.reduce([p for text, p in listed.items() if bare_token(text) == letter]))
        for letter in letters
    ]
    chosen, gold = letters.index(bare_token(token["token"])), letters.index(targets[0].strip().upper())
    correct = chosen == gold if read.correct is None else read.correct
    if len(listed) == 1:
        return replace(read, confidence=math.exp(listed[token["token"]]), correct=correct)
    read = replace(read, confidence=math.exp(scores[chosen] - np.logaddexp.reduce(scores)), correct=correct)
    # A sampled answer, or one to shuffled options, is judged otherwise than the likeliest letter would be.
    return replace(read, scores=scores, gold=gold) if (np.argmax(scores) == gold) == correct else read


def _read_sample(number: int, sample: JsonObject) -> Sample:
    replies = (sample.get("output") or {}).get("choices") or [{}]
    if not (tokens := (replies[0].get("logprobs") or {}).get("content")):
        raise UnusableSampleError(_NO_LOGPROBS)
    metadata = sample.get("metadata") or {}
    read = Sample(
        row=number,
        item=cells.identifier(cell_text(sample["id"])),
        prompt=_question(sample),
        options=[cell_text(option) for option in sample.get("choices") or ()],
        subject=cell_text(metadata.get("subject") or metadata.get("category")),
        language=_language(metadata),
        correct=_verdict(sample),
    )
    if read.options:
        return _with_options(read, sample, tokens)
    if read.correct is None:
        raise UnusableSampleError("are scored neither right nor wrong")
    return replace(read, confidence=math.exp(min(fmean(float(token["logprob"]) for token in tokens), 0)))


def _language(entries: JsonObject) -> str | None:
    """Return the language that a task's arguments or a sample's metadata name, if any."""
    named = (cell_text(entries.get(key)) for key in ("language", "lang", "locale"))
    return next((text for text in named if languages.is_known(text)), None)


def read(path: Path, data: bytes, options: FileOptions) -> Log:
    """Read one log, given its bytes."""
    try:
        records = _header_and_samples(data, path, options)
        about = next(records)["eval"]
        task = harness_tasks.parse(about["task"].rpartition("/")[2])
        if any(key.startswith("lang") for key in about.get("task_args") or {}):
            task = replace(task, language=_language(about["task_args"]))
        log = Log(path=path, model=about["model"], task=task, columns=_COLUMNS, kind="an Inspect log")
        for number, sample in enumerate(records, 1):
            try:
                if float(sample.get("epoch", 1)) > 1:
                    raise UnusableSampleError("repeat a question in a later epoch")
                log.samples.append(_read_sample(number, sample))
            except UnusableSampleError as problem:
                log.problems[str(problem)].append(number)
            except (LookupError, TypeError, AttributeError, ValueError, StopIteration):
                log.problems["are not samples of Inspect"].append(number)
    except (
        zipfile.BadZipFile,
        zlib.error,
        OSError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        raise damaged(path, "an Inspect log", error) from error
    if not log.samples and (_NO_LOGPROBS in log.problems or not log.problems):
        raise UnusableLogError(
            f"{path.name} is an Inspect log without log-probabilities, so it holds no confidence. Run the "
            "evaluation again with Inspect's options `logprobs` and `top-logprobs`, and with samples logged."
        )
    return log.checked()
