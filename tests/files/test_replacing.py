"""A replaced file keeps its permissions and its links, and no draft outlives its writer for long."""

import os
import stat
import subprocess
import sys

import pytest

from depthcal.files.writing import replacing
from depthcal.store import Store

posix = pytest.mark.skipif(os.name == "nt", reason="Windows has no modes, and few users may make links")
WRITER = """
import pathlib, sys
from depthcal.files.writing import replacing
with replacing(pathlib.Path(sys.argv[1])) as draft:
    draft.write_text("theirs")
    print(flush=True)
    input()
"""


def write(path, text="new"):
    with replacing(path) as draft:
        draft.write_text(text)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@posix
@pytest.mark.parametrize("wanted", [0o600, 0o640, 0o666, 0o400])
def test_a_replaced_file_keeps_its_mode_and_its_draft_is_private(tmp_path, wanted):
    (path := tmp_path / "out.csv").touch()
    path.chmod(wanted)
    with replacing(path) as draft:
        draft.write_text("new")
        assert draft.parent != tmp_path and mode(draft.parent) & 0o077 == 0
    assert (mode(path), path.read_text()) == (wanted, "new") and list(tmp_path.iterdir()) == [path]


@posix
def test_a_new_file_has_the_usual_mode(tmp_path):
    (tmp_path / "usual").touch()
    write(tmp_path / "new")
    assert mode(tmp_path / "new") == mode(tmp_path / "usual")


@posix
def test_writing_through_a_link_replaces_its_target(tmp_path):
    (link := tmp_path / "link.csv").symlink_to("elsewhere/target.csv")
    for text in ("first", "second"):
        write(link, text)
        assert link.is_symlink() and (tmp_path / "elsewhere" / "target.csv").read_text() == text


@posix
def test_a_pipe_is_not_replaced_with_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="not a file"):
        write(tmp_path / "pipe")


@pytest.mark.parametrize(
    "later", [lambda folder: write(folder / "out"), lambda folder: Store(folder / "out")]
)
def test_a_draft_is_cleared_after_its_writer_is_killed_and_not_before(tmp_path, later):
    def drafts():
        return [
            path.read_text() for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size == 6
        ]

    command = [sys.executable, "-c", WRITER, tmp_path / "theirs"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        later(tmp_path)
        assert drafts() == ["theirs"]
        writer.kill()
    later(tmp_path)
    assert list(tmp_path.glob(".*")) == []


def test_a_draft_without_a_lock_is_cleared_when_it_is_old_and_a_user_s_file_never(tmp_path):
    old, recent, own = (tmp_path / f".{name}.draft" for name in ("a" * 32, "b" * 32, "letter"))
    for path in (old, recent, own):
        path.touch()
    for path in (old, own):
        os.utime(path, (0, 0))
    write(tmp_path / "out")
    assert sorted(tmp_path.glob(".*")) == [recent, own]
