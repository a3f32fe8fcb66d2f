import onnx
import pytest

from nnstudio.errors import InputError
from nnstudio.graph.load import load_graph
from nnstudio.graph.operators import macs_of
from tests.models import Builder, conv_chain
from tests.runs import compiled, profiled


def test_every_corpus_file_opens(corpus):
    paths = sorted(corpus.rglob("*.onnx"))
    assert paths
    for path in paths:
        graph = load_graph([path])
        assert graph.nodes, path.name
        assert graph.open_inputs or all(graph.tensors[name].is_static for name in graph.outputs), path.name


def test_resnet18_has_its_published_macs(corpus):
    graph = load_graph([corpus / "architectures" / "resnet18.onnx"])
    assert sum(macs_of(graph, node) for node in graph.nodes) == pytest.approx(1.814e9, rel=1e-3)


def test_macs_match_a_hand_count(tmp_path):
    net = Builder()
    x = net.depthwise(net.conv(net.input((1, 3, 8, 8)), 4, stride=2))
    graph = load_graph([net.save(tmp_path / "m.onnx", net.dense(net.node("Flatten", x), 10))])
    expected = {"conv1": 4 * 4 * 4 * 3 * 9, "conv2": 4 * 4 * 4 * 9, "flatten1": 0, "gemm1": 64 * 10}
    assert {node.id: macs_of(graph, node) for node in graph.nodes} == expected


def test_shape_arithmetic_is_folded_and_hidden(tmp_path):
    net = Builder()
    x = net.input((1, 3, 4, 4))
    graph = load_graph([net.save(tmp_path / "m.onnx", net.node("Reshape", net.relu(x), net.node("Shape", x)))])
    assert [node.id for node in graph.nodes] == ["relu1", "reshape1"]
    assert graph.tensors["reshape1_out"].dims == (1, 3, 4, 4)


def test_open_dimensions_are_asked_for_and_then_carried_through(tmp_path):
    path = conv_chain(tmp_path / "m.onnx", shape=("batch", 3, "height", "width"))
    with pytest.raises(InputError, match="--shape x=1x3xNxN"):
        compiled(path)
    assert load_graph([path], {"x": (1, 3, 10, 12)}).tensors["relu2_out"].dims == (1, 16, 10, 12)


def test_a_model_without_its_weights_compiles_alike_but_does_not_run(tmp_path):
    path = conv_chain(tmp_path / "m.onnx")
    fps = compiled(path).timing.fps
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="m.data")
    (tmp_path / "m.data").unlink()
    assert compiled(path).timing.fps == fps
    with pytest.raises(InputError, match=r"m\.data"):
        profiled(path)


@pytest.mark.parametrize("kept_bytes", [0, 10, 3000])
def test_a_file_cut_short_is_refused_by_name(tmp_path, kept_bytes):
    path = conv_chain(tmp_path / "short.onnx")
    path.write_bytes(path.read_bytes()[:kept_bytes])
    with pytest.raises(InputError, match=r"short\.onnx"):
        load_graph([path])


def test_each_open_input_gets_its_flag_in_the_message(tmp_path):
    build = Builder()
    total = build.node("Add", build.input((1, "n"), "a"), build.input((1, "n"), "b"))
    onnx.save(build.model(total), tmp_path / "m.onnx")
    with pytest.raises(InputError, match="--shape a=1xN --shape b=1xN"):
        compiled(tmp_path / "m.onnx")
