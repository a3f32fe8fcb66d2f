"""How full each cluster is: the heatmap, beside the same figures as a table."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtWidgets import QFrame, QScrollArea, QSizePolicy, QWidget

from nnstudio.document.document import Document
from nnstudio.gui.panel import Panel, side_by_side
from nnstudio.gui.plots.base import caption_of, save_slide
from nnstudio.gui.plots.heatmap import Heatmap
from nnstudio.gui.style import current_theme
from nnstudio.gui.table_view import TableView
from nnstudio.gui.theme import LIGHT
from nnstudio.gui.widgets import Choice, ElidedLabel, column, label
from nnstudio.pipeline.run import Run
from nnstudio.report.table import Row, Table
from nnstudio.report.tables import utilization_table
from nnstudio.report.utilization import RESOURCES, resources_of, with_totals
from nnstudio.targets.timing import Cluster

_MOST_COLUMNS_AT_FIRST = 20


class UtilizationPanel(Panel):
    title = "Utilization"

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.heatmap, self.table_view = Heatmap(), TableView(document)
        self.group_choice = Choice(self._show_chosen, tip="The chip or context to show")
        self.resource_choice = Choice(self._show_chosen, tip="The resource that the heatmap shows")
        self.meaning = ElidedLabel(role="muted")
        self._listed: dict[tuple[str, str], Cluster] = {}
        self._clicked: Cluster | None = None
        self.heatmap.cluster_chosen.connect(self._select)
        self.table_view.row_chosen.connect(lambda row: self._select(self._cluster_of(row)))
        for tool in (self.group_choice, self.resource_choice, self.table_view.filter_box, self.meaning):
            self.tools.addWidget(tool)
        for choice in (self.group_choice, self.resource_choice):
            choice.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        scroller = QScrollArea(widgetResizable=True)
        scroller.setFrameShape(QFrame.Shape.NoFrame)
        scroller.setWidget(self.heatmap)
        self.body.addWidget(side_by_side(scroller, self.table_view))

    def refresh(self) -> None:
        if (run := self.document.run) is None:
            return
        groups = list(dict.fromkeys(each.group for each in run.timing.clusters))
        resources = resources_of(run.timing.clusters)
        # Many contexts at once would leave no room for the numbers, so those open on the first.
        is_crowded = len(groups) * len(resources) > _MOST_COLUMNS_AT_FIRST
        _offer(self.group_choice, "All", groups, groups[0] if is_crowded else "")
        _offer(self.resource_choice, "All resources", resources, "")
        self.meaning.setText(f"Estimated. {run.program.target.utilization_meaning}")
        self.heatmap.theme = current_theme()
        self._show_chosen()

    def show_selection(self) -> None:
        layers = self.document.selected_layers
        self.heatmap.show_selection(layers)
        # A layer may span clusters; the row that was clicked stays the only one marked, so that arrow keys go on.
        clicked = self._clicked if self._clicked and set(self._clicked.layers) == set(layers) else None
        marked = {clicked} if clicked else self.heatmap.outlined
        self.table_view.mark_rows(lambda row: self._cluster_of(row) in marked)

    def table(self) -> Table | None:
        return utilization_table(self.document.run.timing.clusters) if self.document.run else None

    def save_picture(self, path: Path) -> None:
        if run := self.document.run:
            save_utilization_picture(run, path, self.group_choice.value, self._resources())

    def _resources(self) -> Sequence[str]:
        return [self.resource_choice.value] if self.resource_choice.value else RESOURCES

    def _show_chosen(self, _: str = "") -> None:
        if run := self.document.run:
            clusters = _clusters_of(run, self.group_choice.value)
            listed = with_totals(clusters)
            self._listed, self._clicked = {(each.group, each.name): each for each in listed}, None
            self.heatmap.show_clusters(clusters, self._resources())
            self.table_view.show_table(utilization_table(listed))
            self.show_selection()

    def _cluster_of(self, row: Row) -> Cluster:
        return self._listed[row["group"], row["cluster"]]

    def _select(self, cluster: Cluster) -> None:
        self._clicked = cluster
        self.document.select_layers(cluster.layers)
        self.show_selection()


def save_utilization_picture(run: Run, path: Path, group: str = "", resources: Sequence[str] = RESOURCES) -> None:
    heatmap, page = Heatmap(), QWidget()
    heatmap.show_clusters(_clusters_of(run, group), resources)
    meaning = label(run.program.target.utilization_meaning, wrap=True)
    meaning.setStyleSheet(f"color: {LIGHT.muted}")
    page.setLayout(layout := column(meaning))
    layout.insertWidget(0, heatmap, 1)
    save_slide(page, path, caption_of(run, f"Utilization per cluster{group and f' of {group}'} (%)"))


def _clusters_of(run: Run, group: str) -> list[Cluster]:
    return [each for each in run.timing.clusters if group in ("", each.group)]


def _offer(choice: Choice, everything: str, names: Sequence[str], default: str) -> None:
    """The user's choice is kept for as long as the options stay the same."""
    if [choice.itemText(index) for index in range(1, choice.count())] != list(names):
        choice.set_options([(everything, ""), *((name, name) for name in names)])
        choice.show_value(default)
    choice.setVisible(len(names) > 1)
