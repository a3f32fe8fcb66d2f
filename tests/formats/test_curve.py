import numpy as np
import pytest

from nnstudio.formats.curve import Curve

X = np.linspace(-12, 12, 4001, dtype=np.float32)


def silu(x):
    return x / (1 + np.exp(-x))


def test_a_curve_is_straight_between_its_knots():
    curve = Curve.through(np.tanh, 11)
    assert curve.round(X) == pytest.approx(np.interp(X, curve.knots, np.tanh(curve.knots)), abs=1e-5)


@pytest.mark.parametrize("function", [np.tanh, silu])
def test_four_times_the_pieces_cut_the_error_at_least_eightfold(function):
    coarse, fine = (np.abs(Curve.through(function, pieces).round(X) - function(X)).max() for pieces in (16, 64))
    assert 0 < fine < min(coarse / 8, 0.005)


def test_far_values_follow_the_asymptotes_and_nan_stays_nan():
    values = Curve.through(silu, 16).round(np.float32([-1000, 1000, np.nan]))
    assert values == pytest.approx([0, 1000, np.nan], abs=0.01, nan_ok=True)
