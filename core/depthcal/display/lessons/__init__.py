"""The lessons: one browser component, which the Learn page embeds and which an export saves as a file.

Its scripts share one scope. `course.js` defines `startCourse(parent, content)`, where the content is what
`api.exports.lessons.content` returns.
"""

from importlib.resources import files

from jinja2.utils import htmlsafe_json_dumps

from depthcal.display import markup
from depthcal.records.hashing import JsonObject

_TOOLS = ("metrics", "simulations", "progress", "elements", "controls", "picture", "diagram")
_LESSONS = ("game", "ece", "temperature", "blur", "layers", "languages")

SCRIPT = "\n".join(
    files(__package__).joinpath(f"{name}.js").read_text(encoding="utf-8")
    for name in (*_TOOLS, *_LESSONS, "course")
)
STYLE = files(__package__).joinpath("lessons.css").read_text(encoding="utf-8")


def page(content: JsonObject) -> bytes:
    """Return the lessons as one HTML file that makes no request."""
    as_json = htmlsafe_json_dumps(content, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    template = markup.environment(__package__).get_template("page.html")
    return template.render(script=SCRIPT, style=STYLE, content=as_json, sources=content["sources"]).encode()
