"""Bundles merge, and overwrite nothing."""

import numpy as np

QUESTIONS = "id,language,question,A,B,C,answer\n1,en,One?,x,y,z,A\n2,en,Two?,x,y,,y\n1,de,Eins?,x,y,z,a\n"


def test_a_bundle_without_text_holds_none_until_it_is_attached(run, cli, sql, tmp_path):
    run("--languages", "en,de", "--limit", 4, "--shots", 1)
    here, bundle, other = (
        cli.json("metrics", "--layer", "all"),
        tmp_path / "b.depthcal",
        tmp_path / "other.duckdb",
    )
    cli("export", "--format", "bundle", "--no-text", "--out", bundle)
    for _ in range(2):
        assert cli.json("import", bundle, "--store", other) == [{"run": run.id, "imported": 8, "skipped": 0}]
    assert cli.json("metrics", "--layer", "all", "--store", other) == here
    assert sql("SELECT count(*), count(question), count(options), count(prompt) FROM items", other) == [
        (8, 0, 0, 0)
    ]
    assert sql("SELECT count(*) FROM examples", other) == [(0,)]
    assert "8 of 8" in cli("attach", "--store", other).out
    cli("import", bundle)  # over the copy that has text
    texts = "SELECT question, options FROM items ORDER BY ALL"
    assert sql(texts, other) == sql(texts) and sql(texts)[0][0]


def test_attach_finds_a_question_by_its_content_in_a_copy_with_other_ids(run, cli, sql, tmp_path):
    measured, copy = tmp_path / "measured.csv", tmp_path / "copy.csv"
    measured.write_text("id,question,A,B,answer\n1,Which?,x,y,A\n2,What?,x,y,B\n3,Who?,x,y,A\n")
    copy.write_text("id,question,A,B,answer\n1,What?,x,y,B\n7,Which?,x,y,A\n3,Who else?,x,y,A\n")
    run("--benchmark", measured)
    bundle, other = tmp_path / "b.depthcal", tmp_path / "other.duckdb"
    cli("export", "--format", "bundle", "--no-text", "--out", bundle)
    cli("import", bundle, "--store", other)
    assert "2 of 3" in cli("attach", "--data", copy, "--store", other).out
    texts = sql("SELECT item, question FROM items ORDER BY item", other)
    assert texts == [("1", "Which?"), ("2", "What?"), ("3", None)]


def test_shards_merge_into_the_whole_run_with_their_states(run, cli, sql, tmp_path):
    asked = ("--languages", "en,de", "--limit", 5, "--states", "all", "--dtype", "float32")
    for part in (1, 2):
        store = ("--store", tmp_path / f"{part}.duckdb")
        assert run(*asked, "--shard", f"{part}/2", *store) == (5, 0, 0)
        cli("export", "--format", "bundle", "--states", "--out", tmp_path / f"{part}.depthcal", *store)
    cli("import", tmp_path / "1.depthcal", tmp_path / "2.depthcal")
    assert run(*asked) == (0, 10, 0)
    run(*asked, "--store", tmp_path / "whole.duckdb")
    query = "SELECT confidence FROM predictions ORDER BY language, item, layer"
    np.testing.assert_allclose(sql(query), sql(query, tmp_path / "whole.duckdb"), atol=1e-4)


def test_an_older_bundle_overwrites_nothing(run, cli, sql, tmp_path):
    file, older = tmp_path / "mine.csv", tmp_path / "older.depthcal"
    file.write_text(QUESTIONS)
    run("--benchmark", file)
    then = cli.json("metrics")
    cli("export", "--format", "bundle", "--out", older)
    file.write_text(QUESTIONS.replace("One?", "A newer one?"))
    run("--benchmark", file)
    now = cli.json("metrics")
    [first] = cli.json("import", older)
    assert "a run of its own" in cli.last.err and first["run"] != run.id
    assert cli.json("import", older) == [first] and len(cli.json("runs")) == 2
    assert cli.json("metrics", run.id) == now != then == cli.json("metrics", first["run"])


def test_no_text_is_refused_where_a_prompt_of_the_user_s_would_leave_with_it(run, cli, tmp_path):
    run("--languages", "en", "--limit", 1, "--system", "A secret.")
    assert "system prompt" in cli.refusal(
        "export", "--format", "bundle", "--no-text", "--out", tmp_path / "b"
    )
    assert not (tmp_path / "b").exists()


def test_a_bundle_holds_only_what_the_filters_choose(run, cli, tmp_path):
    run("--languages", "en,de", "--limit", 5)
    german, other = cli.json("metrics", "--languages", "de"), ("--store", tmp_path / "other.duckdb")
    cli("export", "--format", "bundle", "--languages", "de", "--out", tmp_path / "de.depthcal")
    cli("import", tmp_path / "de.depthcal", *other)
    assert cli.json("metrics", *other) == german
