import numpy as np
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
