"""Which rows make one run. A row of a table ends at each "|"."""

import pytest

from depthcal.ingest.importers import importing
from depthcal.records.errors import InputError, Setting
from depthcal.records.file_options import FileOptions

BIRDS = "id,answer,p_A,p_B|1,A,0.9,0.1|2,B,0.6,0.4"
BIRDS_AGAIN = "id,answer,p_A,p_B|1,A,0.8,0.2|2,B,0.3,0.7"
RIVERS = "id,answer,p_A,p_B|1,B,0.2,0.8|2,A,0.7,0.3"


@pytest.fixture
def runs(tmp_path):
    """The runs in a folder of these tables."""

    def understand(tables, **told):
        for name, table in tables.items():
            (path := tmp_path / "out" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(table.replace("|", "\n"))
        return importing.understand([tmp_path / "out"], FileOptions(**told))[0]

    return understand


def items(run):
    return run.measurements.item.tolist()


@pytest.mark.parametrize("ids", ["question_id", "note"])
@pytest.mark.parametrize(("column", "told"), [("model_id", {}), ("system", {"columns": "model=system"})])
def test_each_model_is_a_run(runs, ids, column, told):
    table = f"{ids},{column},confidence,is_correct|q1,small,90,False|q2,SMALL,70,True|q1,large,0.95,True"
    found = runs({"two.csv": table}, **told)
    assert {run.model: sorted(run.measurements.confidence[:, 0]) for run in found} == {
        "small": [0.7, 0.9],
        "large": [0.95],
    }


def test_models_with_the_same_numbers_are_two_runs(runs):
    first, second = runs({"two.csv": "id,model,confidence,correct|1,a,0.9,1|1,b,0.9,1"})
    assert first.key != second.key


def test_a_column_that_tells_rows_apart_is_asked_for(runs):
    with pytest.raises(InputError, match="'system'") as refusal:
        runs({"two.csv": "id,system,confidence,correct|1,a,0.9,1|1,b,0.8,1"})
    assert Setting("columns", "model=COLUMN") in refusal.value.settings


@pytest.mark.parametrize("column", ["ds_name", "subject"])
def test_ids_restart_in_each_data_set(runs, column):
    table = f"{column},id,confidence,is_correct|sums,1,0.9,1|sums,2,0.8,1|birds,1,0.9,1|birds,2,0.6,0"
    [run] = runs({"all.csv": table})
    assert items(run) == ["birds/1", "birds/2", "sums/1", "sums/2"]
    assert run.measurements.subject.tolist() == ["birds", "birds", "sums", "sums"]


def test_only_the_same_question_is_a_repeat(runs):
    table = "id,question,confidence,correct|1,Why?,0.9,1|1,How?,0.8,1|1,How?,0.7,1|2,Who?,0.6,0"
    [run] = runs({"all.csv": table}, duplicates="first")
    assert sorted(run.measurements.confidence[:, 0]) == [0.6, 0.8, 0.9]


def test_a_file_for_each_subject_is_one_run(runs, tmp_path):
    wider = "id,answer,p_A,p_B,p_C|1,C,0.2,0.1,0.7|2,,0.2,0.1,0.7"
    tables = {"p_birds.csv": BIRDS, "p_rivers.csv": RIVERS, "p_seas.csv": wider, "config.json": '{"seed": 1}'}
    [run] = runs(tables)
    assert items(run) == ["birds/1", "birds/2", "rivers/1", "rivers/2", "seas/1"]
    assert run.measurements.n_options.tolist() == [2, 2, 2, 2, 3]
    assert "left out: 3 in p_seas.csv" in run.notices[-1]
    [by_name], _ = importing.understand(sorted(tmp_path.glob("out/*.csv"), reverse=True), FileOptions())
    assert by_name.key == run.key


@pytest.mark.parametrize("pattern", ["{model}/{code}/{subject}.csv", "{model}_{subject}_{code}.csv"])
def test_models_languages_and_subjects_together(runs, pattern):
    found = runs(
        {
            pattern.format(model=model, code=code, subject=subject): table
            for model, table in (("llama", BIRDS), ("qwen", BIRDS_AGAIN))
            for code in ("en", "de")
            for subject in ("anatomy", "world_religions")
        }
    )
    assert [len(run.measurements) for run in found] == [8, 8]
    assert items(found[0]) == ["anatomy/1", "anatomy/2", "world_religions/1", "world_religions/2"] * 2
    assert found[0].measurements.language.tolist() == ["en"] * 4 + ["de"] * 4


def test_parts_are_one_run_without_subjects(runs):
    header = "id,confidence,correct"
    [run] = runs({"part-0.csv": f"{header}|1,0.9,1|2,0.8,1", "part-1.csv": f"{header}|3,0.7,1|1,0.9,1"})
    assert (items(run), set(run.measurements.subject)) == (["1", "2", "3"], {""})


def test_a_school_s_languages_are_subjects(runs):
    names = ("english", "french", "maths", "history")
    [run] = runs({f"{name}.csv": f"id,confidence,correct|{name},0.9,1" for name in names})
    assert (set(run.measurements.subject), set(run.measurements.language)) == (set(names), {"und"})


@pytest.mark.parametrize(
    "tables",
    [
        {"llama.csv": BIRDS, "qwen.csv": BIRDS_AGAIN},
        {
            "a.csv": "question,confidence,correct|Why?,0.9,1",
            "b.csv": "question,confidence,correct|Why?,0.8,1",
        },
        {"llama/birds.csv": BIRDS, "qwen/rivers.csv": RIVERS},
        {"val.csv": BIRDS, "test.csv": RIVERS},
        {"birds.csv": BIRDS, "rivers.csv": RIVERS.replace("p_", "logit_").replace("0.", "1.")},
    ],
    ids=["same gold", "same text", "two folders", "two splits", "other columns"],
)
def test_what_stays_apart(runs, tables):
    assert len(runs(tables)) == 2


def test_the_user_says_what_the_files_names_are(runs):
    tables = {"x_a.csv": BIRDS, "x_b.csv": BIRDS_AGAIN}
    [run] = runs(tables, columns="subject=@file")
    assert items(run) == ["a/1", "a/2", "b/1", "b/2"]
    assert [run.model for run in runs(tables | {"x_b.csv": RIVERS}, columns="model=@file")] == ["a", "b"]
