"""The former names in profile.py."""

from regdiag.sources.profile import Cells as Cells
from regdiag.sources.profile import ColumnProfile, Trait

Survey = ColumnProfile
Clue = Trait
