import pytest

from nnstudio.errors import InputError
from nnstudio.graph.crop import partition
from nnstudio.graph.load import load_graph
from tests.models import residual


@pytest.fixture
def graph(tmp_path):
    return load_graph([residual(tmp_path / "m.onnx")])


def test_an_incomplete_cut_names_the_skip_connection_and_the_flag_that_adds_it(graph):
    with pytest.raises(InputError, match="--outputs conv2_out,relu1_out"):
        partition(graph, outputs=["conv2"]).require_complete()
    partition(graph, outputs=["conv2_out", "relu1_out"]).require_complete()


def test_an_incomplete_start_is_found_too(graph):
    assert partition(graph, inputs=["conv2_out"]).missing_starts == ("relu1_out",)


def test_bytes_across_the_cut_and_host_macs_match_a_hand_count(graph):
    parts = partition(graph, outputs=["add1"])
    assert parts.bytes_of(parts.core.outputs) == 8 * 64 * 4
    assert parts.host_macs == 4 * 64 * 8 * 9


def test_an_end_before_the_start_is_refused(graph):
    with pytest.raises(InputError, match="not after the start"):
        partition(graph, ["add1_out"], ["conv1_out"])


def test_a_mistyped_crop_point_gets_a_suggestion(graph):
    with pytest.raises(InputError, match="Did you mean 'add1_out'"):
        partition(graph, outputs=["add1_ot"])
