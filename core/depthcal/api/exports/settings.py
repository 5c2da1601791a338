"""The settings of an export."""

from dataclasses import asdict, dataclass, field

from depthcal.api.gallery import ChartOptions
from depthcal.records.hashing import JsonObject
from depthcal.records.names import Format, TableName


@dataclass(frozen=True, slots=True, kw_only=True)
class Export:
    """What to write. Each format looks at its own settings alone."""

    format: Format
    table: TableName | None = None
    options: ChartOptions = field(
        default_factory=ChartOptions
    )  # of a table; a calibrator's method and target
    text: bool | None = None  # None leaves it to `disclosure.holds_text`
    states: bool = False  # whether a bundle holds the hidden states and the attention
    force: bool = False  # whether to replace a file that is not an unedited export

    @property
    def flags(self) -> JsonObject:
        """The flags of `depthcal export` that write the same again, under a plain file name."""
        usual = asdict(ChartOptions())
        options = {name: value for name in usual if (value := getattr(self.options, name)) != usual[name]}
        names = {"latex": "paper", "html": "report.html", "lessons": "class.html"}
        out = names.get(self.format, f"{self.table}.{self.format}")
        return {"format": self.format, "out": out, "table": self.table, "text": self.text} | options
