"""`override` for the modules that a calibrator loads, which import no library but NumPy.

Python has it from 3.12 on. Only a type checker reads it.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typing_extensions import override
else:

    def override(method: object) -> object:
        """Mark a method that replaces its base class's."""
        return method


__all__ = ["override"]
