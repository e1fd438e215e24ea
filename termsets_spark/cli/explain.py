"""`termsets explain`."""

from __future__ import annotations

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Option

from termsets_spark.cli import options
from termsets_spark.cli.tables import print_json, print_table, printable
from termsets_spark.errors import UserError

if TYPE_CHECKING:
    from termsets_spark.explain.score import Explanation
    from termsets_spark.views.view import Evidence


def explain(
    model: options.ModelFolder,
    label: Annotated[
        str | None, Option(metavar="NAME", help="List this label's strongest features.")
    ] = None,
    text: Annotated[
        str | None, Option(help="Show what gives this text its labels; - reads it in.")
    ] = None,
    top: Annotated[int, Option(min=1, help="How many features to list.")] = 12,
    as_json: options.Json = False,
) -> None:
    """Say why a label is given. With both --text and --label, explain that label's score."""
    if label is None and text is None:
        raise UserError("explain needs --label NAME or --text TEXT.")
    from termsets_spark.model.model import load

    trained = load(model)
    if text is None:
        evidence = trained.explain_label(str(label), top)
        print_json(list(map(asdict, evidence))) if as_json else _print_evidence(evidence)
        return
    explanations = trained.explain(sys.stdin.read() if text == "-" else text, label and [label])
    if as_json:
        print_json(list(map(asdict, explanations)))
        return
    for explanation in explanations:
        _print_explanation(explanation, top)


def _print_evidence(evidence: list[Evidence]) -> None:
    rows = [
        (
            e.kind,
            e.feature,
            f"{e.weight:+.3f}",
            *("" if n is None else n for n in (e.positives, e.negatives)),
        )
        for e in evidence
    ]
    print_table(("kind", "feature", "weight", "with label", "without"), rows, text_columns=2)


def _print_explanation(explanation: Explanation, top: int) -> None:
    probability, parts = explanation.probability, explanation.contributions
    verdict = "given" if explanation.given else "not given"
    print(f"{printable(explanation.label)}: {verdict}", end="")
    print("" if probability is None else f", probability {probability:.3f}")
    rows = [(part.kind, part.feature, f"{part.value:+.3f}") for part in parts[:top]]
    if rest := parts[top:]:
        rows.append(("others", f"{len(rest)} smaller ones", f"{sum(p.value for p in rest):+.3f}"))
    rows.append(
        ("total", "margin" if probability is None else "log-odds", f"{explanation.score:+.3f}")
    )
    print_table(("kind", "feature", "contribution"), rows, text_columns=2)
    print()
