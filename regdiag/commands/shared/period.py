"""The times that a model's rows span."""

from regdiag.design.blocks import Block
from regdiag.design.sample import Sample
from regdiag.engine.plans import scan
from regdiag.sources.frame import Field, Role


def period_fields(sample: Sample) -> dict[str, str | None]:
    """The JSON's `first_time` and `last_time`, as the file prints them."""
    time = sample.design.spec.time
    if time is None:
        return {"first_time": None, "last_time": None}

    def ends(block: Block) -> list[tuple[float, str]]:
        times, labels = block.frame.columns[time], block.frame.columns[Field(time.name, Role.LABEL)]
        return [(times[row], labels[int(row)].as_py()) for row in (times.argmin(), times.argmax())]

    first, last = sample.run(scan(ends, lambda earlier, later: [min(earlier[0], later[0]), max(earlier[1], later[1])]))
    return {"first_time": first[1], "last_time": last[1]}
