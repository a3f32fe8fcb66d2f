"""Totals of the model, or of many nodes, and their operators."""

from collections import defaultdict
from functools import partial

from PySide6.QtWidgets import QLayout

from nnstudio.graph.ir import Node, bodies
from nnstudio.gui.inspector.rows import Link, add_listed, entry, fact
from nnstudio.gui.inspector.subject import SubjectSection
from nnstudio.report.descriptions import totals_of
from nnstudio.units import format_bytes, format_count


class TotalsSection(SubjectSection):
    title = "Totals"

    def applies(self) -> bool:
        return self.subject.tensor is None and not self.subject.parts

    def build(self) -> None:
        graph = self.subject.graph
        totals = totals_of(graph, self.subject.nodes or graph.nodes)
        self.add(
            fact("Nodes", f"{totals['nodes']:,}"),
            fact("MACs", format_count(totals["macs"]), "Multiply-accumulates for one frame"),
            fact("Weights", f"{format_count(totals['weights'])}, {format_bytes(totals['weight_bytes'])} as stored"),
        )
        if any(bodies(node.proto) for node in self.subject.nodes or graph.nodes):
            self.say("What lies inside If and Loop bodies is not counted.")
        for notice in graph.notices if self.subject.is_model else ():
            self.say(notice, "warning")


class OperatorsSection(TotalsSection):
    title = "Operators"

    def build(self) -> None:
        by_op: dict[str, list[Node]] = defaultdict(list)
        for node in self.subject.nodes or self.subject.graph.nodes:
            by_op[node.op].append(node)
        self.remark.setText(str(len(by_op)))
        add_listed(self, sorted(by_op.values(), key=len, reverse=True), self._row)

    def _row(self, nodes: list[Node]) -> QLayout:
        macs = totals_of(self.subject.graph, nodes)["macs"]
        link = Link(nodes[0].op, partial(self.document.select, [node.id for node in nodes]))
        return entry(link, ("" if macs == 0 else f"{format_count(macs)} MACs   ") + f"×{len(nodes):,}")
