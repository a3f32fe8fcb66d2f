"""The switches that decide what runs on the NCEs."""

from nnstudio.targets.myriadx.parameters import MyriadXParameters
from nnstudio.targets.vendor import Handoff, HandoffRequest, VendorFile
from nnstudio.targets.vendor_text import layer_to_fill_in, named_settings, one_line

_FILE = "switches.txt"


def hand_off(request: HandoffRequest, chip: MyriadXParameters) -> Handoff:
    values = {
        "model": request.core,
        "precision": "FP16",
        "weight_scaling": chip.weight_scaling,
        "input_scale": chip.input_scale,
    }
    text = named_settings(
        values,
        *(layer_to_fill_in("hw_black_list", True, name) for name in chip.hw_black_list),
        "# This one is the vendor's own switch.",
        f"MYRIAD_ENABLE_HW_ACCELERATION={'YES' if chip.hw_acceleration else 'NO'}",
    )
    handoff = Handoff([VendorFile(_FILE, "hardware acceleration, its black list and weight scaling", text)])
    if chip.hw_black_list:
        handoff.missing.append(f"The vendor's names for the black list: see the FILL IN lines of {_FILE}.")
    handoff.notes += [
        f"Layer {one_line(name)}: {verdict.defect}."
        for name, verdict in request.workload.verdicts.items()
        if verdict.defect
    ]
    return handoff
