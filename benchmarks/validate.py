"""Print predicted against published for every figure, and write the table and scatter plot in docs/.

python -m benchmarks.validate

"Fitted" is compiled now, with the committed constants. "Held out" is what `fit_targets` last predicted.
"""

import csv
import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.fit_targets import FAMILIES, HELD_OUT, family_named
from benchmarks.validation.published import Prediction
from benchmarks.validation.scatter import save_scatter
from docs.generate import markdown, replace_generated
from nnstudio.report.table import Column, Row, Table

DOCS = Path(__file__).parent.parent / "docs"
_TIMES, _VALUE = "{:.2f}×".format, lambda value: f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
_ROW_COLUMNS = [
    Column("target", "Target"),
    Column("case", "Case"),
    Column("metric", "Metric"),
    Column("published", "Published", _VALUE),
    Column("fitted", "Fitted", _VALUE),
    Column("held_out", "Held out", _VALUE),
    Column("miss", "Held-out miss", _TIMES),
]
_SUMMARY_COLUMNS = [
    Column("target", "Target"),
    Column("networks", "Networks"),
    Column("figures", "Figures"),
    Column("typical", "Held out: median", "{:.3f}×".format),
    Column("worst", "Held out: worst", _TIMES),
    Column("fitted", "Fitted: median", "{:.3f}×".format),
    Column("contexts", "One context or several"),
]


def rows_of(name: str) -> Iterator[Row]:
    family = family_named(name)
    with (HELD_OUT / f"{name}.csv").open(encoding="utf-8") as file:
        for figure, saved in zip(family.figures, csv.DictReader(file), strict=True):
            fitted, held_out = family.predict(figure, {}), Prediction(figure, float(saved["held_out"]))
            is_right = ("several contexts" in figure.note) == (int(saved["contexts"]) > 1)
            yield (
                {"target": figure.target, "network": figure.network, "case": figure.label, "metric": figure.metric}
                | {"published": figure.value, "fitted": fitted.value, "fitted_miss": fitted.miss}
                | {"held_out": held_out.value, "miss": held_out.miss}
                | {"contexts_right": is_right if "context" in figure.note and figure.batch == 1 else None}
            )


def summary_of(target: str, rows: list[Row]) -> Row:
    judged = [row["contexts_right"] for row in rows if row["contexts_right"] is not None]
    return {
        "target": target,
        "networks": len({row["network"] for row in rows}),
        "figures": len(rows),
        "typical": statistics.median(row["miss"] for row in rows),
        "worst": max(row["miss"] for row in rows),
        "fitted": statistics.median(row["fitted_miss"] for row in rows),
        "contexts": f"{sum(judged)} of {len(judged)} right" if judged else "",
    }


def main() -> None:
    rows = [row for name in FAMILIES for row in rows_of(name)]
    by_target = {target: [row for row in rows if row["target"] == target] for target in (row["target"] for row in rows)}
    summary = Table("summary", _SUMMARY_COLUMNS, [summary_of(*each) for each in by_target.items()])
    print(Table("validation", _ROW_COLUMNS, rows).as_text(), summary.as_text(), sep="\n\n")
    sections = [
        f"<details><summary>{target}</summary>\n\n{markdown(Table(target, _ROW_COLUMNS[1:], each))}\n\n</details>"
        for target, each in by_target.items()
    ]
    picture = "![Held-out predictions against published figures](validation.png)"
    replace_generated(DOCS / "validation.md", "\n\n".join(["## Results", markdown(summary), picture, *sections]))
    save_scatter(by_target, DOCS / "validation.png")


if __name__ == "__main__":
    main()
