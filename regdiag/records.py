"""Changed copies of records. Most are msgspec's Structs, which take a twentieth of a dataclass's time to define."""

import dataclasses
from typing import TYPE_CHECKING

from msgspec import Struct, structs

if TYPE_CHECKING:
    # mypy checks the keywords of this function alone, and does so for a Struct too.
    from dataclasses import replace as replace
else:

    def replace(record, /, **changes):
        """As `copy.replace`, which Python has from 3.13."""
        return (structs if isinstance(record, Struct) else dataclasses).replace(record, **changes)
