import math

import pytest
from PySide6.QtCore import QPoint, Qt

from nnstudio.gui.table_view import TableView
from nnstudio.report.table import Column, Table
from nnstudio.units import format_bytes

SIZES = {"=sum": 900, "unknown": None, "<b>bold</b>": 20_000, "broken": math.nan, "small": 5}


@pytest.fixture
def view(qtbot, document):
    qtbot.addWidget(made := TableView(document))
    columns = [Column("name", "Name"), Column("size", "Size", format_bytes, "Bytes <in all>")]
    made.show_table(Table("sizes", columns, [{"name": name, "size": size} for name, size in SIZES.items()]))
    made.show()
    return made


def names(rows):
    return [row["name"] for row in rows]


def click_header(qtbot, view, column):
    header = view.horizontalHeader()
    qtbot.mouseClick(header.viewport(), Qt.LeftButton, pos=QPoint(header.sectionViewportPosition(column) + 20, 8))


def click_row(qtbot, view, row):
    qtbot.mouseClick(view.viewport(), Qt.LeftButton, pos=view.visualRect(view.model().index(row, 0)).center())


def test_numbers_sort_by_value_with_unknown_ones_last(qtbot, view):
    orders = []
    for _ in range(3):
        click_header(qtbot, view, 1)
        orders.append(names(view.shown_rows))
    assert orders[0] == ["small", "=sum", "<b>bold</b>", "unknown", "broken"]
    assert orders[1] == ["<b>bold</b>", "=sum", "small", "unknown", "broken"]
    assert orders[2] == list(SIZES)


def test_the_filter_matches_the_text_that_is_shown(qtbot, view):
    qtbot.keyClicks(view.filter_box, "KB")
    assert names(view.shown_rows) == ["<b>bold</b>"]


def test_a_chosen_row_is_announced_and_stays_selected_through_a_sort(qtbot, view):
    with qtbot.waitSignal(view.row_chosen) as chosen:
        click_row(qtbot, view, 4)
    click_header(qtbot, view, 1)
    assert names(chosen.args) == names(view.selected_rows) == ["small"]


def test_copied_rows_paste_as_cells_and_never_as_formulas(qtbot, qapp, view):
    click_row(qtbot, view, 0)
    qtbot.keyClick(view, Qt.Key_C, Qt.ControlModifier)
    assert qapp.clipboard().text() == "Name\tSize\n'=sum\t900 B\n"


def test_tooltips_are_not_markup(view):
    assert "&lt;b&gt;bold" in view.model().index(2, 0).data(Qt.ToolTipRole)
    assert "&lt;in all&gt;" in view.model().headerData(1, Qt.Horizontal, Qt.ToolTipRole)


def test_each_row_is_painted_with_its_text_and_a_selected_one_on_the_highlight(qtbot, view):
    click_row(qtbot, view, 2)
    picture, highlight = view.viewport().grab().toImage(), view.palette().highlight().color()
    cells = [view.visualRect(view.model().index(row, 0)) for row in range(len(SIZES))]
    assert [picture.pixelColor(cell.topLeft()) == highlight for cell in cells] == [False, False, True, False, False]
    for cell in cells:
        assert len({picture.pixel(x, cell.center().y()) for x in range(cell.left(), cell.right())}) > 1


@pytest.mark.parametrize("width_px", [230, 300, 370])
def test_the_right_edge_cuts_no_figure_in_two(qtbot, view, width_px):
    view.show_table(Table("wide", [Column(key, key) for key in "abcdefgh"], [dict.fromkeys("abcdefgh", 0.999123)]))
    view.resize(width_px, 200)
    edge = view.viewport().width() - 1
    assert edge - view.columnViewportPosition(view.columnAt(edge)) not in range(7, view.columnWidth(0) - 7)
    assert view.horizontalScrollBar().maximum() > 0


def test_a_width_set_by_hand_outlives_new_figures_until_one_does_not_fit(view):
    def show(time):
        row = {"name": "conv", "time": time, "why": "waiting for the layers before it"}
        view.show_table(Table("times", [Column(key, key) for key in row], [row]))

    show(88)
    view.setColumnWidth(0, 333)
    view.setColumnWidth(2, 90)
    show(11)
    assert (view.columnWidth(0), view.columnWidth(2)) == (333, 90)
    view.setColumnWidth(1, 40)
    show(10**12)
    assert view.columnWidth(1) > view.fontMetrics().horizontalAdvance(str(10**12))


def test_a_column_fitted_to_its_contents_shortens_none_of_them(view):
    view.resizeColumnToContents(0)
    assert view.columnWidth(0) >= max(map(view.fontMetrics().horizontalAdvance, SIZES)) + 2 * 7
