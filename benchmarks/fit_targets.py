"""Fit the cost models, and measure their error with each network left out of the fit in turn.

python -m benchmarks.fit_targets [FAMILY...]

It rewrites the fitted constants and [known_error] in resources/targets, and the held-out predictions beside this file.
"""

import csv
import io
import re
import statistics
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from benchmarks.validation.fitting import Family
from benchmarks.validation.published import Constants, Prediction
from nnstudio.files import write_atomically
from nnstudio.targets.catalog import target_path

FAMILIES = ("mx3", "hailo", "dlhdl", "myriadx", "snapdragon")
HELD_OUT = Path(__file__).parent / "validation" / "held_out"


def family_named(name: str) -> Family:
    return import_module(f"benchmarks.validation.families.{name}").FAMILY


def held_out_predictions(family: Family) -> list[Prediction]:
    predictions = {}
    for network in dict.fromkeys(each.network for each in family.figures):
        constants = family.fit([each for each in family.figures if each.network != network])
        predictions |= {each: family.predict(each, constants) for each in family.figures if each.network == network}
        print(f"  without {network}: {constants}", flush=True)
    return [predictions[each] for each in family.figures]


def write_target(name: str, constants: Constants, predictions: Sequence[Prediction]) -> None:
    """Edits the text in place, to keep the file's comments and order."""
    text = target_path(name).read_text(encoding="utf-8").split("\n[known_error]")[0].rstrip()
    for key, value in constants.items():
        text = re.sub(rf"(?m)^{key} = \S+", f"{key} = {value!r}", text)
    misses = [each.miss for each in predictions]
    known = {
        "typical": round(statistics.median(misses), 3),
        "worst": round(max(misses), 2),
        "networks": len({each.figure.network for each in predictions}),
    }
    lines = "".join(f"{key} = {value}\n" for key, value in known.items())
    write_atomically(target_path(name), f"{text}\n\n[known_error]\n{lines}")
    print(f"{name}: {known}")


def write_held_out(name: str, predictions: Sequence[Prediction]) -> None:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(["target", "case", "metric", "published", "held_out", "contexts"])
    for each in predictions:
        figure = each.figure
        writer.writerow([figure.target, figure.label, figure.metric, figure.value, f"{each.value:.6g}", each.contexts])
    write_atomically(HELD_OUT / f"{name}.csv", text.getvalue())


def main(names: Sequence[str]) -> None:
    for name in names or FAMILIES:
        family = family_named(name)
        predictions = held_out_predictions(family)
        constants = family.fit(family.figures)
        print(f"{name}: {constants}")
        write_held_out(name, predictions)
        for target in family.targets:
            write_target(target, constants, [each for each in predictions if each.figure.target == target])


if __name__ == "__main__":
    main(sys.argv[1:])
