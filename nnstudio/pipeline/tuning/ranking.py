"""In which order layers should get more bits: by the output error that it removes, per weight."""

import numpy as np

from nnstudio.accuracy.bench import Scores
from nnstudio.pipeline.tuning.trials import Choice, Step, Trials

_PROBED_SAMPLES = 3  # each costs half a run of the network for every layer and width
_MOST_CHANNELS = 2048  # the noisiest ones; more would only slow the ranking


class Ranking:
    """Runs each layer alone in the target's arithmetic. Small independent errors add up, so that predicts any mix."""

    def __init__(self, trials: Trials, hpoc_choice: Choice) -> None:
        self._trials, self._choice = trials, hpoc_choice
        self._weights = {layer.name: layer.weights for layer in trials.plan.core}
        self._noise: dict[Step, np.ndarray] = {}
        self._orders: dict[tuple[int, int], list[Step]] = {}

    def raising(self, low: int, high: int) -> list[Step]:
        """Of the layers that compute differently at the two widths, the most useful first."""
        if (low, high) not in self._orders:
            self._orders[low, high] = [(name, high) for name in self._ranked(low, high)]
        return self._orders[low, high]

    def _ranked(self, low: int, high: int) -> list[str]:
        trials = self._trials
        if not {low, high} <= set(trials.plan.target.weight_bit_choices):
            return []
        recipes = {
            bits: trials.recipe(self._choice.after((name, bits) for name in self._weights)) for bits in (low, high)
        }
        names = [name for name in self._weights if recipes[low][name] != recipes[high][name]]
        if not names:
            return []
        probes = {
            (name, bits): {name: recipes[bits][name]}
            for name in names
            for bits in (low, high)
            if (name, bits) not in self._noise
        }
        bench = trials.bench(trials.split.search.subset(slice(_PROBED_SAMPLES)))
        found = bench.run(probes, f"Measuring each layer at {low} and {high} bits", trials.progress)
        self._noise |= {step: _noise_shares(scores, bench.outputs, trials) for step, scores in found.items()}
        before, after = (np.array([self._noise[name, bits] for name in names]) for bits in (low, high))
        # A layer without weights still costs time when it is widened.
        least = min((count for count in self._weights.values() if count), default=1)
        costs = np.array([max(least, self._weights[name]) for name in names], float)
        return [names[index] for index in greedy_order(before, after, costs)]


def greedy_order(before: np.ndarray, after: np.ndarray, costs: np.ndarray) -> list[int]:
    """Rows are layers, and columns the noise in each output channel. Squares make the worst channels count most."""
    noisiest = np.argsort(before.sum(axis=0))[-_MOST_CHANNELS:]
    total, gains = before.sum(axis=0)[noisiest], (before - after)[:, noisiest]
    sizes, left, order = np.square(gains).sum(axis=1), np.ones(len(costs), bool), []
    for _ in costs:
        order.append(best := int(np.argmax(np.where(left, (2 * gains @ total - sizes) / costs, -np.inf))))
        total, left[best] = total - gains[best], False
    return order


def _noise_shares(scores: Scores, outputs: tuple[str, ...], trials: Trials) -> np.ndarray:
    shares = []
    for name in outputs:
        found, channels = scores[name], trials.plan.graph.tensors[name].channels
        if not found.is_scored:
            shares.append(np.full(channels, float(bool(found.elements or found.mismatches))))
        else:
            share = np.divide(found.noise, found.signal, out=np.zeros(len(found.signal)), where=found.signal > 0)
            shares.append(np.resize(np.minimum(1.0, share), channels))
    return np.concatenate(shares)
