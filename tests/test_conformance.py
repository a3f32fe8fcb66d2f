"""A quick part of `python -m benchmarks.conformance`."""

from dataclasses import replace

import pytest

from benchmarks.conformance import check
from benchmarks.conformance_cases import light_cases, operator_cases, with_initializers

_MODULES = ("clip", "convtranspose", "gemm", "if_", "lstm", "nonzero", "sequenceinsert", "split", "topk")


@pytest.fixture(scope="module")
def cases():
    return operator_cases(_MODULES)[::6]


def assert_conforms(tally, at_least):
    assert tally.faults == []
    assert tally.counts["float path: passed"] == tally.counts["ONNX Runtime passes"] >= at_least
    assert tally.counts["compile: passed"] and tally.counts["profile: passed"]


def test_operator_cases_load_draw_compile_and_give_their_outputs(cases, tmp_path, qapp):
    assert_conforms(check(cases, tmp_path), 8)


def test_so_they_do_with_their_further_inputs_stored(cases, tmp_path, qapp):
    assert_conforms(check(with_initializers(cases), tmp_path), 5)


def test_so_does_a_light_model(tmp_path, qapp):
    assert_conforms(check(light_cases("squeezenet"), tmp_path), 1)


def test_a_wrong_output_is_a_fault(cases, tmp_path, qapp, monkeypatch):
    monkeypatch.setattr("benchmarks.conformance._runtime_passes", lambda _: True)
    wrong = replace(cases[0], expected={name: value + 1 for name, value in cases[0].expected.items()})
    (fault,) = check([wrong], tmp_path).faults
    assert "float path" in fault
