"""From documents to one self-contained HTML page."""

import base64
from collections.abc import Callable, Sequence

import jinja2

from cubesim_reports.correlate import calibrate_report, correlate_report
from cubesim_reports.figures import Document, Report, sentence
from cubesim_reports.run import run_report, tiling_report
from cubesim_reports.sweep import sweep_report
from cubesim_reports.tune import tune_report
from cubesim_reports.verify import verify_report

FORMAT_VERSION = 1

REPORTS: dict[str, Callable[[Document], Report]] = {
    "run": run_report,
    "tiling": tiling_report,
    "verify": verify_report,
    "tune": tune_report,
    "sweep": sweep_report,
    "correlate": correlate_report,
    "calibrate": calibrate_report,
}


def report_of(document: Document) -> Report:
    """Raises ValueError for anything but a whole document of one of those commands."""
    if not isinstance(document, dict) or str(document.get("command")) not in REPORTS:
        raise ValueError(f"it is not what --json prints for one of {', '.join(REPORTS)}")
    if document.get("format_version") != FORMAT_VERSION:
        raise ValueError(f"this release reads results whose format_version is {FORMAT_VERSION}")
    try:
        return REPORTS[document["command"]](document)
    except (LookupError, TypeError, AttributeError, ArithmeticError, StopIteration) as error:
        raise ValueError(f"a field is missing or damaged: {error!r}") from error


def page_of(reports: Sequence[Report]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("cubesim_reports", "."), autoescape=True, trim_blocks=True
    )
    templates.filters["sentence"] = lambda note: sentence(str(note))
    templates.filters["base64_png"] = lambda picture: base64.b64encode(picture.png()).decode()
    return templates.get_template("page.html").render(reports=reports)
