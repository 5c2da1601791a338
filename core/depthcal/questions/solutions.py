"""The final answer in a worked solution."""

import re

_LONGEST_ANSWER = 30  # words
_AFTER_HASHES = re.compile(r"\S.*?\s####\s*([^\n#]+)", re.DOTALL)  # as in GSM8K
_IN_WORDS = re.compile(r"\S.*[\n.] ?.*\b(?:answer is:?|answer:) +([^\n]+?)\.?", re.DOTALL | re.IGNORECASE)


def _boxed(solution: str) -> str | None:
    r"""Return what the last `\boxed{...}` holds, as in MATH."""
    _, found, rest = solution.rpartition("\\boxed{")
    depth = 1
    for position, character in enumerate(rest if found else ""):
        depth += (character == "{") - (character == "}")
        if not depth:
            return rest[:position]
    return None


def final_answer(gold: str) -> str:
    """Return the answer that a worked solution marks as its result. Any other text is returned as it is."""
    if marked := "####" in gold and _AFTER_HASHES.fullmatch(gold):
        return marked[1].strip()
    if boxed := _boxed(gold):
        return boxed.strip()
    last = gold[-300:].lstrip()
    return stated[1] if "answer" in last.lower() and (stated := _IN_WORDS.fullmatch(last)) else gold


def is_long(gold: str) -> bool:
    """Return whether a text is too long for any short answer to match it."""
    return len(gold.split()) > _LONGEST_ANSWER
