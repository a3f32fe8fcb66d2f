"""The selected tensor, and the nodes at its ends."""

from nnstudio.gui.inspector.channel_axis import channel_axis_choice
from nnstudio.gui.inspector.rows import add_listed, fact
from nnstudio.gui.inspector.subject import SubjectSection
from nnstudio.units import UNKNOWN, format_bytes, format_shape


class TensorSection(SubjectSection):
    title = "Tensor"

    def applies(self) -> bool:
        return self.subject.tensor is not None

    def build(self) -> None:
        graph, tensor = self.subject.graph, self.subject.tensor
        assert tensor
        self.add(
            fact("Shape", format_shape(tensor.dims)),
            fact("Type", tensor.numpy_dtype.name if tensor.dtype else UNKNOWN),
            fact("Bytes", format_bytes(tensor.size_bytes) if tensor.is_static else UNKNOWN, "In the model's own type"),
        )
        if len(tensor.shape) > 1:
            self.add(fact("Channels", channel_axis_choice(self.document, tensor)))
        if producer := graph.producer.get(tensor.name):
            self.say("Written by")
            self.add(self.node_row(producer))
        else:
            self.say("An input of the model." if tensor.name in graph.inputs else "A constant.", "")
        if consumers := graph.consumers[tensor.name]:
            self.say("Read by")
            add_listed(self, consumers, self.node_row)
        if tensor.name in graph.outputs:
            self.say("An output of the model.", "")
