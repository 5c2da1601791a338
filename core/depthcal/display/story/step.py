"""A step of the story: one sentence and one picture."""

from dataclasses import dataclass, field

from markupsafe import Markup

from depthcal.display import markup

TITLE = "Does the model know when it is right?"
LEAD = (
    "A calibrated model that says “90% sure” is right nine times in ten. It answers in layers, and a paper "
    "found that a middle one can be better calibrated than the last."
)


@dataclass(frozen=True, slots=True)
class Link:
    """A page of the dashboard that shows more, with the parameters of its address."""

    label: str
    page: str
    parameters: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Step:
    """A question, the sentence that answers it, and its picture if the run can give one."""

    number: int
    heading: str
    sentence: str
    picture: Markup | None
    links: list[Link]

    def html(self) -> Markup:
        """Return the step without its links."""
        return markup.render("story/step.html", step=self)
