"""From stored results to the bytes of one self-contained HTML page and of its pictures. It touches no file."""

import base64
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import jinja2

from cubesim_reports.compare import NamedRun, comparison_report
from cubesim_reports.correlate import calibrate_report, correlate_report
from cubesim_reports.figures import Document, Picture, Report, sentence
from cubesim_reports.model import audit_report, model_report
from cubesim_reports.run import run_report, tiling_report
from cubesim_reports.source import SourceReader, source_report
from cubesim_reports.sweep import sweep_report
from cubesim_reports.tune import tune_range_report, tune_report, tune_source_report
from cubesim_reports.verify import verify_report

FORMAT_VERSION = 1

REPORTS: dict[str, Callable[[Document], Report]] = {
    "run": run_report,
    "exec": run_report,
    "tiling": tiling_report,
    "verify": verify_report,
    "tune": tune_report,
    "tune_range": tune_range_report,
    "tune_source": tune_source_report,
    "sweep": sweep_report,
    "model": model_report,
    "audit": audit_report,
    "correlate": correlate_report,
    "calibrate": calibrate_report,
}


@dataclass(frozen=True)
class Page:
    html: bytes
    pictures: dict[str, Picture]  # by the name of a file for each


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """Turns whatever a damaged result makes go wrong into a ValueError that names it."""
    try:
        yield
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{name}: it is not JSON, as a command prints with --json: {error}") from error
    except (LookupError, TypeError, AttributeError, ArithmeticError, StopIteration) as error:
        raise ValueError(f"{name}: a field is missing or damaged: {error!r}") from error
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error


def document_of(text: bytes) -> Document:
    document = json.loads(text)
    if isinstance(document, dict) and "traceEvents" in document:
        return document
    if not isinstance(document, dict) or str(document.get("command")) not in REPORTS:
        raise ValueError(f"it is not what --json prints for one of {', '.join(REPORTS)}")
    if document.get("format_version") != FORMAT_VERSION:
        raise ValueError(f"this release reads results whose format_version is {FORMAT_VERSION}")
    return document


def html_of(reports: Sequence[Report]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("cubesim_reports", "."), autoescape=True, trim_blocks=True
    )
    templates.filters["sentence"] = lambda note: sentence(str(note))
    templates.filters["base64_png"] = lambda picture: base64.b64encode(picture.png()).decode()
    return templates.get_template("page.html").render(reports=reports)


def page_of(results: Sequence[tuple[str, bytes]], sources_of: Callable[[str], SourceReader]) -> Page:
    """Takes each result's name and JSON. Two or more timed runs are compared first. Raises ValueError.

    `sources_of` gives, for the name of a trace, a reader of the files that it names.
    """
    reports: list[Report] = []
    runs: list[NamedRun] = []
    pictures: dict[str, Picture] = {}
    for number, (name, text) in enumerate(results, 1):
        with blamed_on(name):
            document = document_of(text)
            is_trace = "traceEvents" in document
            reports.append(
                source_report(document, sources_of(name)) if is_trace else REPORTS[document["command"]](document)
            )
        if "activity" in document:
            runs.append(NamedRun(name, document))
        prefix = f"{number}-" if len(results) > 1 else ""
        pictures |= {f"{prefix}{picture.name}.png": picture for picture in reports[-1].pictures}
    if len(runs) > 1:
        with blamed_on(", ".join(run.name for run in runs)):
            reports.insert(0, comparison_report(runs))
        pictures |= {f"compare-{picture.name}.png": picture for picture in reports[0].pictures}
    return Page(html_of(reports).encode(errors="replace"), pictures)
