"""Small tables, and the forms in which people save them."""

import csv
import gzip
import io
import zipfile
from pathlib import Path

import pandas as pd
from openpyxl import Workbook

CASES = Path(__file__).parent / "cases"
QUESTIONS = [
    ["id", "language", "question", "A", "B", "C", "answer"],
    ["007", "de", 'Größe; "wie",\nzwei Zeilen?', "None", "NA", "007", "C"],
    ["2", "fr", "Où ça ?", "là", "null", "", "A"],
    ["3", "no", "Hva?", "ja", "nei", "1,5", "B"],
]


PREDICTIONS = [
    ["id", "language", "answer", "p_A", "p_B", "p_C"],
    ["1", "de", "A", "0.7", "0.2", "0.1"],
    ["2", "de", "B", "0.25", "0.25", "0.125"],
    ["1", "en", "C", "0.005", "0.095", "0.9"],
]


def delimited(rows, delimiter=",", encoding="utf-8", **settings):
    csv.writer(text := io.StringIO(), delimiter=delimiter, **settings).writerows(rows)
    return text.getvalue().encode(encoding)


def workbook(*sheets):
    book = Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def frame(rows):
    return pd.DataFrame(rows[1:], columns=rows[0])


def edited(rows, column, change):
    at = [index for index, name in enumerate(rows[0]) if name.startswith(column)]
    return [
        rows[0],
        *([change(cell) if index in at else cell for index, cell in enumerate(row)] for row in rows[1:]),
    ]


FORMS = {
    "semicolons": lambda rows: delimited(edited(rows, "p_", lambda p: p.replace(".", ",")), ";"),
    "percentages": lambda rows: delimited(edited(rows, "p_", lambda p: f"{float(p) * 100:g} %")),
    "tabs": lambda rows: delimited(rows, "\t"),
    "bom": lambda rows: delimited(rows, encoding="utf-8-sig"),
    "utf-16": lambda rows: delimited(rows, "\t", "utf-16"),
    "utf-16 without bom": lambda rows: delimited(rows, encoding="utf-16-le"),
    "cp1252": lambda rows: delimited(rows, encoding="cp1252"),
    "old mac": lambda rows: delimited(rows, lineterminator="\r", quoting=csv.QUOTE_ALL),
    "headers": lambda rows: delimited(
        [[f" {name.swapcase().replace('_', ' ')} " for name in rows[0]], *rows[1:]]
    ),
    "titles": lambda rows: delimited([["sep=,"], ["My study", ""], [], rows[0], [""] * 7, *rows[1:], []]),
    "lower case": lambda rows: delimited(edited(rows, "answer", lambda letter: f"({letter.lower()})")),
    "language names": lambda rows: delimited(
        edited(rows, "language", lambda c: {"de": "German", "fr": "fra_Latn", "en": "EN_US"}.get(c, c))
    ),
    "columns reversed": lambda rows: delimited([row[::-1] for row in rows]),
    "gzip": lambda rows: gzip.compress(delimited(rows)),
    "json": lambda rows: frame(rows).to_json(orient="records", indent=1).encode(),
    "json of columns": lambda rows: frame(rows).to_json().encode(),
    "json lines": lambda rows: frame(rows).to_json(orient="records", lines=True).encode(),
    "fenced": lambda rows: b"```csv\n" + delimited(rows) + b"```\n",
    "commented": lambda rows: b"// made today\n" + frame(rows).to_json(orient="records").encode(),
    "parquet": lambda rows: frame(rows).to_parquet(),
    "xlsx": lambda rows: workbook([["Notes"]], [["Title"], [], *rows]),
}


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()
