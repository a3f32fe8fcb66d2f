import tracemalloc

import numpy as np
import onnx
import pytest
from PIL import Image

from nnstudio.data.samples import load_samples
from nnstudio.errors import InputError
from nnstudio.graph.load import load_graph
from nnstudio.progress import Progress
from nnstudio.settings import Settings
from tests.models import conv_chain, noise


@pytest.fixture
def load(tmp_path):
    path = conv_chain(tmp_path / "m.onnx")
    return lambda data, **more: load_samples(load_graph([path]), Settings(models=[path], data=data, **more), Progress())


def test_pictures_are_resized_reordered_and_normalised_and_other_files_named(tmp_path, load):
    Image.new("RGB", (40, 30), (10, 20, 30)).save(tmp_path / "flat.png")
    samples = load(tmp_path, mean=10, std=5, bgr=True)
    (item,) = samples.items
    assert item.read()["x"].shape == (1, 3, 16, 16)
    assert item.read()["x"][0, :, 5, 5].tolist() == [4, 2, 0]
    assert "m.onnx" in samples.notices[0]


@pytest.mark.parametrize(("suffix", "save"), [("npy", np.save), ("npz", np.savez), ("npz", np.savez_compressed)])
def test_a_stack_of_arrays_gives_one_sample_each(tmp_path, load, suffix, save):
    stack, path = noise((3, 3, 16, 16)), tmp_path / f"stack.{suffix}"
    save(path, stack)
    assert np.array_equal(np.concatenate([each.read()["x"] for each in load(path).items]), stack)


@pytest.mark.parametrize("array", [np.zeros((2, 5)), np.array([{}])], ids=["wrong shape", "pickled"])
def test_an_unusable_array_is_refused_by_name(tmp_path, load, array):
    np.save(tmp_path / "bad.npy", array)
    with pytest.raises(InputError, match=r"bad\.npy"):
        load(tmp_path / "bad.npy")


def test_a_folder_of_arrays_is_not_held_in_memory(tmp_path, load):
    stack = noise((20, 3, 16, 16))
    (tmp_path / "data").mkdir()
    for index in range(30):
        np.savez(tmp_path / "data" / f"{index:02}.npz", stack + index)
    tracemalloc.start()
    samples = load(tmp_path / "data")
    snapshot = tracemalloc.take_snapshot().filter_traces([tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)])
    tracemalloc.stop()
    assert sum(trace.size for trace in snapshot.traces) < 4 * stack.nbytes
    assert np.array_equal(samples.items[7 * 20 + 3].read()["x"][0], stack[3] + 7)


def test_an_array_file_that_changes_after_it_was_listed_is_refused(tmp_path, load):
    np.save(tmp_path / "stack.npy", noise((3, 3, 16, 16)))
    samples = load(tmp_path / "stack.npy")
    np.save(tmp_path / "stack.npy", noise((1, 3, 16, 16)))
    with pytest.raises(InputError, match="has changed"):
        samples.items[2].read()


def test_an_input_that_is_a_sequence_is_named(tmp_path):
    given = onnx.helper.make_tensor_sequence_value_info("list", onnx.TensorProto.FLOAT, [2])
    node = onnx.helper.make_node("ConcatFromSequence", ["list"], ["y"], axis=0)
    graph = onnx.helper.make_graph([node], "g", [given], [onnx.ValueInfoProto(name="y")])
    onnx.save(
        onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=8),
        tmp_path / "m.onnx",
    )
    with pytest.raises(InputError, match="'list' is not a tensor"):
        load_samples(load_graph([tmp_path / "m.onnx"]), Settings(models=(tmp_path / "m.onnx",)), Progress())
