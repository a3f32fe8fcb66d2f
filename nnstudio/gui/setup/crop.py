"""Where the accelerator's part starts and ends, and what that leaves to the host."""

from functools import partial

from PySide6.QtWidgets import QLayout

from nnstudio.graph.crop import Partition
from nnstudio.gui.inspector.rows import Link, add_listed, entry, fact
from nnstudio.gui.setup.form import FormSection, small_button
from nnstudio.gui.widgets import button, row
from nnstudio.units import UNKNOWN, format_bytes, format_count, format_names, plural


class CropSection(FormSection):
    title = "Crop"

    def source(self) -> object:
        if self.document.settings is None:
            return None
        return self.settings.inputs, self.settings.outputs, self.document.plan, self.document.current_plan is None

    def build(self) -> None:
        edit = self.document.edit
        tip = "Find the cut from the model's structure and the target's rules. Your own points take its place."
        autocrop = self.check_box(
            "Autocrop", lambda: self.settings.autocrop, lambda on: edit("Autocrop", autocrop=on), tip
        )
        clear = button("Clear", partial(edit, "Clear crop", inputs=(), outputs=(), autocrop=False), "Crop nothing")
        self.on_change(
            lambda: clear.setEnabled(any((self.settings.autocrop, self.settings.inputs, self.settings.outputs)))
        )
        self.add(row(autocrop, None, clear))
        parts = plan.partition if (plan := self.document.current_plan) else None
        found = {"inputs": parts.starts, "outputs": parts.ends} if parts else {}
        for side, caption in (("inputs", "Starts at"), ("outputs", "Ends at")):
            given = getattr(self.settings, side)
            if points := given or found.get(side, ()):
                self.say(caption if given else f"{caption} (found by autocrop)")
                add_listed(self, points, partial(self._point_row, side, bool(given)))
        if parts:
            self._add_figures(parts)
        self.say("To add a point, select an edge or a node and press S to start there, or E to end there.")

    def _point_row(self, side: str, is_removable: bool, name: str) -> QLayout:
        link = Link(name, partial(self._select, name))
        if not is_removable:
            return entry(link)
        kept = tuple(each for each in getattr(self.settings, side) if each != name)
        remove = partial(self.document.edit, "Remove crop point", **{side: kept})
        return entry(link, "", small_button("close", f"Remove {name}", remove))

    def _select(self, name: str) -> None:
        if self.document.graph and name in self.document.graph.tensors:
            self.document.select(tensor=name)
        else:
            self.document.select([name])

    def _add_figures(self, parts: Partition) -> None:
        def size(names: tuple[str, ...]) -> str:
            is_known = all(parts.graph.tensors[name].is_static for name in names)
            return format_bytes(parts.bytes_of(names)) if is_known else UNKNOWN

        if missing := (*parts.missing_starts, *parts.missing_ends):
            self.say(f"The cut is incomplete: it misses {format_names(missing, 4)}.", "bad")
            inputs = (*parts.starts, *parts.missing_starts) if parts.missing_starts else self.settings.inputs
            outputs = (*parts.ends, *parts.missing_ends) if parts.missing_ends else self.settings.outputs
            complete = partial(self.document.edit, "Complete the cut", inputs=inputs, outputs=outputs)
            self.add(row(button("Add the missing points", complete), None))
        crossing = f"{size(parts.core.inputs)} in, {size(parts.core.outputs)} out"
        host = f"{plural(len(parts.host_ids), 'node')}, {format_count(parts.host_macs)} MACs"
        self.add(
            fact("Crossing", crossing, "Bytes that cross the cut in one frame, in the model's own types"),
            fact("On the host", host if parts.host_ids else "nothing"),
        )
