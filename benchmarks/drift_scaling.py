"""Time and memory of `nnstudio profile` at ten times the samples.

python -m benchmarks.drift_scaling MODEL [TARGET]
"""

import sys

from benchmarks.processes import NNSTUDIO, cost_of

SAMPLES = (32, 320)


def main(model: str, target: str = "mx3") -> None:
    few, many = (cost_of([*NNSTUDIO, "profile", model, "-t", target, "--samples", count]) for count in SAMPLES)
    print(f"{SAMPLES[0]} samples: {few}\n{SAMPLES[1]} samples: {many}")
    print(f"Time {many.seconds / few.seconds:.1f}×, memory {many.peak_mb / few.peak_mb:.2f}×")


if __name__ == "__main__":
    main(*sys.argv[1:])
