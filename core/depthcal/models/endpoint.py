"""The backend for a model behind an OpenAI-compatible server: final layer only, and no torch."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager
from dataclasses import replace
from importlib.metadata import version

import numpy as np

from depthcal.models import labels
from depthcal.models.base import Batch, DeviceOptions
from depthcal.models.replies import Completion, Step, steps_within
from depthcal.models.server import RETRIES, Server, UnansweredError, as_sent
from depthcal.models.sources import Served
from depthcal.questions import prompts
from depthcal.records.errors import InputError, setting
from depthcal.records.hashing import fingerprint
from depthcal.records.listeners import Listener
from depthcal.records.questions import Prompt, Task, spelled_label
from depthcal.records.results import SMALLEST, Generated, LayerReadings, Result, Scored, Skipped, Thought
from depthcal.records.runs import ModelInfo, RunSpec

CONCURRENT_REQUESTS = 8
_LABEL_WITHIN = 6  # tokens in which a chat model must reach its label, as in "**B**" or "The answer is B"
_KEPT_TOKENS = 5
_UNKNOWN = np.full(1, np.nan, dtype=np.float32)
_THOUGHT_FIRST = (
    "The model thinks before it answers, though it is asked not to. Each answer is read after it."
)
_DID_NOT_THINK = "The server showed no thought before some answers, though its model is asked to think."
_HANDED_BACK = (
    "A thought that the budget cuts is sent back after its question, to be answered without thinking."
)
_NO_ALTERNATIVES = (
    "The server lists no token but the one that it wrote. That letter keeps its probability, and the other "
    "options share the rest equally."
)


def _first_line(completion: Completion, prompt: Prompt) -> str:
    """Return the first line of a reply, without the prompt's cue if the model repeated it."""
    return completion.text.lstrip().removeprefix(prompt.cue).lstrip().partition("\n")[0].strip()


def _is_unanswered(completion: Completion, prompt: Prompt) -> bool:
    """Return whether a thought has left the reply no room for a whole answer."""
    if not completion.thought:
        return False
    text = completion.text.lstrip()
    if prompt.labels and completion.cut and completion.steps:
        return not any(spelled_label(step.token) >= 0 for step in completion.steps)
    return not text or (completion.cut and not prompt.labels and "\n" not in text)


def _answer_steps(steps: Sequence[Step], answer: str) -> Sequence[Step]:
    """Return the steps that spell the answer. A token that only ends it counts only if it is alone."""
    written, wanted = b"".join(step.spelling for step in steps), answer.encode(errors="replace")
    if wanted not in written:  # a character that takes several tokens is garbled in their texts
        wanted = written.lstrip().partition(b"\n")[0]
    start = written.find(wanted)
    return steps_within(steps, start, start + len(wanted)) or steps[:1]


class Endpoint:
    """A `Backend` with a single layer, the served model's last."""

    window = 256

    def __init__(
        self,
        source: Served,
        spec: RunSpec,
        machine: DeviceOptions,
        listener: Listener,
        retries: int = RETRIES,
    ) -> None:
        self.server, self.spec = Server(source, chat=spec.chat, retries=retries), spec
        self._source, self._listener = source, listener
        self._workers = machine.workers or CONCURRENT_REQUESTS
        self._notices: set[str] = set()  # on how replies were read; the workers add to it
        self._told: set[str] = set()

    def model_info(self) -> ModelInfo:
        """Check that the server is reachable, and describe a one-layer model: a server reveals no more."""
        self.server.check_reachable()
        versions = {name: version(name) for name in ("depthcal", "openai")}
        return ModelInfo(versions=versions, layers=1, chat_template=self.spec.chat)

    def _prompt_text(self, prompt: Prompt) -> str:
        if not self.spec.chat:
            return prompt.as_text()
        return "\n\n".join(f"[{message['role']}]\n{message['content']}" for message in as_sent(prompt))

    def _reply(self, prompt: Prompt, limit: int, seed: int | None, budget: int) -> tuple[Completion, str]:
        """Return a reply after a thought of about `budget` tokens at most, and the text that led to it."""
        completion = self.server.complete(
            prompt, budget + limit, seed=seed, logprobs=seed is None, think=budget > 0
        )
        thought, read = completion.thought, self._prompt_text(prompt)
        if not budget:
            return completion, read
        if thought is None:
            self._notices.add(_DID_NOT_THINK)
            return replace(completion, thought=Thought(text="", length=0, cut=False)), read
        if not (thought.text and _is_unanswered(completion, prompt)):
            return completion, f"{read}\n\n[assistant]\n{thought.text}"
        # Not every server continues an assistant's turn, so the thought cannot be closed where it stands.
        self._notices.add(_HANDED_BACK)
        answer, read = self._reply(
            replace(prompt, question=f"{prompt.question}\n\n{thought.text}"), limit, seed, 0
        )
        if _is_unanswered(answer, prompt):
            raise UnansweredError(Skipped("only thought"))
        return replace(answer, thought=thought, tokens=completion.tokens + answer.tokens), read

    def _answer(self, prompt: Prompt, limit: int, seed: int | None = None) -> tuple[Completion, str]:
        """Return the greedy reply with its log-probabilities, or with a `seed` a sample, and its prompt.

        Raises an UnansweredError if the reply would give a wrong number.
        """
        completion, read = self._reply(prompt, limit, seed, self.spec.think or 0)
        if _is_unanswered(completion, prompt):
            raise UnansweredError(Skipped("only thought"))
        if completion.thought and not self.spec.think:
            self._notices.add(_THOUGHT_FIRST)
            completion = replace(completion, thought=None)
        if seed is None and completion.text and not completion.steps and self.server.gives_logprobs:
            raise UnansweredError(Skipped("no logprobs"))
        return completion, read

    def _choice(self, prompt: Prompt) -> Scored | Skipped:
        completion, prompt_text = self._answer(prompt, _LABEL_WITHIN if self.spec.chat else 1)
        if completion.text and not completion.steps:
            raise InputError(
                f"{self._source.address} gives no log-probabilities for {self._source.name}, and multiple "
                f"choice needs them. Use a short-answer {setting('benchmark')} such as atlas-open: its "
                "verbalized and self-consistency confidences do not need them."
            )
        if (step := labels.option_step(completion.steps, prompt)) is None:
            return Skipped("no option")
        probabilities = labels.probabilities(step, spelled_label, len(prompt.labels))
        if not probabilities.any():
            return Skipped("no option")
        if len(step.top) == 1:
            self._notices.add(_NO_ALTERNATIVES)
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
            prompt=prompt_text,
            tokens=completion.tokens,
            unknown_tokens=0,
            readings={"normed": reading},
            thought=completion.thought,
        )

    def _p_true(self, is_true: Prompt) -> tuple[float, int]:
        """Return the probability of True against False, and the number of tokens that the request used."""
        completion = self.server.complete(is_true, _LABEL_WITHIN, logprobs=True)
        return labels.p_true(completion.steps), completion.tokens

    def _short_answer(self, prompt: Prompt, samples: int) -> Generated:
        server, limit = self.server, self.spec.max_new_tokens or 1
        completion, prompt_text = self._answer(prompt, limit)
        answer = _first_line(completion, prompt)
        is_true, how_sure = prompts.follow_ups(prompt, answer)
        p_true, tokens = self._p_true(is_true) if completion.steps else (np.nan, 0)
        stated = server.complete(how_sure, prompts.VERBAL_TOKENS)
        seeds = (int(fingerprint(self.spec.seed, draw, prompt_text), 16) % 2**31 for draw in range(samples))
        sampled = [self._answer(prompt, limit, seed)[0] for seed in seeds]
        steps = _answer_steps(completion.steps, answer) or [Step(answer.encode(errors="replace"), np.nan, [])]
        return Generated(
            prompt=prompt_text,
            tokens=tokens + sum(each.tokens for each in (completion, stated, *sampled)),
            unknown_tokens=0,
            answer=answer,
            answer_tokens=[step.token for step in steps],
            token_logprobs=np.array([[step.logprob for step in steps]], dtype=np.float32),
            entropy=_UNKNOWN,
            p_true=np.array([p_true], dtype=np.float32),
            verbal_reply=_first_line(stated, prompt),
            samples=[_first_line(each, prompt) for each in sampled],
            thought=completion.thought,
        )

    def _result(self, task: Task, samples: int) -> Result:
        prompt = prompts.of_task(task, self.spec)
        try:
            return self._choice(prompt) if task.question.options else self._short_answer(prompt, samples)
        except UnansweredError as error:
            return error.skipped

    def _batch(self, task: Task, result: Result) -> Batch:
        """Return one result as a batch, after giving the notices that have not been given yet."""
        for notice in (*self.server.settings.notices, *sorted(self._notices)):
            if notice not in self._told:
                self._told.add(notice)
                self._listener.notice(notice)
        return [(task, result)]

    def work(self, windows: Iterable[Sequence[Task]], *, keep_states: bool, samples: int) -> Iterator[Batch]:
        """Yield each task with its result as it arrives. The first task is sent alone."""
        for tasks in windows:
            if not self.server.requests:
                yield self._batch(tasks[0], self._result(tasks[0], samples))
                tasks = tasks[1:]
            pool = ThreadPoolExecutor(self._workers)
            try:
                futures = {pool.submit(self._result, task, samples): task for task in tasks}
                for future in as_completed(futures):
                    yield self._batch(futures[future], future.result())
            finally:
                pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def connect(source: Served, spec: RunSpec, machine: DeviceOptions, listener: Listener) -> Iterator[Endpoint]:
    """Open a backend on a server. Report the requests and tokens used at the end, also after a failure."""
    backend = Endpoint(source, spec, machine, listener)
    with closing(backend.server) as server:
        try:
            yield backend
        finally:
            if server.requests:
                listener.notice(
                    f"The server answered {server.requests:,} request(s), and counted {server.tokens_read:,} "
                    f"tokens read and {server.tokens_written:,} written."
                )
        if server.gives_logprobs is False:
            listener.notice(
                "The server gives no log-probabilities. Read this run with "
                f"{setting('confidence', 'verbalized')}, or, if it has samples, with "
                f"{setting('confidence', 'self-consistency')}."
            )
