"""Does the compiled graph equal the original, when nothing is rounded?"""

from collections.abc import Iterator

from nnstudio.accuracy.bench import balanced_error
from nnstudio.accuracy.diagnosis.lab import Lab, in_db
from nnstudio.accuracy.drift import unrounded
from nnstudio.accuracy.network import EXACT, releasing
from nnstudio.accuracy.scores import score
from nnstudio.findings import Finding

_FLOAT_NOISE = 1e-4  # folding in float32 stays far below this
_FIRST_OF_THE_WORST = 0.1


def conversion_fault(lab: Lab) -> Iterator[Finding]:
    network = lab.drift.network
    recipe = {layer.name: EXACT for layer in lab.program.plan.core} | dict(unrounded(lab.program.plan.core))
    error = lab.error(recipe)
    if error < max(_FLOAT_NOISE, lab.total / 10):
        return
    values, own_errors = lab.samples[0].read(), {}
    for layer in releasing(network.layers, [values]):
        original, compiled = (
            network.run(layer, values, each, lab.progress) for each in (EXACT, recipe.get(layer.name, EXACT))
        )
        scores = {name: score(value, compiled[name], compiled[name], None) for name, value in original.items()}
        own_errors[layer] = balanced_error(scores)
        values |= original
    layer = next(each for each, own in own_errors.items() if own >= _FIRST_OF_THE_WORST * max(own_errors.values()))
    why = (
        "Folding its constants changes the result: look for huge terms that cancel, or a variance near zero."
        if layer.has_kernel
        else "It gives different results on the same input: export the model in evaluation mode."
    )
    message = f"The compiled graph differs from the original even in float32, from '{layer.name}' on. {why}"
    evidence = f"With no rounding, the outputs read {in_db(error)} and this layer {in_db(own_errors[layer])}."
    yield Finding(
        "conversion_fault", layer.name, message, "emulated", "problem", evidence, error / max(error, lab.total)
    )
