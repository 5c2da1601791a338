"""Requests to an OpenAI-compatible server.

Servers accept different settings, so a setting that one refuses is left out of later requests.
"""

import os
import re
import threading
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from depthcal.models.sources import Served
from depthcal.records.errors import DepthcalError, InputError, needs_extra, setting
from depthcal.records.hashing import JsonObject
from depthcal.records.questions import Prompt

RETRIES = 10  # per request, with a growing pause or the one that the server asks for
TIMEOUT = 300.0  # seconds
TOP_TOKENS, FEW_TOP_TOKENS = 20, 5
KEY_VARIABLE = "OPENAI_API_KEY"
_LOGPROB_FLOOR = -1000  # some servers write -9999 for a token that has no probability
_TOO_LONG = re.compile("context.(length|size|window)|too long|maximum.*tokens", re.IGNORECASE)


class TooLongError(Exception):
    """The prompt does not fit the served model's context."""


@dataclass(frozen=True, slots=True)
class Step:
    """One generated token, and the likeliest tokens in its place."""

    token: str
    logprob: float
    top: list[tuple[str, float]]  # the likeliest first


@dataclass(frozen=True, slots=True)
class Completion:
    """A server's reply."""

    text: str
    steps: list[Step]  # empty if the server gives no log-probabilities
    tokens: int  # read and written, as the server counts them


def _step(token: str, logprob: float | None, top: list[tuple[str, float]]) -> Step:
    """Build a step whose `top` includes the generated token, and no token without a probability."""
    token_logprob = float("nan") if logprob is None or logprob < _LOGPROB_FLOOR else logprob
    listed = top if any(text == token for text, _ in top) else [*top, (token, token_logprob)]
    known = [pair for pair in listed if pair[1] is not None and pair[1] > _LOGPROB_FLOOR]
    return Step(token, token_logprob, sorted(known, key=lambda pair: -pair[1]))


def _steps(logprobs: JsonObject) -> list[Step]:
    """Parse a reply's log-probabilities, from the chat API's objects or the completions API's lists."""
    if "tokens" in logprobs:
        columns = (logprobs[name] or () for name in ("tokens", "token_logprobs", "top_logprobs"))
        return [
            _step(token, logprob, list((top or {}).items()))
            for token, logprob, top in zip(*columns, strict=False)
        ]
    return [
        _step(
            entry["token"],
            entry["logprob"],
            [(top["token"], top["logprob"]) for top in entry.get("top_logprobs") or ()],
        )
        for entry in logprobs.get("content") or ()
    ]


def as_sent(prompt: Prompt) -> list[dict[str, str]]:
    """Return the prompt's chat messages, with the cue at the end of each user turn.

    The cue cannot open the assistant's turn, because not every server continues a turn that is already begun.
    """
    messages = prompt.as_messages()
    for message in messages:
        if message["role"] == "assistant":
            message["content"] = message["content"].removeprefix(prompt.cue + prompt.gap)
        elif message["role"] == "user":
            message["content"] = f"{message['content']}\n{prompt.cue}".rstrip()
    return messages


class Server:
    """A client for one served model. Several threads may use it at once."""

    def __init__(self, source: Served, *, chat: bool) -> None:
        with needs_extra("endpoint", setting("endpoint")):
            import openai

        self._openai, self._source, self._chat = openai, source, chat
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(
                f"{KEY_VARIABLE} holds a character that is not valid in a key. Copy the key again."
            )
        self._client = openai.OpenAI(
            base_url=source.url, api_key=self._key or "none", max_retries=RETRIES, timeout=TIMEOUT
        )
        self._refused: set[str] = set()  # the optional settings that this server does not take
        self._count_lock = threading.Lock()
        self.requests = self.tokens_read = self.tokens_written = 0
        self.gave_logprobs = False

    def close(self) -> None:
        """End the requests that are under way."""
        self._client.close()

    def check_reachable(self) -> None:
        """Raise an InputError at once, without retries, if nothing listens at the address."""
        try:
            self._client.with_options(max_retries=0, timeout=20).get("/models", cast_to=object)
        except self._openai.APIConnectionError:
            raise InputError(
                f"No server answers at {self._source.address}. Start it, or check {setting('endpoint')}."
            ) from None
        except self._openai.APIError:
            return

    def _optional_settings(self, limit: int, seed: int | None, *, logprobs: bool) -> JsonObject:
        """Return a request's generation settings, without those that the server has refused."""
        wanted: JsonObject = {"max_tokens": limit, "temperature": 0}
        if seed is not None:
            wanted |= {"temperature": 1, "seed": seed, "top_p": 1, "top_k": 0, "min_p": 0}
        if self._chat:
            wanted["chat_template_kwargs"] = {"enable_thinking": False}
        if logprobs and "logprobs" not in self._refused:
            count = FEW_TOP_TOKENS if "many logprobs" in self._refused else TOP_TOKENS
            wanted |= {"logprobs": True, "top_logprobs": count} if self._chat else {"logprobs": count}
        return {name: value for name, value in wanted.items() if name not in self._refused}

    def _drop_refused(self, message: str, sent: JsonObject) -> bool:
        """Stop sending the settings that a refusal names. Return whether a retry is worthwhile."""
        if "logprobs" in sent and re.search("log.?prob", message, re.IGNORECASE):
            asked_for_many = TOP_TOKENS in (sent["logprobs"], sent.get("top_logprobs"))
            self._refused.add("many logprobs" if asked_for_many else "logprobs")
            return True
        named = {name for name in sent if name in message}
        self._refused |= named
        return bool(named)

    def _failure(self, error: Any) -> DepthcalError:
        """Turn the client's error into one for the user, with the API key removed."""
        url, status = self._source.address, getattr(error, "status_code", None)
        message = str(error).replace(self._key or "\0", "[the key]")
        message = " ".join(message.replace(urlsplit(self._source.url).path, urlsplit(url).path).split())[:300]
        if status in (401, 403):  # the server's message may quote a part of the key
            return InputError(
                f"{url} refuses the request ({status}). Put a key that it takes into {KEY_VARIABLE}."
            )
        if status and status < 500 and status not in (408, 429):
            return InputError(
                f"{url} refuses the request for the model {self._source.name} ({message}). Check "
                f"{setting('model')} and {setting('endpoint')}. A model without a chat template needs "
                f"{setting('chat', False)}."
            )
        return DepthcalError(
            f"{url} still fails after {RETRIES} retries ({message}). What was measured is saved: run it "
            f"again to resume, perhaps with fewer {setting('workers')}."
        )

    def _post(self, prompt: Prompt, optional: JsonObject) -> JsonObject:
        if self._chat:
            path, body = "/chat/completions", {"messages": as_sent(prompt)} | optional
        else:
            path, body = "/completions", {"prompt": prompt.as_text()} | optional
        reply: Any = self._client.post(path, body={"model": self._source.name} | body, cast_to=object)
        return reply

    def _completion(self, reply: JsonObject) -> Completion:
        choice, usage = reply["choices"][0], reply.get("usage") or {}
        read, written = (int(usage.get(name) or 0) for name in ("prompt_tokens", "completion_tokens"))
        steps = _steps(choice.get("logprobs") or {})
        with self._count_lock:
            self.gave_logprobs |= bool(steps)
            self.requests += 1
            self.tokens_read += read
            self.tokens_written += written
        text = choice["message"].get("content") if self._chat else choice["text"]
        return Completion(str(text or ""), steps, read + written)

    def complete(
        self, prompt: Prompt, limit: int, *, seed: int | None = None, logprobs: bool = False
    ) -> Completion:
        """Generate at most `limit` tokens: greedily, or with a `seed` by sampling at temperature 1."""
        while True:
            optional = self._optional_settings(limit, seed, logprobs=logprobs)
            try:
                return self._completion(self._post(prompt, optional))
            except self._openai.APIError as error:
                is_refusal = getattr(error, "status_code", None) in (400, 403, 413, 422)
                if is_refusal and _TOO_LONG.search(str(error)):
                    raise TooLongError from None
                if not (is_refusal and self._drop_refused(str(error), optional)):
                    raise self._failure(error) from None
            except (LookupError, TypeError, AttributeError, ValueError):
                raise InputError(
                    f"{self._source.address} does not answer as an OpenAI-compatible server does. Check "
                    f"{setting('endpoint')}, which most often ends in /v1."
                ) from None
