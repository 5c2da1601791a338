"""Six English question-answering sets on the Hub. Their layouts are those of their data set cards."""

from pathlib import Path

from depthcal.questions import HUB_PREFIX
from depthcal.questions.hub import HubDataset
from depthcal.records.file_options import Duplicates, FileOptions


class _EnglishQa(HubDataset):
    """A built-in data set on the Hub. Questions are asked closed-book, so any passages are left out."""

    title: str
    address: str
    layout: str
    duplicates: Duplicates = "refuse"

    def __init__(self, folder: Path | None = None) -> None:
        options = FileOptions(columns=f"{self.layout},context=", language="en", duplicates=self.duplicates)
        super().__init__(HUB_PREFIX + self.address, folder, options)
        self.name, self.columns = self.title, None


class NqOpen(_EnglishQa):
    """Natural Questions: what people asked a search engine."""

    title = "nq-open"
    address = "google-research-datasets/nq_open:nq_open:validation"
    layout = "question=question,answer=answer,options="


class TriviaQa(_EnglishQa):
    """Trivia questions, with many aliases for each answer."""

    title = "triviaqa"
    address = "mandarjoshi/trivia_qa:rc.nocontext:validation"
    layout = "id=question_id,question=question,answer=answer.value,options="
    duplicates = "first"  # most questions come twice: with evidence from the web, and from Wikipedia


class WebQuestions(_EnglishQa):
    """Questions about one entity each."""

    title = "webquestions"
    address = "stanfordnlp/web_questions::test"
    layout = "question=question,answer=answers,options="


class HotpotQa(_EnglishQa):
    """Questions that need two facts."""

    title = "hotpotqa"
    address = "hotpotqa/hotpot_qa:distractor:validation"
    layout = "id=id,subject=type,question=question,answer=answer,options="


class TwoWikiMultihopQa(_EnglishQa):
    """Questions that need a chain of facts."""

    title = "2wikimultihopqa"
    address = "framolfese/2WikiMultihopQA::validation"
    layout = "id=id,subject=type,question=question,answer=answer,options="


class StrategyQa(_EnglishQa):
    """Yes-or-no questions that need implicit reasoning steps."""

    title = "strategyqa"
    address = "ChilleD/StrategyQA::test"
    layout = "id=qid,question=question,answer=answer"
