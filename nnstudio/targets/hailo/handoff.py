"""The start and end nodes for the vendor's parser, and the model script for its compiler."""

from nnstudio.errors import InputError
from nnstudio.targets.calibration import SAMPLES_NEEDED
from nnstudio.targets.encodings import widened_layers
from nnstudio.targets.hailo.parameters import AUTO, RESOURCES, HailoParameters
from nnstudio.targets.hailo.script import EVERY_LAYER, ONNX_NOTE, PRECISION_MODES, TARGET_NOTE
from nnstudio.targets.hailo.script_calls import ON_HOST
from nnstudio.targets.vendor import Handoff, HandoffRequest, VendorFile
from nnstudio.targets.vendor_text import FILL_IN, UNTESTED, json_file, one_line
from nnstudio.units import format_channels

_NODES_FILE, _SCRIPT_FILE = "nodes.json", "model.alls"
_MODES = {bits: mode for mode, bits in PRECISION_MODES.items()}


def hand_off(request: HandoffRequest, chip: HailoParameters, target_name: str) -> Handoff:
    handoff = Handoff()
    _add_nodes(handoff, request)
    lines = [f"# {UNTESTED}", f"{TARGET_NOTE} {one_line(target_name)}"]
    lines += [*_normalization(request, handoff), *_precision(request, handoff)]
    caps = [f"max_{name}_utilization={cap}" for name, cap in zip(RESOURCES, chip.caps, strict=True) if cap != AUTO]
    if caps:
        lines.append(f"resources_param({', '.join(caps)})")
    lines.append(f"performance_param(compiler_optimization_level={'max' if request.settings.effort == 'hard' else 1})")
    lines.append(f"context_switch_param(mode={chip.context_mode})")
    handoff.files.append(VendorFile(_SCRIPT_FILE, "the model script", "\n".join([*lines, ""])))
    handoff.missing.append(SAMPLES_NEEDED)
    if chip.calibration == "percentile":
        handoff.missing.append(f"Calibration at percentile {chip.calibration_percentile:g} is not in the script.")
    if request.settings.bgr:
        handoff.notes.append("The model expects BGR. The script does not swap channels, so send them in that order.")
    return handoff


def _add_nodes(handoff: Handoff, request: HandoffRequest) -> None:
    core, graph = request.partition.core, request.partition.graph
    starts = [node for name in core.inputs for node in core.nodes if name in node.reads]
    ends = [graph.producer[name] for name in core.outputs]
    names = {
        "model": request.core,
        "start_node_names": list(dict.fromkeys(node.id for node in starts)),
        "end_node_names": list(dict.fromkeys(node.id for node in ends)),
    }
    handoff.files.append(VendorFile(_NODES_FILE, "the ONNX nodes where the parser starts and ends", json_file(names)))
    if any(node.id != node.original_name for node in (*starts, *ends)):
        handoff.notes.append(f"Your own file lacks some of the names in {_NODES_FILE}, so parse {request.core}.")


def _normalization(request: HandoffRequest, handoff: Handoff) -> list[str]:
    settings, parts = request.settings, request.partition
    if set(settings.mean) == {0} and set(settings.std) == {1}:
        return []
    source = request.workload.inputs[0]
    is_on_chip = len(parts.graph.inputs) == 1 and parts.core.inputs == parts.graph.inputs and not parts.pre.nodes
    lists = []
    for name, numbers in (("mean", settings.mean), ("std", settings.std)):
        if is_on_chip and len(numbers) not in (1, source.channels):
            raise InputError(
                f"{name} has {len(numbers)} numbers, but '{source.name}' has {source.channels} channels. "
                f"Give 1 or {source.channels}."
            )
        lists.append(list(numbers) * (source.channels if is_on_chip and len(numbers) == 1 else 1))
    call = f"normalization1 = normalization({lists[0]}, {lists[1]})"
    if is_on_chip:
        handoff.notes.append("The script normalizes on the chip, so calibrate with and send pixels of 0-255.")
        return [call]
    handoff.missing.append("Normalize on the host: the core does not start at the one input of the model.")
    return [f"{ON_HOST} {call}"]


def _precision(request: HandoffRequest, handoff: Handoff) -> list[str]:
    default, others = request.weight_bits(8)
    marked = [(bits, {"node": name}) for name, bits in others.items()]
    for output, channels in request.workload.hpoc.items():
        for layer in widened_layers(request.workload, output):
            marked.append((16, {"node": layer.name, "output": output, "channels": format_channels(channels)}))
    lines = [] if default == 8 else [f"quantization_param({EVERY_LAYER}, precision_mode={_MODES[default]})"]
    if marked:
        handoff.missing.append(
            f"Layer names, which only the vendor's parser knows. In each FILL IN line of {_SCRIPT_FILE}, replace "
            "LAYER and remove the mark. Until then the vendor's compiler skips these precisions."
        )
    return lines + [
        f"{FILL_IN} quantization_param([LAYER], precision_mode={_MODES[bits]})  {ONNX_NOTE} {one_line(origin)}"
        for bits, origin in marked
    ]
