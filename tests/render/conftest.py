import numpy as np
import pyarrow as pa
import pytest

from regdiag.figures import Band, DotChart, Line, Plot, Points, Rule, Stems
from regdiag.report import Column, Finding, Findings, LazyTable, Notice, Paragraph, Report, Snippet, Table

COEFFICIENT_COLUMNS = [
    Column("term", "text"),
    Column("estimate"),
    Column("std. error"),
    Column("t"),
    Column("p", "p"),
    Column("95% low"),
    Column("95% high"),
]


def build_report(**changes):
    fields = {
        "command": "test",
        "title": "Chems ~ MktRF + SMB + HML",
        "facts": ["327 rows", "R² 0.661", "classical errors"],
        "document": {"coefficients": [{"term": "SMB", "estimate": -0.1 - 0.2}]},
        "sections": [
            Findings(
                [
                    Finding(
                        "violated",
                        "variance",
                        "White χ²(9) = 135, p < 0.001. With robust errors SMB is no longer significant "
                        "(p 0.12, was < 0.001).",
                    ),
                    Finding("caution", "normality", "Kurtosis 5.9. Estimates stand; forecast intervals do not."),
                    Finding("ok", "form", "No evidence of curvature: robust RESET p = 0.89."),
                    Finding("not_checked", "independence", "The rows have no order. Add --time COLUMN."),
                ]
            ),
            Table(
                "Coefficients",
                COEFFICIENT_COLUMNS,
                [
                    ["Intercept", 1234.5678, 210.4, 5.868, 1e-30, 820.6, 1648.5],
                    ["SMB", -0.16234, 0.04512, -3.598, 0.0341, -0.2511, -0.07357],
                    ["experience:region[south atlantic]", 3.2e-7, 1.1e-6, 0.2909, 0.771, -1.8e-6, 2.5e-6],
                    ["HML", None, float("nan"), None, None, None, None],
                ],
                ["HML is aliased with the other terms."],
            ),
            Paragraph("Residual σ is 2.94 on 323 degrees of freedom."),
            Snippet("Next", "regdiag fit returns.csv 'Chems ~ MktRF + SMB + HML' --cov hc3"),
        ],
        "export": "coefficients",
        "warnings": [Notice("rows-dropped", "4 rows have missing values.")],
        "invocation": "regdiag test returns.csv 'Chems ~ MktRF + SMB + HML'",
    }
    return Report(**fields | changes)


def build_figures():
    rng = np.random.default_rng(0)
    x = np.linspace(1, 10, 200)
    y = rng.normal(size=200) * x / 4
    worst = Points([9.5, 9.6, 2.0], [6.1, 6.0, -4.5], ["2000-03", "2000-04", "row 17"])
    trend = Line(x, np.sin(x) / 3, "trend")
    return [
        Plot("Residuals", "fitted", "residual", [Points(x, y), worst, trend, Rule("y", 4, "±4s")], topic="variance"),
        Plot("Forecast", "date", "sales", [Band(x * 400, x - 1, x + 1, "95% band"), Line(x * 400, x)], "days"),
        Plot("Autocorrelations", "lag", "r", [Stems([1, 2, 3], [0.5, -0.2, 0.1])], "integer"),
        Plot("Path", "λ", "estimate", [Line(10**-x, x, "SMB"), Line([1e-30, 1], [0, 900], guide=True)], "log"),
        DotChart("Estimates", "estimate", ["SMB", "HML"], [-0.16, 0.33], [(-0.25, -0.07), (0.2, 0.46)]),
        DotChart("Inclusion", "probability", ["SMB", "HML"], [0.98, 0.21]),
    ]


def build_rows(*batches):
    return LazyTable("predictions", lambda: (pa.record_batch(columns) for columns in batches))


@pytest.fixture
def make_report():
    return build_report


@pytest.fixture
def make_rows():
    return build_rows


@pytest.fixture
def figures():
    return build_figures()


@pytest.fixture
def report_saying():
    """A report with the given text in every place that the user's data can reach."""

    def build(text):
        table = Table(text, [Column(text, "text"), Column(text)], [[text, 1.5], [text, 2.5]], [text])
        layers = [Points([1, 2], [1, 2], [text, text]), Line([1, 2], [2, 1], text), Rule("y", 1.5, text)]
        return build_report(
            title=text,
            facts=[text],
            sections=[Findings([Finding("ok", text, text)]), table, Paragraph(text), Snippet(text, text)],
            warnings=[Notice("code", text)],
            figures=[Plot(text, text, text, layers), DotChart(text, text, [text], [1.0])],
            figures_note=text,
            invocation=text,
        )

    return build


@pytest.fixture
def awkward_figures():
    nan, inf = np.nan, np.inf
    return [
        Plot("Empty", "", "", [Points([], []), Line([], [], "none"), Stems([], []), Band([], [], [])]),
        Plot("Undefined", "x", "y", [Points([1, nan], [inf, 2], ["a", "b"]), Rule("y", nan, "limit")]),
        Plot("Single", "x", "y", [Line([3], [1e-17], "fit"), Band([3], [0], [2e-17])], "integer"),
        Plot("Constant", "x", "y", [Points([1e15, 1e15], [0.3, 0.1 + 0.2])]),
        Plot("Zero on a log axis", "x", "y", [Line([0, 1, 2], [1, 2, 3]), Rule("x", 0, "none")], "log"),
        Plot("Far guide", "x", "y", [Points([0, 1], [0, 1]), Line([0.5, 0.6], [0.5, 1e12], "g", guide=True)]),
        Plot("Earliest dates", "x", "y", [Points([-719_162, 20_000], [1, 2])], "days"),
        Plot("One day", "x", "y", [Points([19_000, 19_000.5], [1, 2])], "days"),
        DotChart("Aliased", "x", ["a", "b"], [nan, 1.0], [(nan, nan), (-inf, inf)]),
        DotChart("Unbounded", "x", ["a", "b"], [inf, 0.0]),
        DotChart("No lines", "x", [], []),
    ]
