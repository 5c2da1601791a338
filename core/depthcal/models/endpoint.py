"""The final layer of a model behind an OpenAI-compatible server. It needs no torch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager
from importlib.metadata import version

import numpy as np
from numpy.typing import NDArray

from depthcal.models.base import Batch, DeviceOptions
from depthcal.models.server import Completion, Server, Step, TooLongError, as_sent
from depthcal.models.sources import Served
from depthcal.questions import prompts
from depthcal.records.errors import InputError, setting
from depthcal.records.hashing import fingerprint
from depthcal.records.listeners import Listener
from depthcal.records.questions import Prompt, Task, spelled_label
from depthcal.records.results import SMALLEST, Generated, LayerReadings, Result, Scored, Skipped
from depthcal.records.runs import ModelInfo, RunSpec

SIDE_BY_SIDE = 8  # requests
_LEAD_IN = 6  # tokens within which a chat model must come to its label, as in "**B**" or "The answer is B"
_KEPT_TOKENS = 5
_UNKNOWN = np.full(1, np.nan, dtype=np.float32)


def _label_probabilities(
    steps: Sequence[Step], label_of: Callable[[str], int], count: int
) -> tuple[Step, NDArray]:
    """The first step that writes a label, or else the first of all; and each label's probability there.

    All the spellings of a label count, such as "B" and " B". One that is not listed has probability 0.
    """
    step = next((step for step in steps if 0 <= label_of(step.token) < count), steps[0])
    probabilities = np.zeros(count)
    for token, logprob in step.top:
        if 0 <= (label := label_of(token)) < count:
            probabilities[label] += np.exp(logprob)
    return step, probabilities


def _verdict(token: str) -> int:
    return {"true": 0, "false": 1}.get(token.strip().lower(), -1)


def _line(said: Completion, prompt: Prompt) -> str:
    return said.text.lstrip().removeprefix(prompt.cue).lstrip().partition("\n")[0].strip()


def _answer_steps(steps: Sequence[Step], answer: str) -> Sequence[Step]:
    """The tokens that spell the answer. One that only ends it is no part of it, unless it is all there is."""
    written = "".join(step.token for step in steps)
    start = written.find(answer)
    if start < 0:  # a character that takes several tokens is garbled in their texts
        start, answer = 0, written.lstrip().partition("\n")[0]
    ends = np.cumsum([len(step.token) for step in steps])
    first, last = (
        np.searchsorted(ends, start, "right") if start else 0,
        np.searchsorted(ends, start + len(answer)),
    )
    return steps[int(first) : int(last) + 1] or steps[:1]


class Endpoint:
    """A `Backend` whose one layer is the served model's last."""

    window = 256

    def __init__(self, source: Served, spec: RunSpec, machine: DeviceOptions) -> None:
        self.server, self.spec = Server(source, chat=spec.chat), spec
        self._source = source
        self._workers = machine.workers or SIDE_BY_SIDE

    def model_info(self) -> ModelInfo:
        """A server tells nothing of its model."""
        self.server.check_it_answers()
        versions = {name: version(name) for name in ("depthcal", "openai")}
        return ModelInfo(versions=versions, layers=1, chat_template=self.spec.chat)

    def _shown(self, prompt: Prompt) -> str:
        if not self.spec.chat:
            return prompt.as_text()
        return "\n\n".join(f"[{message['role']}]\n{message['content']}" for message in as_sent(prompt))

    def _choice(self, prompt: Prompt) -> Scored | Skipped:
        said = self.server.complete(prompt, _LEAD_IN if self.spec.chat else 1, logprobs=True)
        if not said.steps and not said.text and self.server.gave_logprobs:
            return Skipped("no option")
        if not said.steps:
            raise InputError(
                f"{self._source.address} gives no log-probabilities for {self._source.name}, and multiple "
                f"choice needs them. Use a short-answer {setting('benchmark')} such as atlas-open: its "
                "verbalized and self-consistency confidences do without."
            )
        step, probabilities = _label_probabilities(said.steps, spelled_label, len(prompt.labels))
        if not probabilities.any():
            return Skipped("no option")
        tokens, logprobs = zip(*step.top[:_KEPT_TOKENS], strict=True)
        top_label = spelled_label(tokens[0])
        reading = LayerReadings(
            logprobs=np.log(np.maximum(probabilities, SMALLEST))[None].astype(np.float32),
            entropy=_UNKNOWN,
            top_tokens=[list(tokens)],
            top_probs=np.exp([logprobs], dtype=np.float32),
            top_label=np.array([top_label if top_label < len(prompt.labels) else -1], dtype=np.int16),
        )
        return Scored(
            prompt=self._shown(prompt), tokens=said.tokens, unknown_tokens=0, readings={"normed": reading}
        )

    def _p_true(self, is_true: Prompt) -> tuple[float, int]:
        """True against False, and the tokens that asking took."""
        said = self.server.complete(is_true, _LEAD_IN, logprobs=True)
        true, false = _label_probabilities(said.steps, _verdict, 2)[1] if said.steps else (0, 0)
        return true / (true + false) if true + false else np.nan, said.tokens

    def _short_answer(self, prompt: Prompt, samples: int) -> Generated:
        server, limit, shown = self.server, self.spec.max_new_tokens or 1, self._shown(prompt)
        said = server.complete(prompt, limit, logprobs=True)
        answer = _line(said, prompt)
        is_true, how_sure = prompts.follow_ups(prompt, answer)
        p_true, tokens = self._p_true(is_true) if said.steps else (np.nan, 0)
        stated = server.complete(how_sure, prompts.VERBAL_TOKENS)
        seeds = (int(fingerprint(self.spec.seed, draw, shown), 16) % 2**31 for draw in range(samples))
        drawn = [server.complete(prompt, limit, seed=seed) for seed in seeds]
        steps = _answer_steps(said.steps, answer) if said.steps else [Step(answer, np.nan, [])]
        return Generated(
            prompt=shown,
            tokens=tokens + sum(each.tokens for each in (said, stated, *drawn)),
            unknown_tokens=0,
            answer=answer,
            answer_tokens=[step.token for step in steps],
            token_logprobs=np.array([[step.logprob for step in steps]], dtype=np.float32),
            entropy=_UNKNOWN,
            p_true=np.array([p_true], dtype=np.float32),
            verbal_reply=_line(stated, prompt),
            samples=[_line(each, prompt) for each in drawn],
        )

    def _result(self, task: Task, samples: int) -> Result:
        prompt = prompts.of_task(task, self.spec)
        try:
            return self._choice(prompt) if task.question.options else self._short_answer(prompt, samples)
        except TooLongError:
            return Skipped("too long")

    def work(self, windows: Iterable[Sequence[Task]], *, keep_states: bool, samples: int) -> Iterator[Batch]:
        """Each task with its result, as they arrive. Until one has, a single request is under way."""
        for tasks in windows:
            if not self.server.requests:
                yield [(tasks[0], self._result(tasks[0], samples))]
                tasks = tasks[1:]
            pool = ThreadPoolExecutor(self._workers)
            try:
                asked = {pool.submit(self._result, task, samples): task for task in tasks}
                for done in as_completed(asked):
                    yield [(asked[done], done.result())]
            finally:
                pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def connect(source: Served, spec: RunSpec, machine: DeviceOptions, listener: Listener) -> Iterator[Endpoint]:
    """At the end, and also after a failure, the listener hears what was used."""
    backend = Endpoint(source, spec, machine)
    with closing(backend.server) as server:
        try:
            yield backend
        finally:
            if server.requests:
                listener.notice(
                    f"The server answered {server.requests:,} request(s), and counted {server.tokens_read:,} "
                    f"tokens read and {server.tokens_written:,} written."
                )
        if server.requests and not server.gave_logprobs:
            listener.notice(
                "The server gives no log-probabilities. Read this run with "
                f"{setting('confidence', 'verbalized')}, or, if it has samples, with "
                f"{setting('confidence', 'self-consistency')}."
            )
