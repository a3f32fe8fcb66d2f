"""What a whole `nnstudio diagnose` process costs, counted in `nnstudio profile` runs with the same flags.

python -m benchmarks.diagnosis_cost MODEL [FLAGS...]
"""

import sys

from benchmarks.processes import NNSTUDIO, cost_of

MOST_RUNS = 10


def main(*arguments: str) -> None:
    profile, diagnose = (cost_of([*NNSTUDIO, command, *arguments, "--no-plots"]) for command in ("profile", "diagnose"))
    runs = diagnose.seconds / profile.seconds
    print(f"profile: {profile}\ndiagnose: {diagnose}\nA diagnosis costs {runs:.1f} runs; the goal is {MOST_RUNS}.")
    sys.exit(runs > MOST_RUNS)


if __name__ == "__main__":
    main(*sys.argv[1:])
