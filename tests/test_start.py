"""start.py, with a stand-in for pip."""

import importlib.util
import subprocess
import sys
from types import SimpleNamespace

import pytest
from filelock import FileLock

from depthcal.models import nvidia
from depthcal.models.base import has_engine, no_engine
from depthcal.records import shipped

NO_WHEEL = "ERROR: No matching distribution found for torch==2.13.0"
NO_NETWORK = f"WARNING: Retrying after connection broken by 'NewConnectionError'\n{NO_WHEEL}"


@pytest.fixture
def smi(monkeypatch):
    """Stands in for nvidia-smi, which prints `stdout`."""
    printed = SimpleNamespace(stdout="")
    stand_in = SimpleNamespace(run=lambda *_, **__: printed, SubprocessError=subprocess.SubprocessError)
    monkeypatch.setattr(nvidia, "subprocess", stand_in)
    return printed


@pytest.fixture
def start(tmp_path, smi):
    spec = importlib.util.spec_from_file_location("start", shipped.ROOT / "start.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.ENVIRONMENT, module.calls, module.replies = tmp_path, [], []
    module.pip = lambda *arguments: module.calls.append(arguments) or (module.replies or [None]).pop(0)
    module.compile_modules = lambda: None
    return module


def test_pins_without_a_wheel_give_way_to_the_ranges(start):
    start.replies = [NO_WHEEL]
    start.install_engine()
    assert "torch>=2.13,<3" in start.calls[1] and start.is_installed(start.ENGINE)


@pytest.mark.parametrize(
    ("replies", "cause"),
    [
        ([NO_WHEEL] * 2, "no build of torch==2.13.0 for Python 3"),
        ([NO_NETWORK], "Check the network"),
        (["No space left on device"], "is full"),
    ],
)
def test_a_failure_names_its_real_cause(start, replies, cause):
    start.replies = replies
    with pytest.raises(SystemExit, match=cause):
        start.install_engine()
    assert not start.is_installed(start.ENGINE) and (start.ENVIRONMENT / "engine.unfinished").exists()


@pytest.mark.parametrize(
    ("system", "card", "build", "advice"),
    [
        ("Windows", "NVIDIA GeForce RTX 4060, 581.15, 8.9", "cu130", ""),
        ("Windows", "", None, ""),
        ("Linux", "NVIDIA H100, 580.65.06, 9.0\nNVIDIA H100, 580.65.06, 9.0", None, ""),  # pip's own fits
        ("Linux", "Tesla T4, 550.54.15, 7.5", "cu126", ""),
        ("Linux", "Tesla V100, 580.65.06, 7.0", "cu126", ""),
        ("Linux", "NVIDIA GeForce RTX 5090, 570.86, 12.0", None, "Install NVIDIA's driver 580 or later"),
        ("Linux", "Tesla K80, 470.256, 3.7", None, "it is too old for torch"),
    ],
)
def test_torch_s_build_fits_the_card(start, smi, monkeypatch, capsys, system, card, build, advice):
    monkeypatch.setattr(nvidia.platform, "system", lambda: system)
    smi.stdout = card
    start.install_engine()
    assert [call[1] for call in start.calls[:-1]] == ([f"torch==2.13.0+{build}"] if build else [])
    said = capsys.readouterr().err
    assert advice in said and ("is not used" in said) == bool(advice)


def test_without_the_card_s_build_the_engine_is_installed_all_the_same(start, smi, capsys):
    smi.stdout, start.replies = "Tesla T4, 550.54.15, 7.5", [NO_NETWORK]
    start.install_engine()
    assert start.is_installed(start.ENGINE) and "pip install torch==2.13.0+cu126" in capsys.readouterr().err


def test_an_intel_mac_is_not_told_to_try_another_python(start, monkeypatch):
    monkeypatch.setattr(start, "platform", SimpleNamespace(system=lambda: "Darwin", machine=lambda: "x86_64"))
    assert "for Intel Macs, under any Python. `python3 start.py --viewer`" in start.cause(NO_WHEEL)


def test_what_was_set_up_once_works_offline_after_an_update(start):
    (start.ENVIRONMENT / f"{start.VIEWER}.installed").write_text("an earlier state")
    start.replies = [NO_NETWORK]
    start.install(start.VIEWER)
    assert len(start.calls) == 1 and not start.is_installed(start.VIEWER)


@pytest.mark.parametrize(
    ("arguments", "waits"), [([], [False]), (["run", "--model", "m"], [True]), (["--viewer"], [])]
)
def test_only_a_command_that_runs_a_model_waits_for_the_engine(start, monkeypatch, arguments, waits):
    asked = []
    start.make_environment, start.get_engine = lambda: None, lambda wait: asked.append(wait)
    monkeypatch.setattr(start.os, "execv", lambda *_: None)
    monkeypatch.setattr(start.subprocess, "call", lambda *_: 0)
    start.main(arguments)
    assert asked == waits and start.is_installed(start.VIEWER)


def test_depthcal_tells_how_the_engine_s_installation_stands(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    (tmp_path / "engine.unfinished").touch()
    (tmp_path / "engine.log").write_text("Installing\nDownloading torch (900 MB)\n")
    with FileLock(tmp_path / "engine.lock"):
        assert not has_engine() and no_engine().endswith("still being installed. Downloading torch (900 MB)")
    assert "could not be installed" in no_engine()
    (tmp_path / "engine.unfinished").unlink()
    assert has_engine()
