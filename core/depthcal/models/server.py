"""Requests to an OpenAI-compatible server, with retries and clear errors."""

import os
import re
import threading
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from depthcal.models import replies
from depthcal.models.replies import Completion
from depthcal.models.server_settings import GenerationSettings
from depthcal.models.sources import Served
from depthcal.records.errors import DepthcalError, InputError, needs_extra, setting
from depthcal.records.hashing import JsonObject
from depthcal.records.questions import Prompt
from depthcal.records.results import Skipped

RETRIES = 10  # per request, with a growing pause or the one that the server asks for
TIMEOUT = 300.0  # seconds
KEY_VARIABLE = "OPENAI_API_KEY"
_REFUSALS = (400, 403, 413, 422)
_TOO_LONG = re.compile("context.(length|size|window)|too long|maximum.*tokens", re.IGNORECASE)
_FILTERED = re.compile("content.?(filter|policy|management)|moderation|flagged", re.IGNORECASE)


class UnansweredError(Exception):
    """The server gives no answer to this prompt, though it may answer others."""

    def __init__(self, skipped: Skipped) -> None:
        self.skipped = skipped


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


def _correct_status(response: Any) -> None:
    """Give an error that came with status 200, as OpenRouter's do, its own status.

    The client then retries or raises it like any other.
    """
    if response.status_code != 200 or response.request.method != "POST":
        return
    response.read()
    with suppress(ValueError, AttributeError, LookupError, TypeError):  # then it is no such server's reply
        reply = response.json()
        choice = (reply.get("choices") or [{}])[0]
        error = reply.get("error") or choice.get("error")
        if error or choice.get("finish_reason") == "error" or reply.get("choices") == []:
            code = str(error.get("code")) if isinstance(error, dict) else ""
            response.status_code = int(code) if re.fullmatch(r"[45]\d\d", code) else 502


class Server:
    """A client for one served model. Several threads may use it at once."""

    def __init__(self, source: Served, *, chat: bool, retries: int = RETRIES) -> None:
        with needs_extra("endpoint", setting("endpoint")):
            import openai

        self._openai, self._source, self._chat = openai, source, chat
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(
                f"{KEY_VARIABLE} holds a character that is not valid in a key. Copy the key again."
            )
        self._client = openai.OpenAI(
            base_url=source.url,
            api_key=self._key or "none",
            max_retries=retries,
            timeout=TIMEOUT,
            http_client=openai.DefaultHttpxClient(event_hooks={"response": [_correct_status]}),
        )
        self.settings = GenerationSettings(chat=chat)
        self._count_lock = threading.Lock()
        self.requests = self.tokens_read = self.tokens_written = 0
        self.gives_logprobs: bool | None = None  # None until that is known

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

    def _quoted(self, error: Any) -> str:
        """Return the client's error on one line, without the API key or a key in the address."""
        message = str(error).replace(self._key or "\0", "[the key]")
        whole, public = urlsplit(self._source.url).path, urlsplit(self._source.address).path
        return " ".join(message.replace(whole, public).split())[:300]

    def _failure(self, error: Any) -> DepthcalError:
        """Turn the client's error into one for the user."""
        url, status = self._source.address, getattr(error, "status_code", None)
        if status in (401, 403):  # the server's message may quote a part of the key
            return InputError(
                f"{url} refuses the request ({status}). Put a key that it takes into {KEY_VARIABLE}."
            )
        if status and status < 500 and status not in (408, 429):
            return InputError(
                f"{url} refuses the request for the model {self._source.name} ({self._quoted(error)}). Check "
                f"{setting('model')} and {setting('endpoint')}. A model without a chat template needs "
                f"{setting('chat', False)}."
            )
        return DepthcalError(
            f"{url} still fails after {self._client.max_retries} retries ({self._quoted(error)}). What was "
            f"measured is saved: run it again to resume, perhaps with fewer {setting('workers')}."
        )

    def _post(self, prompt: Prompt, settings: JsonObject) -> Completion:
        """Send one request, and count its tokens."""
        if self._chat:
            path, body = "/chat/completions", {"messages": as_sent(prompt)} | settings
        else:
            path, body = "/completions", {"prompt": prompt.as_text()} | settings
        try:
            reply: Any = self._client.post(path, body={"model": self._source.name} | body, cast_to=object)
            read, written = replies.token_counts(reply)
            with self._count_lock:
                self.requests += 1
                self.tokens_read += read
                self.tokens_written += written
            if reply["choices"][0].get("finish_reason") == "content_filter":
                raise UnansweredError(Skipped("refused", "finish_reason: content_filter"))
            return replies.parse(reply)
        except (LookupError, TypeError, AttributeError, ValueError):
            raise InputError(
                f"{self._source.address} does not answer as an OpenAI-compatible server does. Check "
                f"{setting('endpoint')}, which most often ends in /v1."
            ) from None

    def _takes_another_question(self, prompt: Prompt, settings: JsonObject) -> bool:
        """Return whether a refused request passes with a harmless question in place of its own."""
        try:
            self._post(replace(prompt, question="1 + 1", examples=()), settings)
        except self._openai.APIError:
            return False
        return True

    def _adapt_or_raise(self, error: Any, prompt: Prompt, sent: JsonObject) -> None:
        """Give up the setting that caused an error, or else raise it as this prompt's or the whole run's."""
        status, message = getattr(error, "status_code", None), str(error)
        if status not in _REFUSALS:
            raise self._failure(error) from None
        if _TOO_LONG.search(message):
            raise UnansweredError(Skipped("too long")) from None
        is_filtered = _FILTERED.search(message)
        if not is_filtered and self.settings.give_up_named(message, sent):
            return
        if is_filtered or self._takes_another_question(prompt, sent):
            raise UnansweredError(Skipped("refused", self._quoted(error))) from None
        if not self.settings.give_up_thinking_switch(sent):
            raise self._failure(error) from None

    def _accepted(
        self, prompt: Prompt, limit: int, seed: int | None, *, logprobs: bool, think: bool
    ) -> Completion:
        """Repeat a request until the server accepts its settings, and has had every switch for thinking."""
        while True:
            sent = self.settings.for_request(limit, seed, logprobs=logprobs, think=think)
            try:
                completion = self._post(prompt, sent)
            except self._openai.APIError as error:
                self._adapt_or_raise(error, prompt, sent)
                continue
            if think or not completion.thought:
                return completion
            self.settings.model_thinks = True
            if self.settings.for_request(limit, seed, logprobs=logprobs, think=think) == sent:
                return completion

    def complete(
        self,
        prompt: Prompt,
        limit: int,
        *,
        seed: int | None = None,
        logprobs: bool = False,
        think: bool = False,
    ) -> Completion:
        """Generate at most `limit` tokens: greedily, or with a `seed` by sampling at temperature 1.

        A router may pass a request to a provider that ignores `logprobs`, so such a reply is asked for again.
        """
        for _ in range(self._client.max_retries + 1):
            completion = self._accepted(prompt, limit, seed, logprobs=logprobs, think=think)
            if completion.steps:
                self.gives_logprobs = True
            if completion.steps or not logprobs or not completion.text:
                return completion
            if self.gives_logprobs is False or self.settings.refuses("logprobs"):
                break
        self.gives_logprobs = bool(self.gives_logprobs)
        return completion
