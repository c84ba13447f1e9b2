"""The options of `predict`."""

from regdiag.declaring.fields import Declaration, declare, options_class
from regdiag.declaring.values import Assignments, Column, File, Integer
from regdiag.errors import UserError
from regdiag.mentions import option
from regdiag.options.shared import NewRowsOptions


@options_class
class PredictOptions(NewRowsOptions):
    at: tuple[str, ...] = declare(
        Assignments("NAME=X,..."), "Predict at these values, as in 'x=1,g=a'. Repeats.", repeats=True
    )
    ahead: int | None = declare(Integer(1, 100_000, "H"), "Forecast this many periods past the last fitted row.")
    by: str | None = declare(Column(), "Run each level of this column of the new rows as a path of its own.")

    COMMAND = "predict"
    COMMONEST = ("new", "at", "ahead", "level", "interval", "output")
    NEW_ROWS = Declaration(File(), "Predict each row of this file.")
    _HAS_ITS_OWN_USE_FOR = ("on",)

    @classmethod
    def why_refused(cls, name: str) -> str | None:
        if name == "alpha":
            return f"would do nothing here. For the intervals' coverage use {option('level')}"
        return super().why_refused(name)

    def __post_init__(self) -> None:
        if self.ahead and self.formula and not self.time:
            raise UserError(f"{option('ahead')} needs the rows' order. Add {option('time', placeholder='COLUMN')}.")
        if self.ahead:
            self.refuse(
                ["by"], f"needs new rows that have its column. Give them in {option('new', placeholder='FILE')}"
            )
        super().__post_init__()
