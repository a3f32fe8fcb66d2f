from nnstudio.document.document import Document
from nnstudio.gui.inspector.section import Section, SectionStack
from nnstudio.gui.setup.budgets import BudgetsSection
from nnstudio.gui.setup.crop import CropSection
from nnstudio.gui.setup.inputs import InputsSection
from nnstudio.gui.setup.labels import LabelsSection
from nnstudio.gui.setup.precision import PrecisionSection
from nnstudio.gui.setup.samples import SamplesSection
from nnstudio.gui.setup.sizing import SizingSection
from nnstudio.gui.setup.target import TargetSection

SECTIONS: tuple[type[Section], ...] = (
    InputsSection,
    SamplesSection,
    LabelsSection,
    CropSection,
    PrecisionSection,
    SizingSection,
    TargetSection,
    BudgetsSection,
)


class SetupPanel(SectionStack):
    width_px = 260
    empty_text = "Open a model to set it up."

    def __init__(self, document: Document) -> None:
        super().__init__(document, SECTIONS)
        document.opened.connect(lambda: self.verticalScrollBar().setValue(0))
