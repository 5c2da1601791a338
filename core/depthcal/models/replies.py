"""Parse a server's reply into its answer and that answer's tokens, apart from any thought before it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from depthcal.records.hashing import JsonObject
from depthcal.records.results import Thought

_LOGPROB_FLOOR = -1000  # some servers write -9999 for a token that has no probability
_THOUGHT_START = re.compile(r"\s*(<(\w+:)?think(ing)?>|\[THINK\]|<\|channel>thought|<\|channel\|>analysis)")
_THOUGHT_END = re.compile(r"</(?:\w+:)?think(?:ing)?>|\[/THINK\]|<channel\|>|final<\|message\|>")
_SPECIAL_TOKEN = re.compile(r"<[^<>]+>")
# A byte-level vocabulary writes a printable byte as its own character, and the others from U+0100 on.
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(0x100 + index): byte for index, byte in enumerate(sorted(set(range(0x100)) - set(_PRINTABLE)))
}


@dataclass(frozen=True, slots=True)
class Step:
    """One generated token, and the likeliest tokens in its place."""

    spelling: bytes  # in UTF-8, where a character can take several tokens
    logprob: float
    top: list[tuple[str, float]]  # the likeliest first

    @property
    def token(self) -> str:
        """The token as text."""
        return self.spelling.decode(errors="replace")


@dataclass(frozen=True, slots=True)
class Completion:
    """What a served model answered."""

    text: str
    steps: list[Step]  # those of `text`; empty if the server gives no log-probabilities for it
    tokens: int  # read and written, as the server counts them
    thought: Thought | None  # what the model thought first, as far as the server shows it
    cut: bool  # whether the limit on tokens ended the reply


def _as_written(entry: JsonObject) -> bytes:
    return entry["token"].encode(errors="replace")


def _from_bytes(entry: JsonObject) -> bytes:
    return bytes(entry.get("bytes") or ()) or _as_written(entry)


def _from_sentencepiece(entry: JsonObject) -> bytes:
    if one_byte := re.fullmatch(r"<0x([0-9A-F]{2})>", entry["token"]):
        return bytes.fromhex(one_byte[1])
    return _as_written(entry).replace("▁".encode(), b" ")


def _from_byte_level(entry: JsonObject) -> bytes:
    is_byte_level = all(character in _BYTE_OF for character in entry["token"])
    return bytes(map(_BYTE_OF.__getitem__, entry["token"])) if is_byte_level else _as_written(entry)


def _speller(entries: Sequence[JsonObject], text: str) -> Callable[[JsonObject], bytes]:
    """Return the way to read the tokens under which they spell `text`.

    Some servers write a token as its vocabulary does, such as "ĠB" or "▁B" for " B".
    """
    wanted = text.strip().encode(errors="replace")
    spellers = (_as_written, _from_bytes, _from_sentencepiece, _from_byte_level)
    fitting = [spell for spell in spellers if wanted in b"".join(map(spell, entries))]
    # "ĠB" holds "B" too, but in more bytes than " B".
    return min(fitting, key=lambda spell: sum(len(spell(entry)) for entry in entries), default=_as_written)


def _entries(logprobs: JsonObject) -> list[JsonObject]:
    """Return a reply's tokens as the chat API's objects, also if they came as the completions API's lists."""
    if logprobs.get("content") or not logprobs.get("tokens"):
        return logprobs.get("content") or []
    tops = logprobs.get("top_logprobs") or [None] * len(logprobs["tokens"])
    return [
        {
            "token": token,
            "logprob": logprob,
            "top_logprobs": [{"token": other, "logprob": value} for other, value in (top or {}).items()],
        }
        for token, logprob, top in zip(logprobs["tokens"], logprobs["token_logprobs"], tops, strict=False)
    ]


def _has_probability(entry: JsonObject) -> bool:
    return entry["logprob"] is not None and entry["logprob"] > _LOGPROB_FLOOR


def _step(entry: JsonObject, spelling: bytes) -> Step:
    """Build a step whose `top` includes the generated token, and no token without a probability."""
    listed = entry.get("top_logprobs") or []
    if all(other["token"] != entry["token"] for other in listed):
        listed = [*listed, entry]
    top = [
        (re.sub("^[Ġ▁]", " ", each["token"]), each["logprob"]) for each in filter(_has_probability, listed)
    ]
    logprob = entry["logprob"] if _has_probability(entry) else float("nan")
    return Step(spelling, logprob, sorted(top, key=lambda pair: -pair[1]))


def steps_within(steps: Sequence[Step], start: int, end: int) -> list[Step]:
    """Return the steps that spell any of the bytes from `start` up to `end`."""
    ends = accumulate(len(step.spelling) for step in steps)
    return [
        step
        for step, step_end in zip(steps, ends, strict=True)
        if step_end > start and step_end - len(step.spelling) < end
    ]


def _after_thought(steps: list[Step], thought: str, text: str) -> list[Step]:
    """Return the steps that spell `text`, where those before them may spell a thought."""
    while steps and _SPECIAL_TOKEN.fullmatch(steps[-1].token) and steps[-1].token not in text:
        if _THOUGHT_END.fullmatch(steps[-1].token):
            return []
        steps = steps[:-1]
    written, answer = (
        b"".join(step.spelling for step in steps).rstrip(),
        text.strip().encode(errors="replace"),
    )
    if answer and written.endswith(answer):
        return steps_within(steps, len(written) - len(answer), len(written))
    # The tokens' texts are garbled, so only the thought's own tokens show where it ends.
    if ends := [index for index, step in enumerate(steps) if _THOUGHT_END.search(step.token)]:
        return steps[ends[-1] + 1 :]
    return [] if thought.strip()[:20].encode(errors="replace") in written else steps


def _split_thought(message: JsonObject) -> tuple[str, str]:
    """Return a chat message's thought and its answer. The thought is in a field of its own, or in tags."""
    content = message.get("content") or ""
    *in_tags, answer = _THOUGHT_END.split(content)
    if _THOUGHT_START.match(answer):  # never closed
        return content, ""
    return str(message.get("reasoning_content") or message.get("reasoning") or "".join(in_tags)), answer


def token_counts(reply: JsonObject) -> tuple[int, int]:
    """Return how many tokens the server says that it read and wrote."""
    usage = reply.get("usage") or {}
    return int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0)


def parse(reply: JsonObject) -> Completion:
    """Parse a reply of the chat API or of the completions API."""
    choice = reply["choices"][0]
    message = choice.get("message") or {"content": choice["text"]}
    thought, text = _split_thought(message)
    entries = _entries(choice.get("logprobs") or {})
    spell = _speller(entries, text)
    steps = [_step(entry, spell(entry)) for entry in entries]
    if thought or text != (message.get("content") or "") or any(_THOUGHT_END.search(s.token) for s in steps):
        steps = _after_thought(steps, thought, text)
    cut, (read, written) = choice.get("finish_reason") == "length", token_counts(reply)
    counted = ((reply.get("usage") or {}).get("completion_tokens_details") or {}).get("reasoning_tokens")
    rest = written - len(steps) if written > len(steps) and (steps or not text.strip()) else None
    found = Thought(
        text=_THOUGHT_START.sub("", thought).strip(), length=counted or rest, cut=cut and not text.strip()
    )
    # A chat model that used up its tokens and shows none of them has spent them on a hidden thought.
    spent_unseen = cut and "message" in choice and not text.strip() and not steps
    return Completion(
        text, steps, read + written, found if found.text or counted or spent_unseen else None, cut
    )
