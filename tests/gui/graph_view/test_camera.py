from PySide6.QtCore import QRectF, QSizeF

from nnstudio.gui.graph_view.camera import Camera


def test_an_input_at_the_edge_of_a_wide_drawing_starts_in_the_middle_and_not_under_the_minimap():
    camera, first = Camera(), QRectF(680, 0, 120, 30)
    camera.screen, camera.drawing = QRectF(0, 0, 800, 600), QSizeF(800, 9000)
    camera.start_at(first, horizontal=False)
    assert camera.to_screen(first.center()).x() == 400
