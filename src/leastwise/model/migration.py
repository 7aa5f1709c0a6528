"""Bringing a model saved in an earlier format up to the present one."""

from typing import Any

import numpy as np


def migrated(model: dict[str, Any], version: int) -> dict[str, Any]:
    return _from_format_1(model) if version == 1 else model


def _from_format_1(model: dict[str, Any]) -> dict[str, Any]:
    """It left out incomplete rows, and kept neither the levels' counts, the variables' ranges nor their spelling."""
    counts = {name: _counts(model, name, levels) for name, levels in model["levels"].items()}
    return model | {
        "counts": counts,
        "ranges": {},
        "marks_gaps": False,
        "filled": {},
        "resolution": {},
        "spelling": None,
    }


def _counts(model: dict[str, Any], name: str, levels: list[str]) -> list[int]:
    """From the cells of a term of factors alone, in proportion to their weights; equal if there is no such term."""
    root, shares = np.array(model["root"]), dict.fromkeys(levels, 1 / len(levels))
    for term in model["terms"]:
        if name in term and all(other in model["levels"] for other in term):
            shares = dict.fromkeys(levels, 0.0)
            for (label, parts), column in zip(model["keys"], root.T, strict=True):
                if label == ":".join(term):
                    shares[parts[term.index(name)]] += column @ column / (root[:, 0] @ root[:, 0])
            break
    return [max(round(share * model["tally"]["used"]), 1) for share in shares.values()]
