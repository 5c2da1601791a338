"""Put short answers into a store without a model."""

import numpy as np

from depthcal.records.questions import Question, Task
from depthcal.records.results import Generated, MatchResults
from depthcal.records.runs import Kind, RunInfo
from depthcal.store import writing
from depthcal.store.store import add_run

RUN = "a" * 12


def _outcome(text):
    question = Question(id=text, language="en", text=text, accepted=(f"{text} gold",))
    result = Generated(
        prompt=text,
        tokens=1,
        unknown_tokens=0,
        answer=f"{text} answer",
        answer_tokens=["x"],
        token_logprobs=-np.ones((1, 1)),
        entropy=np.ones(1),
        p_true=np.ones(1) / 2,
        verbal_reply="",
        samples=[],
    )
    matches = MatchResults(
        lenient=False, exact=False, prem=False, unicode=False, f1=0.0, verbalized=None, consistency=None
    )
    return writing.Outcome(Task(question, digest=question.digest), result, matches)


def save(store, run, questions, **described):
    """Save one batch, and begin the run if it is new."""
    info = RunInfo(
        run=run,
        kind=Kind.SHORT_ANSWER,
        model="m",
        benchmark="b",
        layer_numbers=(1,),
        match="exact",
        **described,
    )
    if run not in {known.run for known in store.runs()}:
        with store.changing(run) as connection:
            add_run(connection, info)
    writing.save(store, info, [_outcome(text) for text in questions])
