"""A report's table in the window: it sorts, filters, copies and shares the document's selection."""

import heapq
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelection,
    QItemSelectionModel,
    QLocale,
    QModelIndex,
    QPersistentModelIndex,
    Qt,
    Signal,
)
from PySide6.QtGui import QKeyEvent, QKeySequence, QResizeEvent
from PySide6.QtWidgets import QApplication, QLineEdit, QStyledItemDelegate, QTableView

from nnstudio.document.document import Document
from nnstudio.gui.widgets import plain_tooltip
from nnstudio.report.columns import LAYER
from nnstudio.report.table import Column, Row, Table, as_cell

_Index = QModelIndex | QPersistentModelIndex
_Role = Qt.ItemDataRole
_NO_PARENT = QModelIndex()
_MEASURED_ROWS, _MEASURED_TEXTS = 60, 4
_CELL_PADDING_PX = 18
_TEXT_WIDTH_PX = 170


class _Rows(QAbstractTableModel):
    """Sorts and filters by itself, since a proxy would call back into Python for every comparison."""

    def __init__(self) -> None:
        super().__init__()
        self.columns: list[Column] = []
        self.rows: list[Row] = []
        self.is_numeric: list[bool] = []

    def arrange(self, table: Table, words: list[str], sort_column: int, descending: bool) -> None:
        self.beginResetModel()
        self.columns = table.shown_columns
        self.is_numeric = [table.is_numeric(column) for column in self.columns]
        self.rows = [row for row in table.rows if not words or self._matches(row, words)]
        if 0 <= sort_column < len(self.columns):
            key = self.columns[sort_column].key
            known = sorted((row for row in self.rows if _is_known(row.get(key))), key=_by(key), reverse=descending)
            self.rows = known + [row for row in self.rows if not _is_known(row.get(key))]
        self.endResetModel()

    def _matches(self, row: Row, words: list[str]) -> bool:
        text = " ".join(column.text(row) for column in self.columns).casefold()
        return all(word in text for word in words)

    def rowCount(self, parent: _Index = _NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: _Index = _NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def data(self, index: _Index, role: int = _Role.DisplayRole) -> Any:
        if role == _Role.TextAlignmentRole:
            return self._alignment(index.column())
        if role == _Role.DisplayRole:
            return self.columns[index.column()].text(self.rows[index.row()])
        return plain_tooltip(self.data(index)) if role == _Role.ToolTipRole else None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.columns):
            return None
        if role == _Role.TextAlignmentRole:
            return self._alignment(section)
        if role == _Role.DisplayRole:
            return self.columns[section].title
        return plain_tooltip(self.columns[section].help) if role == _Role.ToolTipRole else None

    def _alignment(self, column: int) -> Qt.AlignmentFlag:
        side = Qt.AlignmentFlag.AlignRight if self.is_numeric[column] else Qt.AlignmentFlag.AlignLeft
        return side | Qt.AlignmentFlag.AlignVCenter


def _is_known(value: Any) -> bool:
    return value is not None and value == value  # NaN is not


def _by(key: str) -> Callable[[Row], tuple[bool, Any]]:
    return lambda row: (True, row[key].casefold()) if isinstance(row[key], str) else (False, row[key])


class _Padded(QStyledItemDelegate):
    """Keeps a number, which stands to the right, clear of the text in the next column."""

    def displayText(self, value: Any, locale: QLocale | QLocale.Language) -> str:
        return f" {value} "


class TableView(QTableView):
    row_chosen = Signal(object)  # by the user, with the table's Row

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._table = Table("", (), ())
        self._model = _Rows()
        self._is_syncing = False
        self.filter_box = QLineEdit(placeholderText="Filter rows", clearButtonEnabled=True)
        self.filter_box.setFixedWidth(140)
        self.filter_box.setAccessibleName("Filter rows")
        self.filter_box.textChanged.connect(self._rearrange)
        self.setModel(self._model)
        self.setItemDelegate(_Padded(self))
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setAlternatingRowColors(True)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(1)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        header = self.horizontalHeader()
        header.setHighlightSections(False)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.setSortIndicatorShown(True)
        header.setSortIndicatorClearable(True)  # a third click gives the network's order back
        header.sortIndicatorChanged.connect(self._rearrange)
        self.selectionModel().selectionChanged.connect(self._share_selection)

    @property
    def shown_rows(self) -> list[Row]:
        return self._model.rows

    @property
    def selected_rows(self) -> list[Row]:
        spans = self.selectionModel().selection()
        places = {place for span in spans for place in range(span.top(), span.bottom() + 1)}  # type: ignore[attr-defined]
        return [self.shown_rows[place] for place in sorted(places)]

    def show_table(self, table: Table) -> None:
        """Keeps the order and the filter while the columns stay the same, and the widths while the row count does."""
        is_alike = [each.key for each in table.shown_columns] == [each.key for each in self._model.columns]
        has_as_many_rows, self._table = len(self._table.rows) == len(table.rows), table
        if not is_alike:
            self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self._rearrange()
        self._fit_columns(may_shrink=not (is_alike and has_as_many_rows))

    def show_selection(self) -> None:
        if self._has_layers() and not self._is_syncing:
            chosen = set(self._document.selected_layers)
            self.mark_rows(lambda row: row[LAYER.key] in chosen)

    def mark_rows(self, is_marked: Callable[[Row], bool]) -> None:
        """Selects rows and scrolls to the first, without telling the document or emitting `row_chosen`."""
        runs: list[list[int]] = []
        for place in (place for place, row in enumerate(self.shown_rows) if is_marked(row)):
            if runs and runs[-1][1] == place - 1:
                runs[-1][1] = place
            else:
                runs.append([place, place])
        selection, flag = QItemSelection(), QItemSelectionModel.SelectionFlag
        for first, last in runs:
            selection.select(self._model.index(first, 0), self._model.index(last, len(self._model.columns) - 1))
        was_syncing, self._is_syncing = self._is_syncing, True
        self.selectionModel().select(selection, flag.ClearAndSelect)
        if runs:
            first_cell = self._model.index(runs[0][0], max(0, self.columnAt(0)))
            self.selectionModel().setCurrentIndex(first_cell, flag.NoUpdate)
            self.scrollTo(first_cell)
        self._is_syncing = was_syncing

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not event.matches(QKeySequence.StandardKey.Copy):
            super().keyPressEvent(event)
            return
        columns = self._model.columns
        lines = [[column.title for column in columns]]
        lines += [[_copied(column, row) for column in columns] for row in self.selected_rows or self.shown_rows]
        QApplication.clipboard().setText("".join("\t".join(line) + "\n" for line in lines))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            self._fit_columns(may_shrink=True)

    def _has_layers(self) -> bool:
        return any(column.key == LAYER.key for column in self._table.columns)

    def _rearrange(self) -> None:
        header, words = self.horizontalHeader(), self.filter_box.text().casefold().split()
        descending = header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder
        chosen = {id(row) for row in self.selected_rows}
        self._model.arrange(self._table, words, header.sortIndicatorSection(), descending)
        self.mark_rows(lambda row: id(row) in chosen)
        self.show_selection()
        if words or header.sortIndicatorSection() >= 0:
            self.scrollToTop()

    def _fit_columns(self, may_shrink: bool) -> None:
        """Measures a spread of rows. Columns of long text share whatever room is left."""
        rows, width_of = self._table.rows, self.fontMetrics().horizontalAdvance
        measured = rows[:: max(1, len(rows) // _MEASURED_ROWS)]
        widths, wanted_px = [], []
        for index, column in enumerate(self._model.columns):
            longest = heapq.nlargest(
                _MEASURED_TEXTS, {column.text(row) for row in measured}, key=lambda text: (len(text), text)
            )
            text_px = max(map(width_of, longest), default=0)
            wanted_px.append(max(0, text_px - _TEXT_WIDTH_PX))
            needed_px = max(min(text_px, _TEXT_WIDTH_PX), width_of(column.title)) + _CELL_PADDING_PX
            widths.append(needed_px if may_shrink else max(needed_px, self.columnWidth(index)))
        spare_px = max(0, self.viewport().width() - sum(widths))
        granted = min(1.0, spare_px / (sum(wanted_px) or 1))
        even_px = (spare_px - granted * sum(wanted_px)) / max(1, len(widths))
        for index, width in enumerate(widths):
            self.setColumnWidth(index, width + int(granted * wanted_px[index] + even_px))

    def _share_selection(self) -> None:
        if self._is_syncing:
            return
        rows, self._is_syncing = self.selected_rows, True
        try:
            if self._has_layers():
                self._document.select_layers(row[LAYER.key] for row in rows)
            if len(rows) == 1:
                self.row_chosen.emit(rows[0])
        finally:
            self._is_syncing = False


def _copied(column: Column, row: Row) -> str:
    text = " ".join(column.text(row).split())
    return as_cell(text) if isinstance(row.get(column.key), str) else text
