"""A user's own run for the lessons, and the content of an exported file."""

import json
import re

import numpy as np
import pandas as pd

import depthcal

QUESTION = "Secret </script><script>document.title='run'</script> <!-- <img src=x> {{ 1 }} שלום 中文"


def own_run(store=None, options="ABCD"):
    """Layer 1 always says D, at 90%. Layer 2 says 70%, and gets 75% of English and 50% of Swahili right."""
    rows = []
    for code, knows in (("en", 3), ("sw", 2)):
        for number in range(16 * len(options)):
            gold = number % len(options)
            final = gold if number // len(options) % 4 < knows else (gold + 1) % len(options)
            for layer, chosen, sure in ((1, 3, 0.9), (2, final, 0.7)):
                shares = np.where(np.arange(len(options)) == chosen, sure, (1 - sure) / (len(options) - 1))
                asked = {"id": number, "language": code, "question": f"{QUESTION} {number}"}
                scores = {f"p_{letter}": share for letter, share in zip(options, shares, strict=True)}
                rows.append(asked | {"layer": layer, "answer": options[gold]} | scores)
    return depthcal.from_predictions(pd.DataFrame(rows), name="<b>Mine</b>", store=store)


def content_of(page):
    return json.loads(re.search(r'id="content">(.*?)</script>', page)[1])
