"""The NVIDIA card in this machine, and the build of torch that can use it. `start.py` uses this too."""

import platform
import subprocess
import sys
from dataclasses import dataclass

# CUDA 13 needs a driver of the series 580 and a Turing card. CUDA 12.6 has no code for Blackwell cards.
_CUDA_13_DRIVER, _CUDA_12_DRIVER = 580, 528
_MAXWELL, _TURING, _BLACKWELL = 5.0, 7.5, 10.0  # compute capabilities
_TORCH_INDEX = "https://download.pytorch.org/whl"


@dataclass(frozen=True, slots=True)
class Card:
    """A card, as `nvidia-smi` describes it."""

    name: str
    driver: int  # the series, such as 580
    capability: float

    @property
    def build(self) -> str | None:
        """The newest build of torch that runs on this card with this driver, or None."""
        if self.driver >= _CUDA_13_DRIVER and self.capability >= _TURING:
            return "cu130"
        if self.driver >= _CUDA_12_DRIVER and _MAXWELL <= self.capability < _BLACKWELL:
            return "cu126"
        return None

    @property
    def needs_own_build(self) -> bool:
        """Whether pip must be told the build. Its default is CUDA 13 on Linux, and the CPU's on Windows."""
        return self.build is not None and (self.build != "cu130" or platform.system() == "Windows")

    def pip_arguments(self, torch_version: str) -> list[str]:
        """Return what to give `pip install` to get this card's build."""
        return [f"torch=={torch_version}+{self.build}", "--extra-index-url", f"{_TORCH_INDEX}/{self.build}"]

    def why_unused(self, torch_version: str) -> str:
        """Return a message that says that the installed torch cannot use this card, and how to mend that."""
        unused = f"The card {self.name} is not used"
        if self.capability < _MAXWELL:
            return f"{unused}, since it is too old for torch."
        if self.build is None:
            return (
                f"{unused}, since its driver is too old. Install NVIDIA's driver {_CUDA_13_DRIVER} or later."
            )
        command = " ".join([sys.executable, "-m pip install", *self.pip_arguments(torch_version)])
        return f"{unused}, since this build of torch does not fit it. Install the one that does: {command}"


def find_card() -> Card | None:
    """Return the first NVIDIA card, or None if there is none or it has no driver."""
    query = ["nvidia-smi", "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader"]
    try:
        listed = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True).stdout
        name, driver, capability = listed.splitlines()[0].rsplit(",", 2)
        return Card(name, int(driver.partition(".")[0]), float(capability))
    except (OSError, subprocess.SubprocessError, ValueError, IndexError):
        return None
