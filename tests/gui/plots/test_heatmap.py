from itertools import combinations

from PySide6.QtCore import QPoint, QRectF

from nnstudio.gui.plots.heatmap import Heatmap
from nnstudio.targets.timing import Cluster


def shown(qtbot, clusters):
    qtbot.addWidget(heatmap := Heatmap())
    heatmap.show_clusters(clusters)
    heatmap.show()
    return heatmap


def test_the_scale_is_fixed_and_absent_resources_are_left_out(qtbot):
    heatmap = shown(
        qtbot, [Cluster("chip", name, None, share, None, None, ()) for name, share in (("a0", 0), ("a1", 40))]
    )
    cells = {cell.cluster.name: cell for cell in heatmap.cells}
    assert {cell.resource for cell in heatmap.cells} == {"compute"}
    assert cells["Total"].cluster.compute_pct == 20
    colour = heatmap.grab().toImage().pixelColor(cells["a1"].area.topLeft().toPoint() + QPoint(3, 3))
    assert colour.name() == "#2a788e"  # viridis at 0.4, though 40% is the most that is shown


def test_sixteen_contexts_of_eight_clusters_all_get_a_cell(qtbot):
    clusters = [Cluster(f"context {group}", f"cluster {at}", 1, 2, 3, 4, ()) for group in range(16) for at in range(8)]
    heatmap = shown(qtbot, clusters)
    areas = [cell.area.adjusted(0.1, 0.1, -0.1, -0.1) for cell in heatmap.cells]
    assert len(areas) == 16 * 9 * 4
    assert all(QRectF(heatmap.rect()).contains(area) and area.width() > 21 for area in areas)
    assert not any(first.intersects(second) for first, second in combinations(areas, 2))


def test_two_rows_fill_a_slide(qtbot):
    qtbot.addWidget(heatmap := Heatmap(fills_height=True))
    heatmap.resize(900, 480)
    heatmap.show_clusters([Cluster("chip", name, None, 5, None, None, ()) for name in ("conv", "fc")])
    assert max(cell.area.bottom() for cell in heatmap.cells) > 470
