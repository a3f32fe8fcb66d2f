"""DSP slices and block RAMs: straight lines through the two int8 processors whose use is published."""

from dataclasses import dataclass

from nnstudio.targets.dlhdl.parameters import DlhdlParameters
from nnstudio.targets.dlhdl.rules import ADDER, CONV, FC
from nnstudio.targets.dlhdl.tiling import buffer_values
from nnstudio.targets.padding import ceil_div

_BLOCK_RAM_BYTES = 4096  # 36 kbit, without the parity bits
_CONV_DSPS, _DSPS_PER_CONV_THREAD = 51.8, 9.3
_FC_DSPS, _DSPS_PER_FC_THREAD = 1, 6
_DSPS_PER_ADDER_LANE = 3
_CONV_RAMS, _RAMS_PER_CONV_THREAD = 86.1, 2.967  # all that the buffers do not explain


@dataclass(frozen=True)
class Resources:
    module_dsps: dict[str, int]
    module_block_rams: dict[str, int]

    @property
    def dsps(self) -> int:
        return sum(self.module_dsps.values())

    @property
    def block_rams(self) -> int:
        return sum(self.module_block_rams.values())

    def fit(self, processor: DlhdlParameters) -> bool:
        return self.dsps <= processor.device_dsps and self.block_rams <= processor.device_block_rams

    def __str__(self) -> str:
        return f"{self.dsps:,} DSPs and {self.block_rams:,} block RAMs"


def resources_of(processor: DlhdlParameters) -> Resources:
    def rams(*buffers: int) -> int:
        return sum(ceil_div(values * processor.value_bytes, _BLOCK_RAM_BYTES) for values in buffers)

    int8_dsps = {
        CONV: _CONV_DSPS + _DSPS_PER_CONV_THREAD * processor.conv_threads,
        FC: _FC_DSPS + _DSPS_PER_FC_THREAD * processor.fc_threads,
        ADDER: _DSPS_PER_ADDER_LANE * processor.lanes,
    }
    factor = 1 if processor.is_int8 else processor.single_dsp_factor
    images = (buffer_values(size, processor) for size in (processor.conv_input_buffer, processor.conv_output_buffer))
    block_rams = {
        CONV: rams(*images) + round(_CONV_RAMS + _RAMS_PER_CONV_THREAD * processor.conv_threads),
        FC: rams(processor.fc_input_buffer, processor.fc_output_buffer),
    }
    return Resources({module: round(factor * count) for module, count in int8_dsps.items()}, block_rams)
