"""Findings as CSV files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from termsets_spark.engine import LocalShards
from termsets_spark.experiment.run import Findings, Row
from termsets_spark.storage.tables import write

_RATES = ("f1", "precision", "recall", "bep")


def write_tables(findings: Sequence[Findings], folder: Path) -> None:
    """`results.csv` has a row for each cell, and `labels.csv` for each label of each cell."""
    results, labels = [], []
    for found in findings:
        for row in found.rows:
            place, result = _place(found, row), row.result
            means = _percent(result, [f"{m}_{rate}" for rate in _RATES for m in ("macro", "micro")])
            chosen = " ".join(f"{name}={value}" for name, value in found.chosen.items())
            test = {"baseline": row.baseline, "p_value": row.p_value, "chosen": chosen}
            results.append(place | means | test)
            labels += [
                place | {"label": label, "support": figures["support"]} | _percent(figures, _RATES)
                for label, figures in result["labels"].items()
            ]
    _write(labels, folder / "labels.csv")
    _write(results, folder / "results.csv")


def _place(found: Findings, row: Row) -> dict[str, Any]:
    swept = row.cell.x is not None
    return {
        "experiment": found.experiment.name,
        "system": row.cell.line,
        "setting": row.cell.axis if swept else None,
        "value": str(row.cell.x) if swept else None,
    }


def _percent(figures: dict[str, Any], names: Sequence[str]) -> dict[str, float | None]:
    return {name: figures[name] and round(100 * figures[name], 4) for name in names}


def _write(rows: list[dict[str, Any]], file: Path) -> None:
    table = pa.Table.from_pylist(rows)
    write(LocalShards(lambda: [table], 1), str(file), table.schema)
