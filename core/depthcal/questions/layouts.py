"""The usual layouts of question files, and checks that a file has not been misread."""

from collections import Counter
from collections.abc import Collection, Sequence

from depthcal.files import cells, letters
from depthcal.files.columns import ColumnsByField, FileColumn, Layout, SampleCells, squeezed
from depthcal.files.tables import Table
from depthcal.questions import golds
from depthcal.records.errors import InputError, setting

# Shared with tables of predictions.
ID_NAMES = "sample_id question_id example_id item item_id qid q_id _id idx"
LANGUAGE_NAMES = "lang locale language_code"
SUBJECT_NAMES = "category topic subject_name"
DATASET_NAMES = "dataset_name data_set ds_name subset task task_name subtask benchmark"
NO_IDS = "{} has no id column, so a question cannot be paired with its translations."

_OPTION_STEMS = "option|choice|answer|opt|op|ans|alternative|candidate|ending|sol|mcanswer"
_LABEL_KEYS = ("label", "marker", "letter", "key", "id")
_TEXT_KEYS = ("text", "content", "value", "option", "choice", "answer")
_MOST_CLASSES = 30  # that a message lists
_WRONG_STEMS = "distractor|incorrectanswer|wronganswer|incorrect|wrong"


def _missing(names: Collection[str]) -> str | None:
    if "question" not in names:
        return "the column 'question'"
    return None if "answer" in names or "numbered answers" in names else "the column 'answer'"


def _labelled_options(
    columns: Sequence[FileColumn], named: ColumnsByField, sample: SampleCells
) -> ColumnsByField:
    """Find options that come as objects with a label, such as {"marker": "A", "text": "iron"}."""
    for column in columns:
        if column.keys and squeezed(column.keys[-1]) in _LABEL_KEYS:
            rows = [cells.as_list(cell) or [] for cell in sample(column)]
            siblings = [
                c for c in columns if (c.position, c.keys[:-1]) == (column.position, column.keys[:-1])
            ]
            texts = [c for c in siblings if c.keys and squeezed(c.keys[-1]) in _TEXT_KEYS]
            if texts and all(map(letters.are_in_order, rows)):
                return {"options": texts[:1], "labels": [column]}
    return {}


def _by_position(width: int) -> str:
    """Return the likeliest fields of a file without a header: the question, any options, and the answer."""
    options = "+".join(map(str, range(2, width))) if width > 3 else ""
    return f"question=1,options={options},answer={width}" if options else "question=1,answer=2"


LAYOUT = Layout(
    aliases={
        "question": "question.stem question query question_text prompt ctx problem input inputs",
        "answer": f"{golds.SURE_NAMES} answer_number final_answer answer.value answers.text answer.text "
        f"{golds.LIKELY_NAMES} correct solution targets",
        "options": "choices.text question.choices.text options.text options choices endings",
        "labels": "choices.label question.choices.label options.label",
        "wrong options": "incorrect_answers wrong_answers distractors",
        "aliases": "answer.aliases accepted",
        "id": ID_NAMES,
        "language": LANGUAGE_NAMES,
        "subject": SUBJECT_NAMES,
        "dataset": DATASET_NAMES,
        "context": "passage flores_passage",
    },
    missing=_missing,
    series={
        "numbered answers": r"(?:answer|alias)(\d\d?)",  # options, or further right answers
        "options": rf"(?:{_OPTION_STEMS})?({letters.ANY})|(?:{_OPTION_STEMS})(\d\d?)",
        "wrong options": rf"(?:{_WRONG_STEMS})(\d\d?|[a-z])",
    },
    objects={"options": ["flat object"]},
    by_content=_labelled_options,
    by_position=_by_position,
)
# Texts to classify. The user names the options, and all rows share them.
LABELLED = Layout(
    aliases={name: LAYOUT.aliases[name] for name in ("id", "language", "context", "dataset")}
    | {
        "question": "question.stem question query question_text prompt ctx text sentence review utterance "
        "comment content input inputs problem tweet message sms",
        "answer": f"{LAYOUT.aliases['answer']} label_text class intent sentiment category",
        "subject": SUBJECT_NAMES,
    },
    missing=_missing,
    by_position=_by_position,
)


def needs_labels_error(table: Table) -> InputError:
    """Return the error for a table of texts to classify, whose classes the user has not named."""
    found = sorted(set(table.cells[table.parts("answer")[0]]) - {""})
    are_words = 2 <= len(found) <= _MOST_CLASSES and not any(label.lstrip("-").isdecimal() for label in found)
    advice = (
        setting("labels", ",".join(found))
        if are_words
        else f"{setting('labels')}, in the order of their numbers if they have any"
    )
    return InputError(
        f"{table.name} looks like texts with a class in {table.headers['answer']!r}. Name the classes with "
        f"{advice}. If they are short answers, say "
        f"{setting('columns', 'question=' + table.headers['question'] + ',options=')}."
    )


def _points_at(answers: list[str], candidates: list[list[str]]) -> bool:
    """Return whether nearly every answer names one of its row's candidates, by text, letter or number."""
    hits = [
        len(listed) > 1 and (answer in listed or golds.is_label(answer, len(listed)))
        for answer, listed in zip(answers, candidates, strict=True)
    ]
    return sum(hits) >= 0.9 * len(hits)


def _sample_rows(table: Table, columns: list[FileColumn]) -> list[list[str]]:
    """Return the non-empty cells of these columns in each sample row."""
    return [list(filter(None, row)) for row in zip(*map(table.first_cells, columns), strict=True)]


def numbered_answers_are_options(table: Table) -> bool:
    """Return whether `answer_1`, `answer_2`, ... are options, not further right answers."""
    if "answer" not in table.mapped:
        return False
    numbered, gold = table.mapped["numbered answers"], table.mapped["answer"][0]
    answers, candidates = table.first_cells(gold), _sample_rows(table, numbered)
    if squeezed(numbered[0].name).startswith("alias") or not _points_at(answers, candidates):
        return False
    always_first = all(listed[:1] == [answer] for answer, listed in zip(answers, candidates, strict=True))
    if always_first and squeezed(gold.name) in golds.LIKELY_NAMES.split():
        raise _unclear_options_error(table, numbered)
    return True


def _unclear_options_error(table: Table, columns: list[FileColumn]) -> InputError:
    names = "+".join(column.name for column in columns)
    return InputError(
        f"In {table.name}, {names} may hold the options of multiple-choice questions. If so, say "
        f"{setting('columns', f'options={names}')}. If the answers are short ones, say "
        f"{setting('columns', 'options=')}."
    )


def check_no_options_are_unused(table: Table) -> None:
    """Refuse to read a file as short answers if its answers point into columns that are not read."""
    answers = table.first_cells(table.mapped.get("answer", table.mapped.get("numbered answers", []))[0])
    answers = [listed[0] if len(listed := cells.as_list(answer) or []) == 1 else answer for answer in answers]
    outermost = table.unused
    unused = [c for c in table.columns if any(c == s or c.name.startswith(f"{s.name}.") for s in outermost)]
    for column in unused:
        if _points_at(answers, [cells.as_list(cell) or [] for cell in table.first_cells(column)]):
            raise _unclear_options_error(table, [column])

    plain = [column for column in outermost if column.shape == "plain"]
    stems = Counter(squeezed(column.name)[:-1] for column in plain)
    for stem, count in stems.items():
        family = [column for column in plain if squeezed(column.name)[:-1] == stem]
        if count > 1 and _points_at(answers, _sample_rows(table, family)):
            raise _unclear_options_error(table, family)

    are_letters = all(letters.index(answer) in range(len(plain)) for answer in answers)
    with_answer = [
        c
        for c in plain
        if any(a == cell != "" for a, cell in zip(answers, table.first_cells(c), strict=True))
    ]
    answer_moves = len(with_answer) > 1 and not any(
        table.first_cells(column) == answers for column in with_answer
    )
    if len(plain) > 1 and (are_letters or (answer_moves and _points_at(answers, _sample_rows(table, plain)))):
        raise _unclear_options_error(table, plain)
