import numpy as np
import pytest

from nnstudio.formats.fp16 import Float16, MyriadFloat16

RNG = np.random.default_rng(0)
WIDE = (RNG.normal(size=200_000) * 2.0 ** RNG.integers(-30, 18, 200_000)).astype(np.float32)


def test_ieee_rounding_is_numpys_but_saturates():
    values = np.append(WIDE, np.float32([2049, 2051, 2**-25, 1e30]))
    assert np.array_equal(Float16().round(values), values.clip(-65504, 65504).astype(np.float16))


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        (2049, 2050),
        (2048.9, 2048),
        (2**-15 * 0.999, 0),
        (2**-15, 2**-14),
        (5e-5, 2**-14),
        (65520, 65504),
        (3e38, 65504),
    ],
)
def test_the_myriad_conversion_departs_from_ieee_as_its_source_says(given, stored):
    assert MyriadFloat16().round(np.float32([given, -given])).tolist() == [stored, -stored]


def test_the_myriad_conversion_is_ieee_for_normal_values_that_are_no_ties():
    values = WIDE[(np.abs(WIDE) >= 2**-14) & (np.abs(WIDE) <= 65504) & (WIDE.view(np.uint32) & 0x1FFF != 0x1000)]
    assert np.array_equal(MyriadFloat16().round(values), values.astype(np.float16))


def test_infinity_and_nan_stay_what_they_are():
    values = np.float32([np.inf, -np.inf, np.nan])
    assert np.array_equal(MyriadFloat16().round(values), values, equal_nan=True)


def test_a_shift_is_scaling_up_rounding_and_scaling_back():
    assert np.array_equal(MyriadFloat16(7).round(WIDE), MyriadFloat16().round(WIDE * 128) / 128)
