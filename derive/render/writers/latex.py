"""A report for pdflatex: a whole document, or a fragment to \\input."""

from __future__ import annotations

from collections.abc import Sequence

from derive.core.document import Report
from derive.render.characters import NO_GLYPH, latex_text
from derive.render.layout.boxes import Box, Inline, Row
from derive.render.layout.breaking import pieces, split_to_fit, text_pieces
from derive.render.layout.rows import MINUS_SIGN, first_visible
from derive.render.math_formats.latex_math import Latex
from derive.render.writers.page import Chain, Table, as_box
from derive.render.writers.writer import TONE_RGB, FigureStore, Writer, notice_label

PACKAGES = "amsmath, amssymb, mathtools, graphicx, xcolor, booktabs, array"
# In ems. A fragment must fit the text of the standard article class at any of its sizes.
_DOCUMENT_WIDTH, _FRAGMENT_WIDTH = 42.0, 32.0
_PREAMBLE = rf"""\documentclass[11pt, a4paper]{{article}}
\usepackage[textwidth=16.4cm, vmargin=2.3cm]{{geometry}}
\usepackage{{{PACKAGES}}}
"""
# A slide or a column is narrower than an article's text, so there the type is made smaller until the lines fit.
_SHRINKING = "".join(
    f"\\ifdim\\linewidth<{_FRAGMENT_WIDTH - 1:g}em \\{size}\\fi\n" for size in ("small", "footnotesize", "scriptsize")
)
_SETTINGS = r"""\raggedright
\@fleqntrue \@mathmargin=1.5em
\allowdisplaybreaks
\setlength{\parskip}{0.55em plus 0.2em}
\setlength{\jot}{0.4em}
\setlength{\lineskiplimit}{0.2em}
\setlength{\lineskip}{0.2em}
\clubpenalty=10000 \widowpenalty=10000
\everydisplay\expandafter{\the\everydisplay \abovedisplayskip=0.75em \belowdisplayskip=0.45em
  \abovedisplayshortskip=0.75em \belowdisplayshortskip=0.45em}
"""
# Each is defined only in a document that uses it. A user's own definition comes first.
_MACROS = {
    r"\deriverule": r"\providecommand{\deriverule}[1]{\textcolor{black!62}{\small #1}}",
    # In beamer a section prints nothing.
    r"\derivetitle": r"\providecommand{\derivetitle}[1]{\ifdefined\frametitle \@slidehead{\large #1}"
    r"\else \section*{\raggedright #1}\fi}",
    r"\deriveheading": r"\providecommand{\deriveheading}[1]{\ifdefined\frametitle \@slidehead{#1}"
    r"\else \subsection*{\raggedright #1}\fi}",
    r"\@slidehead": r"\def\@slidehead#1{\par\addvspace{0.75em}\noindent\structure{\bfseries #1}\par\nopagebreak}",
    # A fragment's figures are beside it, wherever the document that reads it is.
    r"\derivefolder": r"\@ifundefined{derivefolder}{\edef\derivefolder{\ifdefined\CurrentFilePath"
    r"\ifx\CurrentFilePath\@empty\else\CurrentFilePath/\fi\fi}}{}",
    r"\derivestep": r"\providecommand{\derivestep}{\par\addvspace{0.75em}\noindent}",
    # A report that would start low on a page starts the next.
    r"\derivenext": r"\providecommand{\derivenext}{\par\vskip 1em plus 0.2\textheight \penalty-200 "
    r"\vskip 0pt plus -0.2\textheight}",
    r"\deriveindent": r"\providecommand{\deriveindent}{\par\advance\leftskip 1.5em \advance\@mathmargin 1.5em}",
    r"\deriverow": r"\providecommand{\deriverow}[1]{\par{\advance\leftskip 1.5em \lineskiplimit=0.8em \lineskip=0.8em "
    r"\noindent #1\par}\addvspace{0.3em}}",
    r"\deriveanswer": r"\providecommand{\deriveanswer}[1]{{\fboxsep=0.45em \lineskiplimit=0pt "
    r"\lineskip=1pt \boxed{\vphantom{A^\top_j}#1}}}",
    NO_GLYPH: "% pdflatex has no glyph for some characters. With an engine and a font that do, print #1 instead.\n"
    rf"\providecommand{{{NO_GLYPH}}}[2]{{\texttt{{#2}}\allowbreak}}",
}
# In ems: a frame around more than this could not start on a page that has its heading.
_HIGHEST_FRAME = 44.0
# Before a display that follows no text, so that TeX sets no empty line.
_NO_TEXT = r"\vskip-\parskip\noindent"
_format = Latex().format


class LatexWriter(Writer):
    def __init__(self, fragment: bool = False, store: FigureStore | None = None) -> None:
        super().__init__(fragment, store)
        self.room = _FRAGMENT_WIDTH if fragment else _DOCUMENT_WIDTH

    def document(self, bodies: list[str], reports: Sequence[Report]) -> str:
        body = "\n\n\\derivenext\n\n".join(bodies) or r"\mbox{}"
        macros = ""
        for name, definition in _MACROS.items():
            macros += f"{definition}\n" * (name in body or name in macros)
        setup = f"\\makeatletter\n{macros}{_SETTINGS}\\makeatother\n"
        if self.fragment:
            needs = f"% To \\input this file, put \\usepackage{{{PACKAGES}}} in the preamble.\n"
            return f"{needs}\\par\\begingroup\n{_SHRINKING}{setup}\n{body}\n\\par\\endgroup\n"
        return f"{_PREAMBLE}\\begin{{document}}\n{setup}\n{body}\n\n\\end{{document}}\n"

    def inline(self, text: Inline, room: float | None = None) -> str:
        room = room or self.room - 3
        parts = [_text(part) if isinstance(part, str) else _formula(part, room) for part in text]
        return "".join(parts).strip(" ")

    def heading(self, text: Inline, level: int) -> str:
        command, share = ("derivetitle", 0.5) if level == 1 else ("deriveheading", 0.6)
        return rf"\{command}{{{self.inline(text, self.room * share)}}}"

    def small_print(self, text: str) -> str:
        return rf"\nopagebreak\medskip{{\scriptsize\color[gray]{{0.45}}{text}\par}}"

    def paragraph(self, text: Inline) -> str:
        return self.inline(text)

    def with_lead_in(self, text: Inline, body: str, is_label: bool = False) -> str:
        lead = rf"\derivestep\textbf{{{self.inline(text)}}}" if is_label else self.inline(text)
        if body.startswith(_NO_TEXT):
            return lead + body.removeprefix(_NO_TEXT)
        return f"{lead}\\par\\nopagebreak\n{body}"

    def kept_with_next(self, body: str) -> str:
        before, display, after = body.rpartition("\n\\begin{align")
        if display:
            # amsmath ends the last row too with a place to break.
            after = after.replace("\n\\end{align", " \\interdisplaylinepenalty=10000\n\\end{align", 1)
            body = f"{before}\\postdisplaypenalty=10000{display}{after}"
        return f"\\begingroup {body}\\par\\endgroup\\nopagebreak"

    def indented(self, body: str) -> str:
        return f"\\begingroup\\deriveindent\n{body}\n\\par\\endgroup"

    def chain(self, chain: Chain, boxed: bool) -> str:
        height = sum(line.box.height + 0.4 for line in chain.lines if line.box)
        has_rules = any(line.rule for line in chain.lines)
        rows = [
            f"{_format(line.left) + ' ' if line.left else ''}&{_aligned(line.box or Row())}" for line in chain.lines
        ]
        if boxed and all(line.box for line in chain.lines) and height < _HIGHEST_FRAME:
            for position, line in enumerate(chain.lines):
                rows[position] += rf" \quad \text{{{self.inline(line.rule)}}}" * bool(line.rule)
            body = " \\\\\n  ".join(rows)
            return f"\\deriverow{{$\\deriveanswer{{\\begin{{aligned}}\n  {body}\n\\end{{aligned}}}}$}}"
        ends = [*(r" \\*" if is_kept else r" \\" for is_kept in chain.kept_with_next[:-1]), ""]
        column = max((line.box.width for line in chain.lines if line.box and line.rule), default=0)
        margin = max((line.left.width for line in chain.lines if line.left), default=0)
        for position, line in enumerate(chain.lines if has_rules else ()):
            left, right = _format(line.left) + " " if line.left else "", _aligned(line.box or Row())
            rule = rf"\deriverule{{{self.inline(line.rule, self.room if line.box else self.room * 0.6)}}}"
            room = self.room - margin - 2
            if line.rule and (line.box or column and column + 2 + as_box(line.rule).width <= room):
                right += rf" &\qquad& \text{{{rule}}}"
            elif line.rule:
                right = rf"\rlap{{\qquad\parbox[t]{{{room - 3:.1f}em}}{{\raggedright{rule}}}}}"
            elif line.box and line.box.width > column:
                right = rf"\mathrlap{{{{}}{right}}}"
            rows[position] = f"{left}&{right}"
        name, columns = ("alignat*", "{2}") if has_rules else ("align*", "")
        body = "".join(f"  {row}{end}\n" for row, end in zip(rows, ends))
        return f"{_NO_TEXT}\n\\begin{{{name}}}{columns}\n{body}\\end{{{name}}}"

    def side_by_side(self, formulas: list[Box], boxed: bool) -> str:
        sources = list(map(_format, formulas))
        for run in split_to_fit([formula.width + 2 for formula in formulas], self.room) if boxed else ():
            # The frames of a line are level with its highest.
            highest = max(formulas[run], key=lambda formula: formula.height)
            for at in range(run.start, run.stop):
                if highest.is_tall and formulas[at].height < highest.height:
                    sources[at] += rf"\vphantom{{{_format(highest)}}}"
        opening = r"\deriveanswer" if boxed else r"\displaystyle"
        gap = "\\hspace{1em}\n  " if boxed else "\\hspace{2em}\n  "
        return "\\deriverow{%\n  " + gap.join(f"${opening}{{{source}}}$" for source in sources) + "}"

    def table(self, table: Table) -> str:
        def row(cells: Sequence[Inline]) -> str:
            return "  " + " & ".join(cell or "{}" for cell in map(self.inline, cells, table.widths)) + r" \\"

        columns = "".join(
            rf">{{\raggedright\arraybackslash}}p{{{width:.1f}em}}" if width else align
            for width, align in zip(table.widths, table.aligns)
        )
        header = [row(table.header), r"  \midrule"] if table.header else []
        is_tall = any(
            not isinstance(part, str) and part.is_tall for cells in table.rows for cell in cells for part in cell
        )
        rows = [row(cells).replace("  *", "  {}*", 1) + r" \addlinespace" * is_tall for cells in table.rows]
        lines = [rf"\deriverow{{\renewcommand{{\arraystretch}}{{1.15}}\begin{{tabular}}{{{columns}}}", r"  \toprule"]
        return "\n".join([*lines, *header, *rows, r"  \bottomrule", r"\end{tabular}}"])

    def notice(self, tone: str, label: str, text: Inline) -> str:
        verdict = rf"\textcolor[HTML]{{{TONE_RGB[tone]}}}{{\textbf{{{_text(notice_label(label, text))}}}}}"
        return rf"\derivestep {verdict} {self.inline(text)}".rstrip()

    def image(self, file: str, caption: Inline) -> str:
        size = r"width=0.72\linewidth, height=0.4\textheight, keepaspectratio"
        under = f"\\par\\nopagebreak\n{{\\small {self.inline(caption)}\\par}}" if caption else ""
        file = rf"\derivefolder {file}" if self.fragment else file
        return f"\\begin{{center}}\n\\includegraphics[{size}]{{{file}}}{under}\n\\end{{center}}"


def _aligned(line: Box) -> str:
    """The line as it is set after an alignment point, where TeX would take a minus sign for a subtraction."""
    return (r"\mathopen{}" if first_visible(line) is MINUS_SIGN else "") + _format(line)


def _text(text: str) -> str:
    return r"\allowbreak{}".join(map(latex_text, text_pieces(text)))


def _formula(box: Box, room: float) -> str:
    if not box.width:
        return ""
    return r"\allowbreak".join(f"${_format(Row(piece)) or '{}'}$" for piece in pieces(box, room))
