"""One self-contained HTML page. It is built as a tree, so whatever is put on it stays text."""

import base64
import io
import warnings
from collections.abc import Iterable, Sequence
from importlib.resources import files
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from matplotlib.figure import Figure

from bc_policy.files import file_start, staged

_NOTHING_REMOTE = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Page:
    def __init__(self, title: str) -> None:
        self._html = Element("html", lang="en")
        head = SubElement(self._html, "head")
        SubElement(head, "meta", charset="utf-8")
        SubElement(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
        SubElement(head, "meta", {"http-equiv": "Content-Security-Policy"}, content=_NOTHING_REMOTE)
        SubElement(head, "title").text = title
        style = files("bc_policy.report") / "templates" / "page.css"
        SubElement(head, "style").text = style.read_text(encoding="utf-8")
        self._body = SubElement(self._html, "body")
        SubElement(self._body, "h1").text = title

    def heading(self, text: str) -> None:
        SubElement(self._body, "h2").text = text

    def text(self, *paragraphs: str) -> None:
        for paragraph in paragraphs:
            SubElement(self._body, "p").text = paragraph

    def findings(self, found: list[str]) -> None:
        self.heading("Findings")
        if not found:
            self.text("No findings.")
        items = SubElement(self._body, "ul")
        for finding in found:
            SubElement(items, "li").text = finding

    def table(self, titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        table = SubElement(self._body, "table")
        for index, row in enumerate([titles, *rows]):
            line = SubElement(table, "tr")
            for cell in row:
                text = f"{cell:.4g}" if isinstance(cell, float) else str(cell)
                SubElement(line, "td" if index else "th").text = text

    def plot(self, heading: str, caption: str, figure: Figure) -> None:
        self.heading(heading)
        self.text(caption)
        picture = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
            figure.savefig(picture, format="png", dpi=110, metadata={"Software": None})
        source = "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()
        SubElement(self._body, "img", src=source, alt=heading)

    def markup(self) -> str:
        """The whole page as HTML."""
        return f"<!DOCTYPE html>\n{tostring(self._html, encoding='unicode', method='html')}\n"

    def write(self, path: Path) -> None:
        with staged(path) as draft:
            draft.write_text(self.markup(), encoding="utf-8", errors="replace")


def is_page(path: Path) -> bool:
    """Whether a file is a `Page`. Those of every release are alike up to their title."""
    return file_start(path).startswith(Page("").markup().partition("<title>")[0].encode())
