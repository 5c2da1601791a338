"""Downloads, against a stand-in for the Hub and GitHub on loopback that serves the official layouts."""

import gzip
import hashlib
import json
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

import pandas as pd
import pytest

from depthcal.questions import open_benchmark, short_answers
from depthcal.records.errors import InputError

COMMIT = "c" * 40


def parquet(**row):
    return pd.DataFrame([row]).to_parquet()


GLOBAL = parquet(
    sample_id="anatomy/test/0",
    subject="anatomy",
    question="Was?",
    answer="C",
    **{f"option_{c}": c for c in "abcd"},
)
MMLU = parquet(question="What?", subject="anatomy", choices=["a", "None", "c", "d"], answer=2)
COPA = parquet(premise="Piove.", choice1="a", choice2="b", question="effect", label=1, idx=0)
BELEBELE = {
    "link": "x",
    "question_number": 1,
    "flores_passage": "Text.",
    "question": "Was?",
    "correct_answer_num": "3",
}
MKQA = {
    "example_id": -7449157003522518871,
    "queries": {"zh_cn": "谁"},
    "answers": {"zh_cn": [{"type": "number", "text": "2.0", "aliases": ["2"]}]},
}
BY_LANGUAGE = [
    {"config_name": code, "data_files": [{"split": "test", "path": f"{code}.parquet"}]}
    for code in ("de", "fr")
]
REPOSITORIES = {
    "openai/MMMLU": {
        "test/mmlu_DE-DE.csv": b",Question,A,B,C,D,Answer,Subject\n0,Was?,a,b,c,d,C,anatomy_test.csv_DE.csv\n"
    },
    "cais/mmlu": {
        "all/test-00000-of-00001.parquet": MMLU,
        "all/dev-00000-of-00001.parquet": MMLU,
        "anatomy/test-00000-of-00001.parquet": MMLU,
    },
    "CohereLabs/Global-MMLU": {"de/test-00000-of-00001.parquet": GLOBAL},
    "CohereLabs/Global-MMLU-Lite": {"de/test-00000-of-00001.parquet": GLOBAL},
    "facebook/belebele": {
        "data/deu_Latn.jsonl": json.dumps(BELEBELE | {f"mc_answer{n}": str(n) for n in range(1, 5)}).encode()
    },
    "cambridgeltl/xcopa": {
        "it/test-00000-of-00001.parquet": COPA,
        "translation-it/test-00000-of-00001.parquet": b"",
    },
    "apple/ml-mkqa": {"dataset/mkqa.jsonl.gz": gzip.compress(json.dumps(MKQA).encode())},
    "some/set": {
        "README.md": f"---\nconfigs: {json.dumps(BY_LANGUAGE)}\n---\n".encode(),
        "de.parquet": parquet(id="1", question="Was?", answer="das"),
        "fr.parquet": parquet(id="1", question="Quoi ?", answer="ça"),
    },
    "some/model": {
        "config.json": b"{}",
        "model.safetensors": b"weights",
        "pytorch_model.bin": b"",
        "onnx/model.json": b"",
    },
}


class Hub(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in (headers | {"Content_Length": len(body)}).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    def do_GET(self):
        parts = [
            part
            for part in unquote(urlparse(self.path).path).split("/")
            if part not in ("", "api", "datasets", "models")
        ]
        repository, name = "/".join(parts[:2]), "/".join(parts[4:])
        files = REPOSITORIES.get(repository)
        if files is None:
            self.reply(401, X_Error_Code="GatedRepo" if repository == "gated/model" else "RepoNotFound")
        elif parts[2:3] in ([], ["revision"]):
            described = {"id": repository, "sha": COMMIT, "siblings": [{"rfilename": path} for path in files]}
            self.reply(200, json.dumps(described).encode())
        elif parts[2] == "tree":
            listing = [
                {"type": "file", "path": path, "size": len(body), "oid": "0"} for path, body in files.items()
            ]
            self.reply(200, json.dumps(listing).encode())
        elif name not in files:
            self.reply(404, X_Error_Code="EntryNotFound", X_Repo_Commit=COMMIT)
        else:
            self.reply(200, files[name], X_Repo_Commit=COMMIT, ETag=hashlib.sha1(files[name]).hexdigest())

    do_HEAD = do_GET


@pytest.fixture(scope="module")
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def dead_end():
    with socket.socket() as closed:  # ours, and not listening
        closed.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{closed.getsockname()[1]}"


SCRIPT = """
import json, time
from depthcal.questions import open_benchmark
from depthcal.records.errors import InputError
from depthcal.models import locating

def questions(name):
    benchmark = open_benchmark(name)
    found = {c: [[q.id, *q.right_answers] for q in benchmark.questions(c)] for c in benchmark.languages()}
    offline = [notice for notice in benchmark.notices if "downloaded before" in notice]
    return found | ({"offline": offline[0][-6:]} if offline else {})

def model(name):
    source = locating.locate(name)
    return [source.revision, sorted(path.name for path in locating.fetch(source).iterdir())]

time.sleep = lambda seconds: None  # the Hub's client waits between its tries
found = {}
for name in NAMES:
    try:
        found[name] = model(name) if "/" in name and "hf:" not in name else questions(name)
    except InputError as error:
        found[name] = str(error)
print(json.dumps(found))
"""


def fetched(names, endpoint, home, **variables):
    """Download each name in a new process, since the Hub's client reads its settings only once."""
    settings = {
        "HF_ENDPOINT": endpoint,
        "HF_HOME": str(home),
        "HF_HUB_CACHE": str(home),
        "HF_HUB_DISABLE_XET": "1",
    }
    done = subprocess.run(
        [sys.executable, "-c", f"NAMES = {names!r}\n{SCRIPT}"],
        env=os.environ | settings | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_official_layouts_download_and_then_work_offline(hub, tmp_path):
    names = ["mmmlu", "global-mmlu", "global-mmlu-lite", "belebele", "xcopa", "some/model", "hf:some/set"]
    found = fetched([*names, "gated/model", "no/model"], hub, tmp_path)
    paired = [["anatomy/test/0", "C"]]
    assert found["mmmlu"] == {"de": paired, "en": paired}
    assert found["global-mmlu"] == found["global-mmlu-lite"] == {"de": paired}
    assert found["belebele"]["de"][0][1] == "C" and found["xcopa"] == {"it": [["0", "B"]]}
    assert found["hf:some/set"] == {"de": [["1", "das"]], "fr": [["1", "ça"]]}
    assert found["some/model"] == [COMMIT, ["config.json", "model.safetensors"]]
    assert "is gated" in found.pop("gated/model") and "There is no model" in found.pop("no/model")
    offline = fetched(names, hub, tmp_path, HF_HUB_OFFLINE="1")
    assert [offline[name].pop("offline")[-3:] for name in names[:5]] == ["de."] * 4 + ["it."]
    assert offline == found


def test_no_network(dead_end, tmp_path):
    found = fetched(["mmmlu", "some/model"], dead_end, tmp_path)
    assert "`data`" in found["mmmlu"] and "Check the network" in found["some/model"]


def test_github_downloads(hub, dead_end, tmp_path, monkeypatch):
    monkeypatch.setattr(short_answers, "user_cache_path", lambda *_, **__: tmp_path)
    monkeypatch.setattr(short_answers, "GITHUB", dead_end)
    with pytest.raises(InputError, match="local copy"):
        open_benchmark("mkqa").languages()
    for source in (hub, dead_end):
        monkeypatch.setattr(short_answers, "GITHUB", source)
        [question] = open_benchmark("mkqa").questions("zh")
        assert (question.id, question.accepted) == ("-7449157003522518871", ("2.0", "2"))
