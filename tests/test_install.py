"""The wheel, outside the checkout."""

import os
import subprocess
import sys

import pytest

import browsing
from depthcal.records import shipped

# As in a viewer's install. None in sys.modules makes an import fail.
VIEWER = (
    "import sys; sys.modules.update(torch=None, transformers=None); from depthcal.cli import main; main()"
)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
    ]
    subprocess.run([*pip, "--target", folder, shipped.ROOT], check=True)
    return folder


def python(folder, code, *arguments):
    """Python puts the working folder first on its path, so the wheel's copy is the one imported."""
    return subprocess.run(
        [sys.executable, "-c", code, *arguments], cwd=folder, capture_output=True, text=True, env=os.environ
    )


def test_the_wheel_carries_the_app_the_theme_and_the_demo(installed):
    root = python(installed, "from depthcal.records import shipped; print(shipped.ROOT)").stdout.strip()
    assert root == str(installed / "depthcal" / "site")
    for name in ("app.py", "pages/home.py", ".streamlit/config.toml", "data/published.csv"):
        assert (installed / root / name).is_file()
    lessons = "from depthcal.dashboard import lessons; print(lessons.SCRIPT.count('function startCourse'))"
    assert python(installed, lessons).stdout.strip() == "1"  # the import reads every script and the style
    assert (installed / "depthcal" / "display" / "lessons" / "templates" / "page.html").is_file()
    assert python(installed, VIEWER, "--version").stdout.startswith("depthcal 0.")
    assert "imported" in python(installed, VIEWER, "demo").stdout
    refused = python(installed, VIEWER, "run", "--model", "google/flan-t5-base")
    assert refused.returncode == 2 and "Add the engine" in refused.stderr


@pytest.mark.skipif(not browsing.CHROMIUM, reason="needs Chromium on the PATH")
def test_the_wheel_serves_the_demo_without_torch(installed, store_path):
    assert python(installed, VIEWER, "demo").returncode == 0
    with (
        browsing.serving(store_path, command=(sys.executable, "-c", VIEWER), cwd=installed) as (address, _),
        browsing.chromium() as browser,
    ):
        page = browser.new_page()
        page.set_default_timeout(180_000)
        page.goto(f"{address}/ask")
        browsing.settle(page)
        assert page.get_by_text("Add the engine").count() and page.locator(".js-plotly-plot").count()


def test_help_imports_nothing_heavy(installed):
    code = (
        "import sys, depthcal.cli; print(sorted({'numpy', 'duckdb', 'streamlit', 'babel'} & "
        "set(sys.modules)))"
    )
    assert python(installed, code).stdout.strip() == "[]"
