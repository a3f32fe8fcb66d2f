"""The samples that drift is emulated on, and how they are preprocessed."""

from pathlib import Path

from nnstudio.gui import file_dialogs
from nnstudio.gui.inspector.rows import Name, fact
from nnstudio.gui.setup.form import FormSection, small_button
from nnstudio.gui.setup.preview import SamplePreview
from nnstudio.gui.widgets import button, label, plain_tooltip, row

_NUMBERS_TIP = "The model gets (pixel − mean) / std, with pixels from 0 to 255. Give one number, or one per channel."
_RESIZES = (("Stretch", "stretch"), ("Letterbox", "letterbox"), ("Centre crop", "crop"))


class SamplesSection(FormSection):
    title = "Samples"
    preview: SamplePreview | None = None

    def source(self) -> object:
        return self.document.graph and self.document.settings and self.settings.models

    def clear(self) -> None:
        if self.preview:
            self.preview.stop()
        super().clear()

    def build(self) -> None:
        edit = self.document.edit
        self._path = Name("")
        self._noise = label("Seeded noise is used until you choose samples.", "warning", wrap=True)
        self._remove = small_button("close", "Use seeded noise", lambda: edit("Samples", data=None))
        self.preview = SamplePreview(self.document)
        choosers = row(
            button("Folder…", self._ask_for_folder), button("File…", self._ask_for_file, ".npy, .npz or a picture")
        )
        choosers.addWidget(self._path, 1)
        choosers.addWidget(self._remove)
        self.add(choosers, self._noise, self.preview)
        count = self.text_field(
            "How many",
            lambda: str(self.settings.samples or ""),
            lambda text: edit("Number of samples", samples=text or None),
            tip="Use only the first so many",
        )
        self.on_change(lambda: count.setPlaceholderText("all" if self.settings.data else "a few"))
        self.add(fact("How many", count), count.error)
        self._add_numbers("Mean", "mean")
        self._add_numbers("Std", "std")
        resize = self.choice("Resize", _RESIZES, lambda: self.settings.resize, lambda how: edit("Resize", resize=how))
        bgr = self.check_box(
            "BGR", lambda: self.settings.bgr, lambda on: edit("Channel order", bgr=on), "Blue first, as OpenCV reads it"
        )
        self.add(last := fact("Resize", resize))
        last.addWidget(bgr)

    def show_values(self) -> None:
        super().show_values()
        data = self.settings.data
        self.remark.setText("" if data else "seeded noise")
        self._path.setText(data.name if data else "")
        self._path.setToolTip(plain_tooltip(str(data or "")))
        self._remove.setVisible(data is not None)
        self._noise.setVisible(data is None)
        if self.preview:
            self.preview.follow()

    def _add_numbers(self, caption: str, key: str) -> None:
        field = self.setting_field(
            caption, key, lambda: ", ".join(f"{number:.10g}" for number in getattr(self.settings, key)), _NUMBERS_TIP
        )
        self.add(fact(caption, field, _NUMBERS_TIP), field.error)

    def _ask_for_folder(self) -> None:
        self._use(file_dialogs.ask_folder(self, "Choose a folder of samples"))

    def _ask_for_file(self) -> None:
        self._use(file_dialogs.ask_file(self, "Choose samples", "Samples (*.npy *.npz *.png *.jpg *.jpeg *.bmp)"))

    def _use(self, path: Path | None) -> None:
        if path:
            self.document.edit("Samples", data=path)
