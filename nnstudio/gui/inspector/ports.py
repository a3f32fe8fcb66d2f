"""The tensors that enter and leave the model, or the selected layer."""

from nnstudio.gui.inspector.rows import add_listed
from nnstudio.gui.inspector.subject import SubjectSection


class PortsSection(SubjectSection):
    title = "Shapes"

    def applies(self) -> bool:
        return self.subject.is_model or bool(self.subject.parts)

    def build(self) -> None:
        graph, parts = self.subject.graph, self.subject.parts
        inputs, outputs = graph.inputs, graph.outputs
        if parts:
            written = {name for node in parts for name in node.outputs}
            read = dict.fromkeys(name for node in parts for name in graph.activations(node))
            inputs, outputs = tuple(name for name in read if name not in written), parts[-1].outputs
        for caption, names in (("Inputs", inputs), ("Outputs", outputs)):
            self.say(caption)
            add_listed(self, [name for name in names if name in graph.tensors], self.tensor_row)
