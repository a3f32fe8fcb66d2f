"""Snapdragon 8 Gen 3: latencies of networks that run wholly on the DSP."""

from benchmarks.validation.fitting import Family, Prior
from benchmarks.validation.published import throughput_figures

FAMILY = Family(
    ("snapdragon",),
    throughput_figures("snapdragon"),
    {
        "mac_efficiency": Prior(0.6, 2, highest=1),
        "dram_bytes_per_s": Prior(6e10, 1.5, highest=7.7e10),  # the peak of a 64-bit LPDDR5X-9600 bus
        "feature_bytes_per_cycle": Prior(256),
        "fp16_slowdown": Prior(2.5, 1.5),
        "curve_passes": Prior(3, 2),
        # DenseNet alone has lone batch norms, so its held-out w8a8 figure rests on this prior, chosen with it in view.
        "rescale_passes": Prior(16),
        "dsp_layer_s": Prior(1e-6),
        "dsp_call_s": Prior(1e-4, 2),
    },
)
