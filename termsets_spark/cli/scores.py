"""An evaluation, as a person or a program reads it."""

from typing import Any

from termsets_spark.cli.tables import print_json, print_table

# With more labels than this, only the summary is printed.
MOST_LISTED = 200
_RATES = ("precision", "recall", "f1")
_EXTRAS = {
    "accuracy": "accuracy",
    "calibration_error": "calibration error",
    "macro_bep": "macro break-even point",
    "micro_bep": "micro break-even point",
}


def print_scores(summary: dict[str, Any], as_json: bool) -> None:
    """Fractions in JSON, and percentages in tables."""
    if as_json:
        print_json(summary)
        return
    labels, scopes = summary["labels"], {"": summary}
    if every := summary.get("all_labels"):
        scopes = {f", the model's {summary['model_labels']:,} labels": summary}
        scopes[f", all {every['labels']:,} labels"] = every
    rows = [(name, *_percents(each), f"{each['support']:,}") for name, each in labels.items()]
    rows = [*rows, ("",) * 5] if len(rows) <= MOST_LISTED else []
    for scope, figures in scopes.items():
        rows += [(mean + scope, *_percents(figures, f"{mean}_"), "") for mean in ("macro", "micro")]
    print_table(("label", "precision", "recall", "F1", "documents"), rows)
    if len(summary["by_frequency"]) > 1:
        print()
        header = "training documents", "labels", "precision", "recall", "micro F1", "macro F1"
        print_table(header, map(_band, summary["by_frequency"]))
    print()
    depths = [depth for depth in (1, 3, 5, 10, 20) if depth == 1 or depth < len(labels)]
    rows = [
        (str(k), *(_percent(summary[f"{m}_at_{k}"]) for m in (*_RATES, "ndcg"))) for k in depths
    ]
    print_table(("best k, by document", "precision", "recall", "F1", "nDCG"), rows)
    print(f"\ndocuments: {summary['documents']:,}")
    for key, name in _EXTRAS.items():
        if key in summary:
            print(f"{name}: {_percent(summary[key])}")
    if len(labels) > MOST_LISTED:
        print(f"labels: {len(labels):,}; `termsets evaluate --table FILE.csv` lists them")


def _band(band: dict[str, Any]) -> tuple[str, ...]:
    least, most = band["from"], band["to"]
    name = f"{least:,} or more" if most is None else f"{least} to {most}" if most else "none"
    return name, f"{band['labels']:,}", *_percents(band, "micro_"), _percent(band["macro_f1"])


def _percents(figures: dict[str, Any], prefix: str = "") -> list[str]:
    return [_percent(figures[prefix + rate]) for rate in _RATES]


def _percent(rate: float | None) -> str:
    return "" if rate is None else f"{100 * rate:.2f}"
