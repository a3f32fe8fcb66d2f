import pytest

from tests.models import Builder
from tests.runs import planned


@pytest.fixture
def layers(tmp_path):
    """The nodes of each layer, for a convolution followed by whatever `tail` adds."""

    def fused(tail, **settings):
        net = Builder()
        path = net.save(tmp_path / "m.onnx", tail(net, net.conv(net.input((1, 3, 8, 8)), 8)))
        return [[node.id for node in layer.nodes] for layer in planned(path, **settings).core]

    return fused


def test_batch_norm_and_relu_join_their_convolution(layers):
    assert layers(lambda net, x: net.relu(net.batch_norm(x))) == [["conv1", "batchnormalization1", "relu1"]]


def test_silu_is_one_layer_of_its_own_on_the_mx3(layers):
    assert layers(Builder.silu) == [["conv1"], ["sigmoid1", "mul1"]]


def test_a_tensor_with_a_second_reader_is_not_swallowed(layers):
    assert layers(lambda net, x: net.concat(net.relu(x), x)) == [["conv1"], ["relu1"], ["concat1"]]


def test_a_crop_point_splits_a_layer(layers):
    assert layers(Builder.relu, outputs="conv1") == [["conv1"]]
