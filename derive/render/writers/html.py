"""A report as one HTML file that needs no network and no script, or as a fragment for a notebook."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files

from derive.core.document import Figure, Report
from derive.render.layout.boxes import Box, Inline, Row
from derive.render.layout.breaking import pieces
from derive.render.math_formats.mathml import mathml
from derive.render.math_formats.unicode_math import text_line
from derive.render.snippets import inert_html, prose_text
from derive.render.writers.page import Chain, Line, Sides, Table, fit_table
from derive.render.writers.writer import Writer, notice_label

# In ems. MathML does not break lines, so a formula that a phone has no room for is laid out twice, and the style
# sheet shows the one that fits.
_WIDE, _NARROW = 40.0, 19.5
_HEAD = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
"""


class HtmlWriter(Writer):
    room = _WIDE

    def document(self, bodies: list[str], reports: Sequence[Report]) -> str:
        style = f"<style>\n{files(__package__).joinpath('report.css').read_text('utf-8')}</style>\n"
        articles = "".join(f"<article>\n{body}\n</article>\n" for body in bodies)
        # The classes keep a notebook's MathJax away from the text.
        report = f'<div class="derive mathjax_ignore tex2jax_ignore">\n{articles}</div>\n'
        if self.fragment:
            return style + report
        title = prose_text(reports[0].title, reports[0]) if len(reports) == 1 and reports[0].title else "derive"
        head = f"{_HEAD}<title>{escape(title)}</title>\n{style}</head>\n"
        return f'{head}<body class="derive-page">\n{report}</body>\n</html>\n'

    def join(self, parts: Sequence[str]) -> str:
        return "\n".join(parts)

    @property
    def _narrow_room(self) -> float:
        return _NARROW - 0.7 * self.depth

    def inline(self, text: Inline, room: float | None = None) -> str:
        def formula(box: Box) -> str:
            return "<wbr>".join(map(mathml, pieces(box, min(room or self.room, self._narrow_room - 3))))

        return "".join(inert_html(part) if isinstance(part, str) else formula(part) for part in text)

    def heading(self, text: Inline, level: int) -> str:
        return f"<h{level}>{self.inline(text)}</h{level}>"

    def small_print(self, text: str) -> str:
        return f"<p><small>{text}</small></p>"

    def paragraph(self, text: Inline) -> str:
        return f"<p>{self.inline(text)}</p>"

    def with_lead_in(self, text: Inline, body: str, is_label: bool = False) -> str:
        return f'<p class="lead{" label" * is_label}">{self.inline(text)}</p>\n{body}'

    def captioned(self, caption: Inline, body: str) -> str:
        if not body or not caption:
            return super().captioned(caption, body)
        label = ' class="label"' if self.is_label(caption) else ""
        return f"<details open>\n<summary{label}>{self.inline(caption)}</summary>\n{body}\n</details>"

    def indented(self, body: str) -> str:
        return f'<div class="inner">\n{body}\n</div>'

    def displays(self, formulas: Sequence[Sides], boxed: bool = False) -> list[str]:
        wide, narrow = (
            self.join([self.chain(chain, boxed) for chain in self.fit(formulas, room, boxed)])
            for room in (self.room, self._narrow_room)
        )
        return [_responsive(wide, narrow)]

    def chain(self, chain: Chain, boxed: bool) -> str:
        classes = "chain" + " boxed" * boxed + " in-column" * chain.in_column
        return f'<div class="{classes}">\n{self.join(list(self._lines(chain)))}\n</div>'

    def _lines(self, chain: Chain) -> Iterator[str]:
        for line in chain.lines:
            if line.left:
                yield f'<div class="left">{mathml(line.left, displayed=True)}</div>'
            formula = f"<div>{mathml(line.box, displayed=True)}</div>" if line.box else ""
            rule = f'<div class="rule">{self.inline(line.rule)}</div>' if line.rule else ""
            yield f'<div class="{"line" if line.box else "aside"}">{formula}{rule}</div>'

    def side_by_side(self, formulas: list[Box], boxed: bool) -> str:
        def item(formula: Box) -> str:
            assert isinstance(formula, Row)
            start, *links = formula.items
            return f"<div>{self.displays([(start, [Line(link) for link in _unpack_links(links)])], boxed)[0]}</div>"

        return f'<div class="row">\n{self.join([item(formula) for formula in formulas])}\n</div>'

    def grid(self, caption: Inline, header: Sequence[Inline], rows: Sequence[Sequence[Inline]]) -> str:
        wide, narrow = (
            self.join([self.table(table) for table in fit_table(header, rows, room, self.ruler)])
            for room in (self.room, self._narrow_room + 1)
        )
        return self.captioned(caption, _responsive(wide, narrow))

    def table(self, table: Table) -> str:
        aligns = table.aligns

        def row(cells: Sequence[Inline], tag: str) -> str:
            texts = map(self.inline, cells, table.widths)
            tags = [f'<{tag} class="{align}">{text}</{tag}>' for text, align in zip(texts, aligns)]
            return f"<tr>{''.join(tags)}</tr>"

        header = f"<thead>{row(table.header, 'th')}</thead>\n" if table.header else ""
        body = self.join([row(cells, "td") for cells in table.rows])
        return f'<div class="table"><table>\n{header}<tbody>\n{body}\n</tbody></table></div>'

    def notice(self, tone: str, label: str, text: Inline) -> str:
        verdict = inert_html(notice_label(label, text))
        return f'<p class="notice {escape(tone)}"><b>{verdict}</b> {self.inline(text)}</p>'

    def picture(self, figure: Figure, caption: Inline) -> str:
        from derive.render.figures import draw

        # As an image, a drawing can run no script and cannot clash with the page's styles.
        source = "data:image/svg+xml;base64," + b64encode(draw(figure, self.notation.report, "svg")).decode()
        under = f"<figcaption>{self.inline(caption)}</figcaption>" if caption else ""
        return f'<figure><img alt="{escape(text_line(caption) or "Figure")}" src="{source}">{under}</figure>'


def _unpack_links(rest: Sequence[Box]) -> Sequence[Box]:
    """The separate links of a line on which several were packed."""
    return rest[0].items if rest and isinstance(rest[0], Row) else rest


def _responsive(wide: str, narrow: str) -> str:
    return wide if wide == narrow else f'<div class="wide">\n{wide}\n</div>\n<div class="narrow">\n{narrow}\n</div>'
