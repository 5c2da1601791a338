"""Step 5: what the reader can do next."""

from depthcal.display import markup
from depthcal.display.story.step import Link, Step
from depthcal.records.commands import command_line


def step() -> Step:
    """Show the command that measures a model, and link to the pages where a reader can act."""
    command = command_line("run", model="MODEL", languages="en,de,sw")
    links = [
        Link("Ask a question", "ask", {"source": "live"}),
        Link("Measure your model", "runs"),
        Link("Take the lessons", "learn"),
    ]
    picture = markup.render("story/command.html", command=command)
    return Step(5, "Try it", "One command measures your own model.", picture, links)
