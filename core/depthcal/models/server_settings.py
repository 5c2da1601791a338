"""The generation settings of a request. Servers accept different ones, so they adapt to each refusal."""

import re

from depthcal.records.hashing import JsonObject

TOP_TOKENS, FEW_TOP_TOKENS = 20, 5
# vLLM and llama.cpp know the first of these, and Ollama, OpenAI and OpenRouter the second.
_NO_THINKING: JsonObject = {"chat_template_kwargs": {"enable_thinking": False}, "reasoning_effort": "none"}
# These are sent only to a server whose model thinks all the same.
_RARER_NO_THINKING: JsonObject = {"thinking": {"type": "disabled"}, "reasoning": {"enabled": False}}
_THINKING: JsonObject = {"chat_template_kwargs": {"enable_thinking": True}, "reasoning_effort": "medium"}
_THINKING_SWITCHES = (*_RARER_NO_THINKING, *reversed(_NO_THINKING))
_MAY_THINK = "The model may think, or not, as it does by default."
_NOT_PLAIN_SAMPLING = "Samples may come from the likeliest tokens alone."
_MANY_LOGPROBS = f"top_logprobs={TOP_TOKENS}"
# What it means to go without each setting. If a refusal names several, the first of them is given up.
_WITHOUT = {
    **dict.fromkeys(_THINKING_SWITCHES, _MAY_THINK),
    **dict.fromkeys(("min_p", "top_k", "top_p"), _NOT_PLAIN_SAMPLING),
    "seed": "Samples cannot be repeated.",
    "max_tokens": "The limit is sent as max_completion_tokens.",
    "max_completion_tokens": "Replies have no limit on their length.",
    "temperature": "The server's own temperature holds, so answers may be samples and not the likeliest.",
    _MANY_LOGPROBS: f"The likeliest {FEW_TOP_TOKENS} tokens are asked for.",
    "top_logprobs": "Only the written token's probability is known.",
    "logprobs": "No token's probability is known.",
}


class GenerationSettings:
    """What one server is asked for, given what it has refused."""

    def __init__(self, *, chat: bool) -> None:
        self._chat = chat
        self._refused: dict[str, str] = {}  # each setting, with what it means to go without it
        self.model_thinks = False  # set once a reply has held a thought

    def refuses(self, name: str) -> bool:
        """Return whether the server has refused a setting."""
        return name in self._refused

    def for_request(self, limit: int, seed: int | None, *, logprobs: bool, think: bool) -> JsonObject:
        """Return the settings for at most `limit` tokens, which are greedy unless there is a `seed`."""
        limit_name = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        wanted: JsonObject = {limit_name: limit, "temperature": 0}
        if seed is not None:
            wanted |= {"temperature": 1, "seed": seed, "top_p": 1, "top_k": 0, "min_p": 0}
        if think:
            wanted |= _THINKING
        elif self._chat:
            wanted |= _NO_THINKING | (_RARER_NO_THINKING if self.model_thinks else {})
        if logprobs and "logprobs" not in self._refused:
            count = FEW_TOP_TOKENS if _MANY_LOGPROBS in self._refused else TOP_TOKENS
            wanted |= {"logprobs": True, "top_logprobs": count} if self._chat else {"logprobs": count}
        return {name: value for name, value in wanted.items() if name not in self._refused}

    def _give_up_first(self, names: list[str]) -> bool:
        self._refused |= {name: _WITHOUT[name] for name in names[:1]}
        return bool(names)

    def give_up_named(self, message: str, sent: JsonObject) -> bool:
        """Stop sending a setting that a refusal names. Return whether there was one."""
        named = {name for name in sent if re.search(rf"\b{name}\b", message)}
        if "logprobs" in sent and re.search("log.?prob", message, re.IGNORECASE):
            asked_for_many = TOP_TOKENS in (sent["logprobs"], sent.get("top_logprobs"))
            named.add(_MANY_LOGPROBS if asked_for_many else "logprobs")
        return self._give_up_first([name for name in _WITHOUT if name in named])

    def give_up_thinking_switch(self, sent: JsonObject) -> bool:
        """Stop sending one way to switch thinking on or off. Return whether there was one.

        Servers refuse these in words of their own, such as "Reasoning is mandatory".
        """
        return self._give_up_first([name for name in _THINKING_SWITCHES if name in sent])

    @property
    def notices(self) -> list[str]:
        """A sentence on each setting that was refused."""
        return [f"The server refuses {name}. {effect}" for name, effect in self._refused.copy().items()]
