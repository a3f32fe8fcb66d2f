"""The runtime order and the precision."""

from typing import Any

from nnstudio.targets.calibration import SAMPLES_NEEDED
from nnstudio.targets.snapdragon.parameters import DSP, GPU, SnapdragonParameters
from nnstudio.targets.snapdragon.placement import Placement
from nnstudio.targets.vendor import Handoff, HandoffRequest, VendorFile
from nnstudio.targets.vendor_text import layer_to_fill_in, named_settings, one_line
from nnstudio.units import format_names

_FILE = "runtime_settings.txt"


def hand_off(request: HandoffRequest, chip: SnapdragonParameters, usual_bits: int) -> Handoff:
    workload, handoff = request.workload, Handoff()
    placement = Placement.as_judged(workload, chip)
    values: dict[str, Any] = {"model": request.core, "runtime_order": chip.runtime_order, "precision": chip.precision}
    if GPU in chip.runtimes:
        values["gpu_mode"] = chip.gpu_mode
    marked = []
    if DSP in chip.runtimes and chip.is_integer(DSP):
        values["weight_bits"], others = request.weight_bits(usual_bits)
        values["calibration"] = chip.calibration
        if chip.calibration == "percentile":
            values["calibration_percentile"] = chip.calibration_percentile
        usual = 16 if chip.precision == "w8a16" else 8
        marked += [layer_to_fill_in("weight_bits", bits, name) for name, bits in others.items()]
        marked += [
            layer_to_fill_in("activation_bits", bits, name)
            for name, bits in placement.activation_bits.items()
            if bits != usual and placement.runtimes[name] == DSP
        ]
        handoff.missing.append(SAMPLES_NEEDED)
    if marked:
        handoff.missing.append(f"The vendor's names for some layers: see the FILL IN lines of {_FILE}.")
    for runtime in chip.runtimes[1:]:
        if names := [one_line(name) for name, each in placement.runtimes.items() if each == runtime]:
            handoff.notes.append(f"Expected to fall back on the {runtime}: {format_names(names, 20)}.")
    handoff.files.append(VendorFile(_FILE, "the runtime order and the precision", named_settings(values, *marked)))
    return handoff
