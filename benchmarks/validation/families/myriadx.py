"""Myriad X against Luxonis's table."""

from benchmarks.validation.fitting import Family, Prior
from benchmarks.validation.published import throughput_figures

FAMILY = Family(
    ("myriadx",),
    throughput_figures("myriadx"),
    {
        "engine_efficiency": Prior(0.85, 1.3, highest=1),
        "ddr_bytes_per_s": Prior(4e9, 1.5),  # a third party saw 5.7 GB/s, which two streams partly share
        "pass_cycles": Prior(2),
        "curve_cycles": Prior(16),
        "stage_setup_s": Prior(3e-5, 2),
        "stream_slowdown": Prior(1.1, 1.2),
    },
)
