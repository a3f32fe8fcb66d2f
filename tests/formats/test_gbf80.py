import json
import math

import numpy as np
import pytest

from nnstudio.formats.gbf80 import exponent_groups, round_bfloat16, round_gbf80
from tests.models import noise

BOXES_AND_SCORES = np.array([321.7, 240.2, 85.3, 190.9, 0.92, 0.85, 0.03, 0.4], np.float32)


def by_the_written_rules(group):
    """One group of normal numbers, in plain integers."""
    halves = [(int(bits) + 0x8000) >> 16 for bits in group.view(np.uint32)]
    top = max(half >> 7 & 0xFF for half in halves)
    for half in halves:
        gap, significand = top - (half >> 7 & 0xFF), 0x80 | half & 0x7F
        steps = 0 if gap >= 8 else (2 * significand + (1 << gap)) >> (gap + 1)
        yield math.ldexp(-steps if half >> 15 else steps, top - 134)


def test_the_vendors_vectors_match_bit_for_bit(corpus):
    vectors = json.loads((corpus / "published" / "gbf80_vectors.json").read_text())["vectors"]
    assert vectors
    for vector in vectors:
        values = np.array([int(each, 16) for each in vector["input_bits"]], np.uint32).view(np.float32)
        assert [f"{each:08x}" for each in round_gbf80(values).view(np.uint32)] == vector["decoded_bits"], vector["name"]


def test_groups_at_every_exponent_follow_the_written_rules():
    rng = np.random.default_rng(0)
    exponents = np.arange(12, 254).repeat(8)[:, None] - rng.integers(0, 11, (242 * 8, 8))
    bits = rng.integers(0, 2, exponents.shape) << 31 | exponents << 23 | rng.integers(0, 2**23, exponents.shape)
    groups = bits.astype(np.uint32).view(np.float32)
    expected = np.array([list(by_the_written_rules(group)) for group in groups], np.float32)
    assert round_gbf80(groups).tobytes() == expected.tobytes()
    assert round_gbf80(groups[:1000]).tobytes() == expected[:1000].tobytes()


def test_boxes_wipe_out_the_scores_that_share_their_exponent():
    assert round_gbf80(BOXES_AND_SCORES).tolist() == [322, 240, 86, 192, 0, 0, 0, 0]


def test_scores_survive_once_the_boxes_are_set_apart():
    kept = round_gbf80(BOXES_AND_SCORES, isolated=(0, 1, 2, 3))
    assert kept[:4].tolist() == [322, 240, 85.5, 191]
    assert kept[4:] == pytest.approx(BOXES_AND_SCORES[4:], abs=2**-8)


def test_a_gap_of_eight_gives_an_unsigned_zero():
    assert round_gbf80(np.float32([128, 0.99, -0.99, 1])).tobytes() == np.float32([128, 0, 0, 1]).tobytes()


def test_bfloat16_ties_go_away_from_zero():
    assert round_bfloat16(np.float32([1 + 2**-8, -1 - 2**-8, 1 + 2**-9])).tolist() == [1 + 2**-7, -1 - 2**-7, 1]


def test_chosen_channels_get_a_group_each_in_order():
    assert exponent_groups(12, (1,)) == [[0], [1], [2, 3, 4, 5, 6, 7, 8, 9], [10, 11]]


@pytest.mark.parametrize("channels", [3, 20, 64])
def test_the_layout_does_not_change_the_values_and_the_input_is_untouched(channels):
    first = noise((2, channels, 40, 40))
    last = np.moveaxis(first, 1, -1)
    assert np.array_equal(np.moveaxis(round_gbf80(first, 1), 1, -1), round_gbf80(last, -1))
    assert np.array_equal(first, noise(first.shape))
