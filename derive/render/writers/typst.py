"""A report as Typst source, from which a machine without TeX gets its PDF."""

from __future__ import annotations

from collections.abc import Sequence

from derive.core.document import Report
from derive.render.layout.boxes import Box, Inline, Row
from derive.render.layout.breaking import pieces, split_to_fit, text_pieces
from derive.render.math_formats.typst_math import string, typst, typst_text
from derive.render.writers.page import Chain, Line, Table
from derive.render.writers.writer import TONE_RGB, Writer, notice_label

_PAGE = """#set page(paper: "a4", margin: 2.3cm, numbering: "1")
#set text(font: "New Computer Modern", size: 11pt, ligatures: false)
#set par(leading: 0.6em, spacing: 1.05em)
#show heading.where(level: 1): set block(above: 2.2em, below: 1.1em)
#show heading.where(level: 1): set text(size: 1.3em / 1.4)
#show heading.where(level: 2): set block(above: 1.8em, below: 1em)
#show heading.where(level: 2): set text(size: 1.1em / 1.2)
"""
_FUNCTIONS = """#let derive-rule(body) = text(size: 0.91em, fill: luma(38%), body)
#let derive-tall(body) = box({ set par(leading: 0pt); body })
#let derive-formula(body) = derive-tall(math.equation(math.display(body)))
#let derive-frame(body) = box(stroke: 0.4pt, outset: 0.45em, body)
#let derive-caption(body) = block(sticky: true, above: 1.4em, below: 0.9em, body)
#let derive-row(gap, between, ..formulas) = pad(left: 1.5em, y: 0.2em, {
  set par(leading: gap)
  formulas.pos().join(between)
})
#let derive-level(..formulas) = context {
  let strut = formulas.pos().map(formula => hide(formula) + h(-measure(formula).width)).join()
  formulas.pos().map(formula => derive-frame(strut + formula)).join(h(2em, weak: true) + sym.zws)
}
#let derive-chain(room, boxed, ..rows) = context {
  let (lines, room, gap) = (rows.pos(), room.to-absolute(), 2em.to-absolute())
  let width(formula) = if formula == none { 0pt } else { measure(derive-formula(formula)).width }
  let margin = calc.max(..lines.map(line => width(line.at(0))))
  let last-start(rule) = room - measure(derive-rule(rule)).width
  // Reasons start in one column, after the longest line that has one.
  let beside = lines.filter(line => line.at(1) != none and line.at(2) != none)
  let column = calc.max(margin + gap, ..beside.map(line => margin + width(line.at(1)) + gap))
  let column = calc.min(column, ..beside.map(line => last-start(line.at(2))))
  let body = for (start, formula, rule, is-kept) in lines {
    let full = if boxed and rule == none { auto } else { 100% }
    block(width: full, spacing: 0.8em, breakable: false, sticky: is-kept, if formula == none {
      pad(left: calc.max(gap, calc.min(column, last-start(rule))), derive-rule(rule))
    } else {
      h(margin - width(start))
      if start != none { derive-formula(start) }
      derive-formula(formula)
      if rule != none {
        let end = margin + width(formula)
        h(calc.max(column - end, calc.min(gap, last-start(rule) - end), gap / 2))
        box(derive-rule(rule))
      }
    })
  }
  pad(left: 1.5em, y: 0.1em, if boxed { block(stroke: 0.4pt, inset: 0.45em, body) } else { body })
}
// A character that no font has would print as an empty box, so it is shown by its code.
#let derive-unsure(run) = context {
  let size(character) = measure(text(top-edge: "bounds", bottom-edge: "bounds", character))
  let missing = size("\\u{10FFFD}")
  run.codepoints().map(character => if size(character) != missing { character } else {
    "[U+" + upper(str(character.to-unicode(), base: 16)) + "]\\u{200B}"
  }).join()
}
"""
# In ems: the formulas in text that could be broken, and should not be.
_SHORT = (3, 14)
_ALIGNMENTS = {"l": "left", "r": "right"}


class TypstWriter(Writer):
    room = 42.0

    def document(self, bodies: list[str], reports: Sequence[Report]) -> str:
        return f"{'' if self.fragment else _PAGE}{_FUNCTIONS}\n{self.join(bodies)}\n"

    def inline(self, text: Inline, room: float | None = None) -> str:
        def piece(box: Box) -> str:
            # Typst lets a formula in text reach into the lines around it, and breaks even a short one.
            return (
                f"#derive-tall(${typst(box)}$)"
                if box.is_tall or _SHORT[0] < box.width < _SHORT[1]
                else f"${typst(box)}$"
            )

        def formula(box: Box) -> str:
            return "#sym.zws;".join(map(piece, pieces(box, room or self.room - 3)))

        return "".join(
            typst_text("\u200b".join(text_pieces(part))) if isinstance(part, str) else formula(part) for part in text
        )

    def heading(self, text: Inline, level: int) -> str:
        return f"#heading(level: {level})[{self.inline(text, self.room * (0.5 if level == 1 else 0.6))}]"

    def small_print(self, text: str) -> str:
        return f"#text(size: 0.73em, fill: luma(45%))[{text}]"

    def paragraph(self, text: Inline) -> str:
        return self.inline(text)

    def with_lead_in(self, text: Inline, body: str, is_label: bool = False) -> str:
        source = f'#text(weight: "bold")[{self.inline(text)}]' if is_label else self.inline(text)
        return f"#derive-caption[{source}]\n{body}"

    def kept_with_next(self, body: str) -> str:
        return f"#block(width: 100%, sticky: true)[\n{body}\n]"

    def indented(self, body: str) -> str:
        ends_in_caption = body.rpartition("\n")[2].startswith("#derive-caption")
        return f"#block(width: 100%, inset: (left: 1.5em), sticky: {str(ends_in_caption).lower()})[\n{body}\n]"

    def chain(self, chain: Chain, boxed: bool) -> str:
        def formula(box: Box | None) -> str:
            return f"${typst(box)}$" if box else "none"

        def row(line: Line, is_kept: bool) -> str:
            rule = f"[{self.inline(line.rule, self.room * 0.6)}]" if line.rule else "none"
            return f"  ({formula(line.left)}, {formula(line.box)}, {rule}, {str(is_kept).lower()}),\n"

        rows = "".join(map(row, chain.lines, chain.kept_with_next))
        return f"#derive-chain({self.room - (2.5 if boxed else 1.5):.1f}em, {str(boxed).lower()},\n{rows})"

    def side_by_side(self, formulas: list[Box], boxed: bool) -> str:
        source = [f"derive-formula(${typst(Row(formula))}$)" for formula in formulas]
        if boxed:
            runs = split_to_fit([formula.width + 2 for formula in formulas], self.room)
            source = [f"derive-level({', '.join(source[run])})" for run in runs]
        rows = "".join(f"  {formula},\n" for formula in source)
        return f"#derive-row({'1.7em, linebreak()' if boxed else '0.9em, h(2em, weak: true) + sym.zws'},\n{rows})"

    def table(self, table: Table) -> str:
        def row(cells: Sequence[Inline]) -> str:
            return "  " + " ".join(f"[{self.inline(cell, width)}]," for cell, width in zip(cells, table.widths))

        columns = " ".join(f"{width + 1:.1f}em," if width else "auto," for width in table.widths)
        aligns = " ".join(f"{_ALIGNMENTS[align]} + horizon," for align in table.aligns)
        header = [row(table.header), "  table.hline(stroke: 0.5pt),"] if table.header else []
        rule = "  table.hline(stroke: 0.8pt),"
        options = f"columns: ({columns}), align: ({aligns}), stroke: none, inset: (x: 0.5em, y: 0.4em),"
        opening = f"#block(breakable: false, inset: (left: 1.5em), table({options}"
        return "\n".join([opening, rule, *header, *map(row, table.rows), rule, "))"])

    def notice(self, tone: str, label: str, text: Inline) -> str:
        verdict = f'#text(weight: "bold", fill: rgb("#{TONE_RGB[tone]}"))[{self.inline([notice_label(label, text)])}]'
        return f"{verdict} {self.inline(text)}"

    def image(self, file: str, caption: Inline) -> str:
        under = f"\n\n#text(size: 0.91em)[{self.inline(caption)}]" if caption else ""
        return f"#align(center, block(breakable: false)[#image({string(file)}, width: 72%){under}])"
