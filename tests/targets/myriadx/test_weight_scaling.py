import numpy as np
import pytest

from tests.models import Builder
from tests.runs import profiled


def drift_of(tmp_path, weights, channels=1, bias=0, **parameters):
    """A chain of 1×1 convolutions, each with one value for all its weights."""
    net = Builder()
    x = net.input((1, channels, 4, 4))
    for weight in weights:
        x = net.node(
            "Conv", x, net.constant(np.full((channels, channels, 1, 1), weight)), net.constant([bias] * channels)
        )
    return profiled(net.save(tmp_path / "m.onnx", x), target="myriadx", parameters=parameters).drift


@pytest.mark.parametrize(
    ("exponents", "options", "shifts"),
    [
        ([-5, -3, -12, 1], {}, [5, 3, 8, 0]),
        ([-12, -12], {}, [4, 8]),  # a first layer's shift above 10 loses 8
        ([-3, -7, -12], {"channels": 3}, [0, 2, 3]),  # large first weights cost every layer 5
        ([-3, -7], {"channels": 3, "input_scale": 1 / 255}, [3, 7]),
        ([-5, -5], {"hw_black_list": "conv2"}, [5, 0]),
        ([-5, -5], {"weight_scaling": False}, [0, 0]),
    ],
)
def test_shifts_follow_the_vendors_rule(tmp_path, exponents, options, shifts):
    drift = drift_of(tmp_path, [2.0**each for each in exponents], **options)
    assert [each.weights.shift for each in drift.recipe.values()] == shifts


@pytest.mark.parametrize(("is_scaled", "share"), [(True, 1), (False, 0)])
def test_scaling_overflows_a_result_that_would_otherwise_fit(tmp_path, is_scaled, share):
    score = drift_of(tmp_path, [2**-8], bias=1000, weight_scaling=is_scaled).scores["conv1_out"]
    assert score.saturated == share * score.elements
    assert (score.worst_channel_sqnr_db < 10) == is_scaled
