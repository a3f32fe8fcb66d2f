"""The processor's settings, as a MATLAB script that only fills a struct."""

from nnstudio.targets.calibration import SAMPLES_NEEDED
from nnstudio.targets.dlhdl.parameters import DlhdlParameters
from nnstudio.targets.dlhdl.resources import resources_of
from nnstudio.targets.parameters import origin_of
from nnstudio.targets.rules import HOST
from nnstudio.targets.vendor import Handoff, HandoffRequest, VendorFile
from nnstudio.targets.vendor_text import UNTESTED, matlab_value

_FILE = "processor_settings.m"


def hand_off(request: HandoffRequest, chip: DlhdlParameters) -> Handoff:
    workload = request.workload
    in_software = [each.name for each in workload.layers if workload.verdicts[each.name].device == HOST]
    values = [
        ("model", request.core, "The network"),
        *(
            (key, getattr(chip, key), field.description)
            for key, field in DlhdlParameters.model_fields.items()
            if origin_of(field) == "setting"
        ),
        ("inputs", [each.name for each in workload.inputs], "ONNX tensors"),
        ("outputs", [each.name for each in workload.outputs], "ONNX tensors"),
        ("software_layers", in_software, "ONNX nodes that are expected to run in software"),
    ]
    lines = [f"% {UNTESTED}", "% The field names are nnstudio's own.", "processor = struct();"]
    lines += [f"processor.{key} = {matlab_value(value)};  % {meaning}" for key, value, meaning in values]
    handoff = Handoff([VendorFile(_FILE, "the processor's settings, as a struct", "\n".join([*lines, ""]))])
    handoff.missing.append(f"Copy the values in {_FILE} into your processor configuration; it calls no toolbox.")
    if chip.is_int8:
        handoff.missing.append(SAMPLES_NEEDED)
    handoff.notes.append(f"This processor is estimated to need {resources_of(chip)}.")
    return handoff
