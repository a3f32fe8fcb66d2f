import pytest

from nnstudio.errors import DoesNotFit
from tests.models import Builder, conv_chain
from tests.runs import compiled

IDEAL = {"engine_efficiency": 1, "ddr_bytes_per_s": 1e15, "stage_setup_s": 0, "stream_slowdown": 1}


def timing_of(path, **parameters):
    return compiled(path, target="myriadx", parameters=parameters).timing


@pytest.fixture
def wide(tmp_path):
    return conv_chain(tmp_path / "m.onnx", [256], (1, 64, 32, 32))


def test_two_ideal_engines_each_reach_256_macs_a_cycle(wide):
    timing = timing_of(wide, **IDEAL)
    assert timing.latency_s == pytest.approx(64 * 9 * 32 * 32 / 700e6)
    assert timing.fps == pytest.approx(2 / timing.latency_s)
    assert (timing.clusters[0].compute_pct, timing.clusters[0].busy_pct) == pytest.approx((100, 100))


def test_few_filters_take_the_mode_that_reads_16_channels_at_once(tmp_path):
    timing = timing_of(conv_chain(tmp_path / "m.onnx", [16], (1, 64, 8, 8)), **IDEAL)
    assert timing.layers[0].parts["compute"] == 64 * 4 * 9
    assert timing.layers[0].parts["channel padding"] == 64 * 31


def test_depthwise_runs_in_dense_tiles(tmp_path):
    net = Builder()
    timing = timing_of(net.save(tmp_path / "m.onnx", net.depthwise(net.input((1, 64, 8, 8)))), **IDEAL)
    assert timing.layers[0].cycles == 64 * 2 * (4 * 9 + 19)  # two tiles of 32 channels, read 8 at once


@pytest.mark.parametrize(("size", "spilled"), [(32, 0), (256, 2 * 8 * 256 * 256)])
def test_weights_and_only_large_feature_maps_cross_ddr(tmp_path, size, spilled):
    timing = timing_of(conv_chain(tmp_path / "m.onnx", [8], (1, 8, size, size)))
    assert timing.facts["ddr_bytes_per_frame"] == 2 * (8 * 8 * 9 + spilled)


def test_without_the_engines_it_is_slower_and_turning_them_on_is_offered(wide):
    run = compiled(wide, target="myriadx", parameters={"hw_acceleration": False})
    assert run.timing.fps < timing_of(wide).fps / 2
    offered = run.program.target.faster_settings(run.program.workload, run.timing)
    assert [changes for _, changes in offered] == [{"hw_acceleration": True}]


def test_a_slow_link_sets_the_fps(wide):
    timing = timing_of(wide, usb_link=True, link_bytes_per_s=1e6)
    assert timing.limit.cause == "link"
    assert timing.fps == pytest.approx(1e6 / (2 * (64 + 256) * 32 * 32))


def test_an_operator_without_a_cost_makes_the_totals_unknown(tmp_path):
    net = Builder()
    timing = timing_of(net.save(tmp_path / "m.onnx", net.node("Hardmax", net.input((1, 8)))))
    assert (timing.layers[0].device, timing.fps, timing.latency_s) == ("SHAVE", None, None)


def test_a_model_larger_than_the_ddr_does_not_fit(wide):
    with pytest.raises(DoesNotFit, match="of DDR"):
        timing_of(wide, ddr_bytes=100_000)


def test_chosen_channels_are_accepted_with_a_note(wide):
    timing = compiled(wide, target="myriadx", hpoc={"relu1_out": (0,)}).timing
    assert "changes nothing" in timing.notes[0].message
