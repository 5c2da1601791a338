"""Set depthcal up in .venv, and start it.

python3 start.py               the dashboard; further arguments go to `depthcal`
python3 start.py --viewer      the same without torch: demo, imports and lessons only
python3 start.py --with EXTRA  first add an extra: datasets, endpoint, peft or ray
python3 start.py test          lint, types and tests; further arguments go to pytest

The engine is large, so only a command that runs a model waits for it. Otherwise it is installed in the
background, and that goes on when the command has ended.
"""

from __future__ import annotations

import hashlib
import os
import platform
import re
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PYTHON = PROGRAMS / ("python.exe" if os.name == "nt" else "python")
VIEWER, ENGINE, TOOLS = "requirements-viewer.txt", "requirements.txt", "requirements-dev.txt"
CHECKS = (["ruff", "check"], ["ruff", "format", "--check"], ["lint-imports"], ["mypy", "-n", "2"])
NEEDS_ENGINE = ("run", "fetch", "doctor")
INSTALL_ENGINE = "--install-engine"  # how this script calls itself
_NO_NETWORK = re.compile(
    "NewConnectionError|ProxyError|SSLError|timed out|[Cc]onnection (broken|aborted|reset)"
)
_NO_WHEEL = re.compile(r"No matching distribution found for (\S+)|ResolutionImpossible")


def make_environment() -> None:
    """Make .venv, unless it is there."""
    if (ENVIRONMENT / "ready").exists():
        return
    try:
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    except (OSError, subprocess.CalledProcessError, SystemExit) as error:
        sys.exit(
            f"Could not make {ENVIRONMENT} ({error}). Check that the folder is writable; "
            "on Debian or Ubuntu, install python3-venv."
        )
    (ENVIRONMENT / "ready").touch()


def pip(*arguments: str) -> str | None:
    """Install something. Returns all that pip said if it failed, and shows its steps meanwhile."""
    command = [str(PYTHON), "-m", "pip", "install", "--progress-bar=off", "--disable-pip-version-check"]
    said = []
    with subprocess.Popen(
        [*command, "--no-compile", *arguments],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            said.append(line)
            if re.match(r"\s*(Downloading .*MB|Installing collected)", line):
                print(line.strip()[:100], file=sys.stderr, flush=True)
    return "".join(said) if process.returncode else None


def cause(said: str) -> str:
    """Why pip failed, and the way out, in one line."""
    if "No space left" in said:
        return f"The disk that holds {ENVIRONMENT} is full. Free a few gigabytes, and try again."
    if _NO_NETWORK.search(said):
        return "The package index could not be reached. Check the network, and try again."
    found = _NO_WHEEL.search(said)
    if found and (platform.system(), platform.machine()) == ("Darwin", "x86_64"):
        return (
            f"There is no build of {found[1] or 'the needed packages'} for Intel Macs, under any Python. "
            "`python3 start.py --viewer` needs no torch, and can measure a served model. On a Mac with an "
            "Apple chip, remove .venv and use a Python that is built for that chip."
        )
    if found:
        return (
            f"The package index has no build of {found[1] or 'the needed packages'} for Python "
            f"{platform.python_version()} on {platform.system()} {platform.machine()}. Try Python 3.11 or "
            "3.12, after removing .venv. Without the engine, `python3 start.py --viewer` may still work."
        )
    return f"pip failed: {' '.join(said.strip().splitlines()[-3:])}"


def project() -> dict:
    """What pyproject.toml says of the package."""
    import tomllib  # here, so that an older Python gets its message

    return tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def ranges(requirements: str) -> list[str]:
    """The packages that a file pins, in all the versions that depthcal supports."""
    pinned = re.findall(r"^([\w-]+)==", (ROOT / requirements).read_text(encoding="utf-8"), re.MULTILINE)
    return [wanted for wanted in project()["dependencies"] if re.split("[<>=]", wanted)[0] in pinned]


def install_pinned(requirements: str) -> str | None:
    """The tested versions, or where one has no wheel for this machine, the nearest that have."""
    said = pip("--only-binary=:all:", "-r", requirements)
    if said and _NO_WHEEL.search(said) and not _NO_NETWORK.search(said):
        print("Some tested versions have no build for this machine, so others are taken.", file=sys.stderr)
        return pip("--only-binary=:all:", *ranges(requirements))
    return said


def install_torch_for_card() -> None:
    """Install the build of torch that fits an NVIDIA card, where pip would take another."""
    from depthcal.models import nvidia  # this runs in .venv's Python

    [version] = re.findall(r"^torch==(\S+)", (ROOT / ENGINE).read_text(encoding="utf-8"), re.MULTILINE)
    if (card := nvidia.find_card()) is None:
        return
    failed = card.needs_own_build and pip("--only-binary=:all:", *card.pip_arguments(version))
    if failed or card.build is None:
        print(card.why_unused(version), file=sys.stderr)


def compile_modules() -> None:
    """On every core, where pip would use one. A module that does not compile is one that nothing imports."""
    subprocess.call(
        [str(PYTHON), "-W", "ignore", "-m", "compileall", "-qq", "-j0", ENVIRONMENT, ROOT / "core"]
    )


def _stamp(requirements: str) -> tuple[Path, str]:
    """Where an installation is noted, and the state of the files that say what to install."""
    files = [ROOT / "pyproject.toml", *sorted(ROOT.glob("requirements*.txt"))]
    state = hashlib.sha256(b"".join([str(ROOT).encode(), *map(Path.read_bytes, files)])).hexdigest()
    return ENVIRONMENT / f"{requirements}.installed", state


def is_installed(requirements: str) -> bool:
    """Whether it was installed since those files last changed."""
    stamp, state = _stamp(requirements)
    return stamp.exists() and stamp.read_text() == state


def install(requirements: str) -> None:
    """Once for each state of those files."""
    if is_installed(requirements):
        return
    print(f"Installing {requirements} into .venv. This is done once.", file=sys.stderr, flush=True)
    if requirements == ENGINE:
        install_torch_for_card()
    said = pip("-r", TOOLS) if requirements == TOOLS else install_pinned(requirements)
    if requirements == VIEWER:
        said = said or pip("--no-deps", "-e", ".")
    stamp, state = _stamp(requirements)
    if said is None:
        compile_modules()
        stamp.write_text(state)
    elif stamp.exists() and requirements != TOOLS and _NO_NETWORK.search(said):
        print("There is no network, so the earlier installation is used.", file=sys.stderr)
    else:
        sys.exit(cause(said))


def install_engine() -> None:
    """In .venv's Python, one process at a time. `depthcal.models.installing` reads these files."""
    from filelock import FileLock

    with FileLock(ENVIRONMENT / "engine.lock"):
        (ENVIRONMENT / "engine.unfinished").touch()
        install(ENGINE)
        (ENVIRONMENT / "engine.unfinished").unlink()


def get_engine(*, wait: bool) -> None:
    """Have the engine installed, now or in the background."""
    if is_installed(ENGINE):
        return
    command = [str(PYTHON), __file__, INSTALL_ENGINE]
    if wait:
        print("Waiting for the engine's installation. It is large, and is done once.", file=sys.stderr)
        if status := subprocess.call(command):
            sys.exit(status)
        return
    print("The engine that runs models is being installed in the background.", file=sys.stderr)
    own_group = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)  # so that Ctrl-C does not reach it
    with (ENVIRONMENT / "engine.log").open("ab") as log:
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            creationflags=own_group,
        )


def add_extra(name: str) -> None:
    """Install the libraries of one of the package's extras."""
    extras = project()["optional-dependencies"]
    if name not in extras:
        sys.exit(f"--with takes one of: {', '.join(extras)}.")
    if name == "peft":  # or else it would bring a torch of its own
        get_engine(wait=True)
    if said := pip(*extras[name]):
        sys.exit(cause(said))


def test(arguments: list[str]) -> int:
    """Run every check and the tests, and return the worst exit status."""
    failed = [subprocess.call([str(PROGRAMS / tool), *rest], cwd=ROOT) for tool, *rest in CHECKS]
    return subprocess.call([str(PYTHON), "-m", "pytest", "-n", "2", *arguments], cwd=ROOT) or max(failed)


def main(arguments: list[str]) -> int:
    """Install what the arguments need, and run them."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("depthcal needs Python 3.11 or newer. Get it from python.org.")
    if arguments == [INSTALL_ENGINE]:
        install_engine()
        return 0
    make_environment()
    install(VIEWER)
    if arguments[:1] == ["test"]:
        get_engine(wait=True)
        install(TOOLS)
        return test(arguments[1:])
    viewer = False
    while arguments[:1] in (["--viewer"], ["--with"]):
        option, *arguments = arguments
        if option == "--viewer":
            viewer = True
        else:
            add_extra(arguments.pop(0) if arguments else "")
    if not viewer:
        is_served = any(argument.startswith("--endpoint") for argument in arguments)
        get_engine(wait=any(command in arguments[:3] for command in NEEDS_ENGINE) and not is_served)
    command = [str(PYTHON), "-m", "depthcal", *arguments]
    if os.name != "nt":  # so that signals reach depthcal itself
        os.execv(command[0], command)
    return subprocess.call(command)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
