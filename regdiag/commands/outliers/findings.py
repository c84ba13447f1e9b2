"""The findings at the top of the `outliers` report."""

from collections import Counter

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.lookup import names_of
from regdiag.design.sample import Sample, rows_at
from regdiag.formatting import agree, listing, number, opening
from regdiag.influence.masking import Masking
from regdiag.influence.measures import RowFlags, denoised
from regdiag.report import Finding
from regdiag.sources.frame import Frame
from regdiag.traits import Trait
from regdiag.verdicts.checks.far_rows import FarCluster
from regdiag.verdicts.verdict import WORST_FIRST

_MOST_NAMED = 4


class FlaggedRows(Struct, frozen=True):
    sample: Sample
    flags: RowFlags
    listed: Block
    counts: Counter[str]
    """How many of all the rows have each flag."""
    far: FarCluster | None

    def findings(self, masking: Masking | None, unchecked: str, is_alone_in_category: bool) -> list[Finding]:
        """`unchecked` is why masking was not looked for."""
        findings = [self._influence(masking), self._residuals(), self._leverage(is_alone_in_category)]
        group = self._rejected() if self._has(Trait.REJECTS_ROWS) and not self.far else self._masked(masking, unchecked)
        # Masked rows can be why the others stand out.
        findings = [group, *findings] if self.counts["masked"] else [*findings, group]
        return sorted(filter(None, findings), key=lambda finding: WORST_FIRST.index(finding.status))

    def _has(self, trait: Trait) -> bool:
        return self.sample.design.spec.model_text.has(trait)

    def _influence(self, masking: Masking | None) -> Finding | None:
        excess = self.flags.fit.overdispersion
        limit = f"{self.flags.limits.cook:g}"
        if excess > 1.005:
            cause = "overdispersion" if self._has(Trait.COUNTS) else "the weights"
            limit = f"{number(self.flags.limits.cook * excess)}, a limit that allows for {cause}"
        if self.flags.fit.is_exact:
            return Finding("not_checked", "influence", "The model fits exactly, so only leverage is defined.")
        if self.counts["influential"]:
            text = f"{self._subject('influential', 'has', 'have')} a Cook's distance above {limit}."
            return Finding("violated", "influence", text + self._if_kept("influential"))
        if masking and masking.is_beyond_chance:
            return None
        return Finding("ok", "influence", f"No row has a Cook's distance above {limit}.")

    def _residuals(self) -> Finding | None:
        fit = self.flags.fit
        if self.counts["outlier"]:
            subject = self._subject("outlier", "lies", "lie")
            usual = "chance would put any of" if self._has(Trait.LINK) else "normal errors would in"
            text = f"{subject} farther from the fit than {usual} {fit.n:,} rows."
            return Finding("caution", "outliers", text + self._if_kept("outlier"))
        if fit.is_exact or fit.df_residual < 2 or self.counts["masked"]:
            return None
        return Finding("ok", "outliers", "No residual is larger than chance would make it (Bonferroni test).")

    def _leverage(self, is_alone_in_category: bool) -> Finding | None:
        if not self.counts["fixes-coefficient"]:
            return None
        subject = self._subject("fixes-coefficient", "has", "have")
        text = f"{subject} leverage 1, so a coefficient rests on one row alone."
        return Finding("caution" if is_alone_in_category or self.flags.fit.is_exact else "violated", "leverage", text)

    def _rejected(self) -> Finding:
        if not self.counts["rejected"]:
            return Finding("ok", "rejected", "The resistant fit gives every row some weight.")
        return Finding("caution", "rejected", f"{self._subject('rejected', 'has', 'have')} no weight in the fit.")

    def _masked(self, masking: Masking | None, unchecked: str) -> Finding | None:
        if self.flags.fit.is_exact:
            return None
        if self.far:
            return Finding("caution", "masked", f"{self.far.text} They hold the fit so near that few stand out.")
        if unchecked:
            return Finding("not_checked", "masked", f"Rows that hide one another were not looked for: {unchecked}.")
        if not masking:
            return Finding("ok", "masked", "A resistant fit shows no group of rows that hide one another.")
        total, fit = len(masking.positions), self.flags.fit
        who = self._who(self.sample.run(rows_at(masking.positions[:_MOST_NAMED])).frame, total)
        j = masking.most_moved(fit)
        before, after = (number(denoised(values, fit)[j]) for values in (fit.coefficients, masking.coefficients))
        move = f"{fit.names[j]} at {after}, where least squares has {before}"
        if masking.is_beyond_chance:
            text = f"{opening(who)} hide one another. A resistant fit rejects them and puts {move}."
            return Finding("violated", "masked", text)
        text = f"A resistant fit rejects {who} and puts {move}. Skew or unequal variance could do that too."
        return Finding("caution", "masked", text)

    def _if_kept(self, flag: str) -> str:
        """A sentence to follow, if rows are masked and those with this flag are none of them."""
        marks, total = self.flags(self.listed), self.counts[flag]
        if not self.counts["masked"] or np.count_nonzero(marks[flag] & ~marks["masked"]) < total:
            return ""
        return f" The resistant fit keeps {agree(total, 'it', 'them')}, so the masked rows may be the cause."

    def _subject(self, flag: str, one: str, many: str) -> str:
        first = np.flatnonzero(self.flags(self.listed)[flag])[:_MOST_NAMED]
        total = self.counts[flag]
        return f"{opening(self._who(self.listed.frame[first], total))} {agree(total, one, many)}"

    def _who(self, first: Frame, total: int) -> str:
        """`first` holds up to a few of the `total` rows."""
        spec = self.sample.design.spec
        if not len(first):
            return f"{total:,} of the rows"
        has_names = spec.labels or spec.unit
        names = names_of(spec, first) if has_names else [str(row) for row in first.rows]
        if total > len(names):
            names = names[: _MOST_NAMED - 1]
            names.append(f"{total - len(names):,} more")
        return listing(names) if has_names else f"{agree(total, 'row', 'rows')} {listing(names)}"
