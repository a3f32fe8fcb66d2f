"""Choose crop points from the graph's structure and the target's operator rules. Names play no part."""

from collections.abc import Callable, Iterable, Sequence

from nnstudio.compiler.fuse import fuse
from nnstudio.graph.ir import Graph
from nnstudio.graph.layer import Layer
from nnstudio.graph.operators import Kind
from nnstudio.targets.base import AnyTarget

_LIGHT_WEIGHTS = 256  # a box decoder's fixed kernel has a few dozen
_LIGHT_MAC_SHARE = 0.01
_LAYOUT_KINDS = (Kind.RESHAPE, Kind.TRANSPOSE, Kind.IDENTITY)


def autocrop(graph: Graph, target: AnyTarget) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Start and end tensors; a side that needs no cut has none."""
    live = graph.upstream(graph.outputs)
    layers = fuse(graph, [node for node in graph.nodes if node.id in live], (), target.fuses)
    readers: dict[Layer, list[Layer]] = {layer: [] for layer in layers}
    producer = {tensor.name: layer for layer in layers for tensor in layer.outputs}
    sources = {layer: [producer[each.name] for each in layer.inputs if each.name in producer] for layer in layers}
    for layer in layers:
        for source in sources[layer]:
            readers[source].append(layer)

    # The heaviest path each way tells which side of a refused layer holds more of the work.
    before, after = _heaviest_paths(layers, sources), _heaviest_paths(layers[::-1], readers)
    refused = {layer for layer in layers if _is_unfit(layer, target)}
    tail = {layer for layer in refused if before[layer] >= after[layer] or not layer.is_static}
    if target.crops_decoding:
        tail |= _decoding_starts(layers, readers)
    post = _closure(layers, sources, tail.__contains__)
    pre = _closure(layers[::-1], readers, (refused - post).__contains__)
    splits_later = _closure(layers[::-1], readers, lambda layer: layer.kind is Kind.SLICE)
    for layer in reversed(layers):
        if readers[layer] and post.issuperset(readers[layer]) and layer not in pre:
            joins_raw_heads = layer.kind is Kind.CONCAT and all(_is_bare_convolution(each) for each in sources[layer])
            if layer.kind in _LAYOUT_KINDS or (joins_raw_heads and layer in splits_later):
                post.add(layer)

    core = [layer for layer in layers if layer not in pre and layer not in post]
    touched_by_pre = {tensor.name for layer in pre for tensor in (*layer.inputs, *layer.outputs)}
    starts = [tensor.name for layer in core for tensor in layer.inputs if tensor.name in touched_by_pre]
    wanted = {tensor.name for layer in post for tensor in layer.inputs} | set(graph.outputs)
    ends = [tensor.name for layer in core for tensor in layer.outputs if tensor.name in wanted]
    return tuple(dict.fromkeys(starts)), tuple(ends) if post else ()


def _is_unfit(layer: Layer, target: AnyTarget) -> bool:
    """A target's own CPU may take a custom operator, but then there is no estimate."""
    is_custom = layer.kind is Kind.OTHER and not layer.main.is_standard
    return is_custom or not layer.is_static or target.judge(layer).device is None


def _heaviest_paths(order: Sequence[Layer], neighbours: dict[Layer, list[Layer]]) -> dict[Layer, int]:
    weight: dict[Layer, int] = {}
    for layer in order:
        weight[layer] = 1 + (layer.macs or 0) + max((weight[each] for each in neighbours[layer]), default=0)
    return weight


def _closure(order: Iterable[Layer], neighbours: dict[Layer, list[Layer]], seed: Callable[[Layer], bool]) -> set[Layer]:
    """The seeds, and every layer that has one of them among its neighbours, directly or not."""
    found: set[Layer] = set()
    for layer in order:
        if seed(layer) or any(each in found for each in neighbours[layer]):
            found.add(layer)
    return found


def _decoding_starts(layers: Sequence[Layer], readers: dict[Layer, list[Layer]]) -> set[Layer]:
    """Reshapes that leave the feature-map layout for good, with next to no weights and MACs after them."""
    light_macs = _LIGHT_MAC_SHARE * sum(layer.macs or 0 for layer in layers)

    def is_network(layer: Layer) -> bool:
        is_image_output = not readers[layer] and _is_feature_map(layer.result.shape, layer.result.pixels)
        return (
            is_image_output or (layer.has_kernel and layer.weights > _LIGHT_WEIGHTS) or (layer.macs or 0) > light_macs
        )

    feeds_network = _closure(layers[::-1], readers, is_network)
    return {
        layer
        for layer in layers
        if layer.kind is Kind.RESHAPE and layer not in feeds_network
        if _is_feature_map(layer.source.shape, layer.source.pixels) and layer.source.shape != layer.result.shape
    }


def _is_feature_map(shape: tuple[int, ...], pixels: int) -> bool:
    return len(shape) == 4 and pixels > 1


def _is_bare_convolution(layer: Layer) -> bool:
    return layer.kind is Kind.CONV and layer.activation is None
