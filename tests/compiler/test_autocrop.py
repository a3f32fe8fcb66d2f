import onnx
import pytest

from tests.models import Builder, detector, random_cnn
from tests.runs import planned


def scramble_names(model):
    """Returns the new name of each tensor."""
    graph, names = model.graph, {"": ""}

    def renamed(name):
        return names.setdefault(name, f"t{len(names) * 7919 % 100_003}")

    for node in graph.node:
        node.name = ""
        node.input[:], node.output[:] = list(map(renamed, node.input)), list(map(renamed, node.output))
    for each in (*graph.input, *graph.output, *graph.value_info, *graph.initializer):
        each.name = renamed(each.name)
    return names


@pytest.mark.parametrize("scrambled", [False, True])
@pytest.mark.parametrize("name", ["yolov8n_640", "yolov8n_416", "yolo11n_640"])
def test_yolo_is_cut_at_its_six_last_head_convolutions(corpus, tmp_path, name, scrambled):
    model = onnx.load(corpus / "architectures" / f"{name}.onnx", load_external_data=False)
    # The heads' last convolutions are the only ones that feed a Concat or Reshape with no activation between.
    joined = {each for node in model.graph.node if node.op_type in ("Concat", "Reshape") for each in node.input}
    heads = [node.output[0] for node in model.graph.node if node.op_type == "Conv" and node.output[0] in joined]
    heads = [each for each in heads if "cv2." in each or "cv3." in each or len(heads) == 6]
    assert len(heads) == 6
    if scrambled:
        heads = list(map(scramble_names(model).get, heads))
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    assert set(planned(tmp_path / "m.onnx", autocrop=True).partition.core.outputs) == set(heads)


def test_a_heads_sigmoid_and_channel_concat_stay_on_the_chip(tmp_path):
    plan = planned(detector(tmp_path / "m.onnx"), autocrop=True)
    assert plan.partition.core.outputs == ("head_out",)
    assert plan.partition.host_ids == {"reshape1", "transpose1"}


def test_a_classifier_is_left_whole(tmp_path):
    assert not planned(random_cnn(tmp_path / "m.onnx", 0), autocrop=True).partition.host_ids


def test_refused_operators_go_to_the_nearer_end(tmp_path):
    net = Builder()
    x = net.node("Cos", net.conv(net.node("Sin", net.input((1, 3, 8, 8))), 8))
    plan = planned(net.save(tmp_path / "m.onnx", x), autocrop=True)
    assert [[each.name for each in part] for part in (plan.pre, plan.core, plan.post)] == [
        ["sin1"],
        ["conv1"],
        ["cos1"],
    ]
