"""Which module runs a layer, within the published limits."""

from functools import partial

from nnstudio.graph.layer import Layer
from nnstudio.graph.operators import Kind
from nnstudio.targets.dlhdl.parameters import DlhdlParameters
from nnstudio.targets.dlhdl.tiling import Sweep, largest_sides
from nnstudio.targets.rules import HOST, POOLING_KINDS, REORDERING_KINDS, Rule
from nnstudio.targets.workload import Workload
from nnstudio.units import format_shape

CONV, FC, ADDER = MODULES = "conv", "fc", "adder"
DDR = "DDR"  # for layers that only give another name to data that is already there
_MAX_WINDOW = 14
_AT_THE_ENDS = "in software, before the processor's first layer or after its last"


def make_rules(processor: DlhdlParameters) -> list[Rule]:
    features = f"up to {processor.feature_limit:,} channels"
    return [
        Rule(
            CONV,
            (Kind.CONV,),
            note=f"2-D, square kernels to {_MAX_WINDOW}, strides to 12, padding to 8, no dilation, {features}; "
            "1 or 2 groups, or depthwise; one window with all its channels must fit the buffers",
            limit=partial(_convolution_fault, processor),
        ),
        Rule(
            CONV,
            POOLING_KINDS,
            note=f"2-D, windows to {_MAX_WINDOW}, strides to 7, padding to 2, no dilation, {features}",
            limit=partial(_window_fault, processor, 7, 2),
        ),
        Rule(CONV, ops=("LRN",), note="2-D, with lrn_block", limit=partial(_lrn_fault, processor)),
        Rule(
            FC,
            (Kind.DENSE,),
            note=f"up to {processor.fc_input_buffer:,} inputs and {processor.fc_output_buffer:,} outputs",
            limit=partial(_dense_fault, processor),
        ),
        Rule(
            FC,
            ops=("Softmax",),
            note="with softmax_block",
            limit=lambda _: "" if processor.softmax_block else "softmax_block is off",
        ),
        Rule(ADDER, ops=("Add", "Sum"), note="feature maps of one shape", limit=_addition_fault),
        Rule(
            ADDER,
            (Kind.ACTIVATION,),
            ("BatchNormalization",),
            note="fused into the layer before it where possible, or else assumed to cost as much as an addition",
        ),
        Rule(DDR, (Kind.RESHAPE,), note="flattening, which moves no data", limit=_flattening_fault),
        Rule(DDR, (Kind.CONCAT,), note="along channels; assumed to be written side by side", limit=_joining_fault),
        Rule(DDR, (Kind.IDENTITY, Kind.QUANTIZE), note="dropped, since data_type sets the number format"),
        Rule(HOST, ops=("Add", "Div", "Mul", "Sub"), note=f"with a constant: {_AT_THE_ENDS}", limit=_scaling_fault),
        Rule(HOST, (Kind.SOFTMAX, *REORDERING_KINDS), ("ArgMax",), _AT_THE_ENDS),
    ]


def stranded_software(workload: Workload) -> Layer | None:
    """The first software layer with the processor's modules both before and after it."""
    after_module: set[str] = set()
    waits_for: dict[str, Layer] = {}
    for layer in workload.layers:
        device = workload.verdicts[layer.name].device
        follows_module = any(each.name in after_module for each in layer.inputs)
        software = next((waits_for[each.name] for each in layer.inputs if each.name in waits_for), None)
        if software and device in MODULES:
            return software
        software = software or (layer if follows_module and device == HOST else None)
        for tensor in layer.outputs:
            if follows_module or device in MODULES:
                after_module.add(tensor.name)
            if software:
                waits_for[tensor.name] = software
    return None


def _window_fault(processor: DlhdlParameters, max_stride: int, max_padding: int, layer: Layer) -> str:
    window = layer.window
    if len(layer.source.shape) != 4:
        return "it is not two-dimensional"
    if max(window.kernel) > _MAX_WINDOW:
        return f"its window is {format_shape(window.kernel)}, and the limit is {_MAX_WINDOW}"
    if max(window.stride) > max_stride:
        return f"its stride is {max(window.stride)}, and the limit is {max_stride}"
    if window.padding > max_padding:
        return f"its padding is {window.padding}, and the limit is {max_padding}"
    if max(window.dilation) > 1:
        return "it is dilated"
    if (channels := max(layer.channels_in, layer.channels_out)) > processor.feature_limit:
        return f"it has {channels:,} channels; raise feature_limit from {processor.feature_limit:,}"
    return ""


def _convolution_fault(processor: DlhdlParameters, layer: Layer) -> str:
    if fault := _window_fault(processor, 12, 8, layer):
        return fault
    if layer.window.kernel[0] != layer.window.kernel[1]:
        return f"its {format_shape(layer.window.kernel)} kernel is not square"
    if layer.groups > 2 and not layer.is_depthwise:
        return f"it has {layer.groups} groups, and only 1, 2 or depthwise run"
    side_in, side_out = largest_sides(Sweep.of(layer), processor)
    if side_in < layer.window.kernel[0]:
        return f"one window of its {layer.channels_in:,} channels does not fit; raise conv_input_buffer"
    return "" if side_out else f"its {layer.channels_out:,} output channels do not fit; raise conv_output_buffer"


def _lrn_fault(processor: DlhdlParameters, layer: Layer) -> str:
    return _window_fault(processor, 1, 0, layer) if processor.lrn_block else "lrn_block is off; turn it on"


def _dense_fault(processor: DlhdlParameters, layer: Layer) -> str:
    if layer.channels_in > processor.fc_input_buffer:
        return f"it has {layer.channels_in:,} inputs; raise fc_input_buffer from {processor.fc_input_buffer:,}"
    if layer.channels_out > processor.fc_output_buffer:
        return f"it has {layer.channels_out:,} outputs; raise fc_output_buffer from {processor.fc_output_buffer:,}"
    return ""


def _addition_fault(layer: Layer) -> str:
    if len(layer.inputs) < len(layer.main.inputs) and len(set(layer.main.inputs)) > 1:
        return "it adds a constant"
    return "" if all(each.shape == layer.result.shape for each in layer.inputs) else "its inputs differ in shape"


def _flattening_fault(layer: Layer) -> str:
    result = layer.result
    is_vector = sum(dim > 1 for dim in result.shape[1:]) <= 1
    return "" if is_vector or result.shape == layer.source.shape else "it does more than flatten"


def _joining_fault(layer: Layer) -> str:
    axis = layer.main.attribute("axis", 1) % max(1, len(layer.result.shape))
    return "" if axis == layer.result.channel_axis else "it does not join channels"


def _scaling_fault(layer: Layer) -> str:
    return "" if len(layer.inputs) == 1 else "it combines two feature maps"
