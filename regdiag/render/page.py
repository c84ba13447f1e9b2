"""A Report as one HTML page that needs no other file, no network and no scripts."""

import base64
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from regdiag import __version__
from regdiag.figures import DotChart, Figure
from regdiag.render.blocks import blocks
from regdiag.render.cells import STATUS_WORDS, fraction
from regdiag.render.text import printable
from regdiag.report import Finding, Findings, Paragraph, Report, Snippet, Table

_WIDEST_TABLE = 100  # in characters; a wider one would run off a printed page


def page(report: Report, digits: int) -> str:
    """A whole document."""
    return _filled("page.html", report, digits)


def fragment(report: Report, digits: int) -> str:
    """One element, whose style does not reach the page around it."""
    return _filled("fragment.html", report, digits)


def _filled(template: str, report: Report, digits: int) -> str:
    own = [section for section in report.sections if isinstance(section, Findings) and not section.are_cured]
    findings = [item for section in own for item in section.items]
    verdicts, other_figures = _illustrated(findings, report.figures)
    environment = Environment(
        loader=PackageLoader("regdiag.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        printable=printable,
        blocks=lambda table: blocks(table, digits, _WIDEST_TABLE),
        fraction=fraction,
        data_url=_data_url,
        description=_description,
    )
    environment.tests.update(
        table=lambda section: isinstance(section, Table),
        paragraph=lambda section: isinstance(section, Paragraph),
        cured=lambda section: isinstance(section, Findings) and section.are_cured,
        snippet=lambda section: isinstance(section, Snippet),
    )
    return environment.get_template(template).render(
        report=report,
        sections=[*report.sections, *report.appendix],
        verdicts=verdicts,
        other_figures=other_figures,
        status_words=STATUS_WORDS,
        version=__version__,
    )


def _illustrated(
    findings: Sequence[Finding], figures: Sequence[Figure]
) -> tuple[list[tuple[Finding, Figure | None]], list[Figure]]:
    """Each finding with the first figure on its topic, and the figures that are left."""
    left = list(figures)
    pairs = []
    for finding in findings:
        place = next(
            (place for place, figure in enumerate(left) if finding.topic and figure.topic == finding.topic), None
        )
        pairs.append((finding, None if place is None else left.pop(place)))
    return pairs, left


def _data_url(figure: Figure) -> str:
    """As an image, an SVG can run nothing, and its ids cannot clash with another's."""
    from regdiag.render.pictures.panels import panel_svg

    return "data:image/svg+xml;base64," + base64.b64encode(panel_svg(figure)).decode()


def _description(figure: Figure) -> str:
    subject = figure.x_label if isinstance(figure, DotChart) else f"{figure.y_label} against {figure.x_label}"
    return printable(f"{figure.title}: {subject}")
