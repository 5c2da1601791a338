"""Copy CLDR's short and variant names, which Babel leaves out, into the atlas.

npm pack cldr-localenames-full@49.0.0 && tar xzf cldr-localenames-full-49.0.0.tgz
python scripts/atlas_names.py package/main
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

from depthcal.questions import atlas

KINDS_OF_NAME = ("short", "variant", "long")


def alternatives(folder: Path, language: str, table: str) -> dict[str, list[str]]:
    """One table's other names, by code."""
    content = json.loads((folder / language / f"{table}.json").read_text(encoding="utf-8"))
    found = defaultdict(list)
    for key, name in content["main"][language]["localeDisplayNames"][table].items():
        code, _, kind = key.partition("-alt-")
        if kind in KINDS_OF_NAME and "-" not in code:
            found[code].append(name)
    return found


def main(folder: Path) -> None:
    """Write cldr-names.json, a language to a line."""
    lines = []
    for language in atlas.languages():
        tables = {table: alternatives(folder, language, table) for table in ("territories", "languages")}
        lines.append(f'"{language}": {json.dumps(tables, ensure_ascii=False)}')
    target = Path(atlas.__file__).with_name("cldr-names.json")
    target.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
