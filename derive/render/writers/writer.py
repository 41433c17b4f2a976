"""The walk over a report that every format shares."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from derive.core.document import Block, Choices, Equations, Figure, Grid, Heading, Notice, Paragraph, Prose, Report
from derive.core.steps import Step, listed
from derive.render.layout.boxes import Box, Displayed, Inline, Row
from derive.render.layout.breaking import PAPER
from derive.render.layout.rows import QUAD
from derive.render.notation.conventions import explanations
from derive.render.notation.notation import Notation
from derive.render.notation.prose import parse_line, parse_prose
from derive.render.writers.opening import with_opening
from derive.render.writers.page import Chain, Sides, Table, as_box, fit_chain, fit_table, merge_chains, step_sides

# Stores a figure, drawn in the format given, and returns the name of its file.
FigureStore = Callable[[Figure, Report, str], str]
TONE_MARKS = {"good": "✓", "bad": "✗", "unsure": "?"}
TONE_RGB = {"good": "1A7F37", "bad": "B42318", "unsure": "9A6700"}
# Sub-steps that nest deeper are not indented further.
_DEEPEST_INDENT = 3
_MOST_MERGED = 30
_MOST_KEPT = 6
_LONGEST_LABEL = 56


class Output(NamedTuple):
    """A file, and the figures that it names, which belong in the same folder."""

    main: bytes
    companions: dict[str, bytes]


class Writer(ABC):
    """A subclass formats each kind of block, and sets `room`, the page's width in the units of its `ruler`."""

    ruler = PAPER
    room: float
    figure_format = "pdf"
    has_asides = False

    def __init__(self, fragment: bool = False, store: FigureStore | None = None) -> None:
        self.fragment, self.store = fragment, store
        self.notation = Notation()
        self.depth = 0
        # How many lines so far are too high to be kept with others.
        self.high_lines = 0

    def write(self, reports: Sequence[Report]) -> str:
        bodies = []
        for report in reports:
            self.notation = Notation(report, has_legend=True)
            has_title = report.title.strip() and (len(reports) > 1 or not report.is_untitled)
            title = [self.heading(parse_line(report.title, self.notation), 1)] if has_title else []
            shown = [block for block in report.blocks if self.has_asides or not _is_aside(block)]
            bodies.append(self.join([*title, *self.blocks(with_opening(shown, self.notation))]))
        audits = [audit for report in reports for audit in report.audits]
        if any(audits) and not self.has_asides:
            share = "" if all(audits) else f" for {sum(audits)} of the {len(audits)} results proved"
            bodies[-1] = self.join([bodies[-1], self.small_print(f"Checked independently with SymPy{share}.")])
        return self.document(bodies, reports)

    def small_print(self, text: str) -> str:
        """A closing note, in words that need no escaping."""
        return f"*{text}*"

    def blocks(self, blocks: Sequence[Block]) -> Iterator[str]:
        lead: Inline = ()
        grouped = list(_group_bare_steps(blocks))
        explained = 0
        for at, (previous, block, following) in enumerate(zip([None, *grouped], grouped, [*grouped[1:], None])):
            if isinstance(block, Paragraph) and _has_no_caption(following):
                lead = self.notation.phrase(block.text)
            elif lead and isinstance(block, Equations) and (sentence := self._as_sentence(lead, block)):
                yield self.paragraph(sentence)
                lead = ()
            else:
                high_lines = self.high_lines
                parts = list(self.block(block))
                is_claim = (
                    isinstance(previous, Heading)
                    and isinstance(following, Step)
                    and not following.substeps
                    and _is_statement(block)
                )
                is_led_out = _closes(grouped[at + 1 : at + 3]) and _count_lines(block) <= _MOST_KEPT
                is_kept = isinstance(following, Notice) or (is_claim or is_led_out) and self.high_lines == high_lines
                if isinstance(block, Step) and is_kept:
                    parts = [self.kept_with_next(self.join(parts))]
                yield from [self.with_lead_in(lead, "".join(parts[:1])), *parts[1:]] if lead else parts
                lead = ()
            if not (lead or isinstance(block, Heading) or _leads_in(block)):
                signs = list(self.notation.signs_used)
                if clauses := [(clause,) for clause in explanations(self.notation, signs[explained:])]:
                    yield self.paragraph(parse_line(f"Here {''.join(listed(clauses, last=', and '))}.", self.notation))
                explained = len(signs)

    def join(self, parts: Sequence[str]) -> str:
        return "\n\n".join(parts)

    def block(self, block: Block) -> Iterator[str]:
        phrase = self.notation.phrase
        match block:
            case Heading():
                yield self.heading(phrase(block.text), 2)
            case Prose():
                for part in parse_prose(block.text, self.notation):
                    yield from (
                        self.displays([(part.box, [])]) if isinstance(part, Displayed) else [self.paragraph(part)]
                    )
            case Paragraph():
                yield self.paragraph(phrase(block.text))
            case Step():
                yield self.step(block)
            case Equations():
                yield from self.equations(block)
            case Grid():
                if block.header or any(block.rows):
                    rows = [[phrase(cell) for cell in row] for row in block.rows]
                    yield self.grid(phrase(block.caption), [phrase(cell) for cell in block.header], rows)
            case Notice():
                yield self.notice(block.tone, block.label, phrase(block.text + block.aside * self.has_asides))
            case Choices():
                yield self.choices([(_letter(at), phrase(option)) for at, option in enumerate(block.options)])
            case Figure():
                yield self.picture(block, parse_line(block.caption, self.notation))

    def step(self, step: Step, in_full: bool = False, boxed: bool = False) -> str:
        caption = self.notation.phrase(step.caption)
        if not caption or self.depth >= _DEEPEST_INDENT or not any(substep.caption for substep in step.substeps):
            return self.captioned(caption, self.join(list(self._parts(step, in_full, boxed))))
        indent, high_lines = 1.5 * self.ruler.width(QUAD), self.high_lines
        self.room, self.depth = self.room - indent, self.depth + 1
        inner = self.indented(self.join(list(self._parts(step._replace(start=None), in_full, boxed))))
        self.room, self.depth = self.room + indent, self.depth - 1
        own = list(self._parts(step._replace(substeps=()), in_full, boxed))
        inner = self.kept_with_next(inner) if own and self.high_lines == high_lines else inner
        return self.captioned(caption, self.join([inner, *own]))

    def _parts(self, step: Step, in_full: bool, boxed: bool) -> Iterator[str]:
        """A step's sub-steps and then its own chain. Consecutive steps with no caption make one display."""
        own = [Step((), step.start, step.links)] if step.start else []
        for is_bare, group in groupby([*step.substeps, *own], key=_is_bare):
            if is_bare:
                yield from self.displays([step_sides(bare, self.notation, in_full) for bare in group], boxed)
            else:
                yield from filter(None, map(self.step, group))

    def displays(self, formulas: Sequence[Sides], boxed: bool = False) -> list[str]:
        return [self.chain(chain, boxed) for chain in self.fit(formulas, self.room, boxed)]

    def fit(self, formulas: Sequence[Sides], room: float, boxed: bool) -> list[Chain]:
        room -= (3 if boxed else 1.5) * self.ruler.width(QUAD)
        chains: list[Chain] = []
        for start, links in formulas:
            chain = fit_chain(start, links, room, self.ruler)
            self.high_lines += sum(not line.is_low for line in chain.lines)
            has_space = chains and len(chains[-1].lines) < _MOST_MERGED
            both = merge_chains(chains[-1], chain, room, self.ruler) if has_space else None
            chains[len(chains) - bool(both) :] = [both or chain]
        return chains

    def equations(self, block: Equations) -> Iterator[str]:
        """Equations that fit on one line are set side by side; any other is set as a step."""
        formulas = [(step, self._on_one_line(step)) for step in block.steps]
        for is_short, group in groupby(formulas, key=lambda pair: pair[1] is not None):
            if is_short:
                yield self.side_by_side([box for _, box in group if box], block.boxed)
            else:
                steps = [step for step, _ in group]
                if not block.boxed and all(_is_bare(step) and any(link.rule for link in step.links) for step in steps):
                    steps = [Step((), substeps=tuple(steps))]  # Their reasons then share a column.
                yield from (self.step(step, True, block.boxed) for step in steps)

    def _as_sentence(self, lead: Inline, block: Equations) -> Inline | None:
        """The lead-in and a few short formulas as one sentence, 'Given t = 2, η = 0.1'; None if they don't fit."""
        formulas = [box for box in map(self._on_one_line, block.steps) if box and not box.is_tall]
        if block.boxed or len(formulas) < len(block.steps):
            return None
        rest = [" ", *listed([(formula,) for formula in formulas]), "."]
        return [*lead, *rest] if self.ruler.width_in_text(as_box(rest)) < self.room - 8 else None

    def _on_one_line(self, step: Step) -> Box | None:
        if step.start is None or step.caption or step.substeps or any(link.rule for link in step.links):
            return None
        (chain,) = self.fit([step_sides(step, self.notation, in_full=True)], self.room, boxed=True)
        return Row(*filter(None, [chain.lines[0].left, chain.lines[0].box])) if len(chain.lines) == 1 else None

    def grid(self, caption: Inline, header: Sequence[Inline], rows: Sequence[Sequence[Inline]]) -> str:
        tables = fit_table(header, rows, self.room - 1.5 * self.ruler.width(QUAD), self.ruler)
        return self.captioned(caption, self.join([self.table(table) for table in tables]))

    def picture(self, figure: Figure, caption: Inline) -> str:
        if self.store:
            return self.image(self.store(figure, self.notation.report, self.figure_format), caption)
        return self.paragraph(["Figure", *([": ", *caption] if caption else []), " (drawn in PDF and HTML)"])

    def image(self, file: str, caption: Inline) -> str:
        raise NotImplementedError("this format has no figure files")

    def captioned(self, caption: Inline, body: str) -> str:
        if not caption:
            return body
        if not body:
            is_leading = isinstance(caption[-1], str) and caption[-1].rstrip().endswith(":")
            is_label = len(caption) == 1 and self.is_label(caption)
            return (
                self.with_lead_in(caption, "", is_label).rstrip() if is_leading or is_label else self.paragraph(caption)
            )
        return self.with_lead_in(caption, body, self.is_label(caption))

    def kept_with_next(self, body: str) -> str:
        """The body, whose end stays on one page with what follows: a verdict, or the line that it leads to."""
        return body

    def is_label(self, caption: Inline) -> bool:
        """Whether a caption names a main step, as 'Residual' does, and is not a sentence."""
        text = "".join(part if isinstance(part, str) else "X" for part in caption).strip()
        return self.depth == 0 and len(text) <= _LONGEST_LABEL and text[:1].isupper() and text[-1] not in ".,:;"

    @abstractmethod
    def with_lead_in(self, text: Inline, body: str, is_label: bool = False) -> str:
        """A paragraph that stays on one page with the start of the body."""

    @abstractmethod
    def document(self, bodies: list[str], reports: Sequence[Report]) -> str: ...

    @abstractmethod
    def heading(self, text: Inline, level: int) -> str:
        """Level 1 is a report's title, and level 2 a section."""

    @abstractmethod
    def paragraph(self, text: Inline) -> str: ...

    @abstractmethod
    def indented(self, body: str) -> str: ...

    @abstractmethod
    def chain(self, chain: Chain, boxed: bool) -> str: ...

    @abstractmethod
    def side_by_side(self, formulas: list[Box], boxed: bool) -> str: ...

    @abstractmethod
    def table(self, table: Table) -> str: ...

    @abstractmethod
    def notice(self, tone: str, label: str, text: Inline) -> str: ...

    def choices(self, options: list[tuple[str, Inline]]) -> str:
        return self.indented(self.join([self.paragraph([f"({letter})\u2003", *text]) for letter, text in options]))


def _is_statement(block: Block) -> bool:
    """Whether it is a sentence or a bare formula, as a claim is."""
    return isinstance(block, Step) and not (block.caption and (block.start or block.substeps))


def _is_aside(block: Block) -> bool:
    return isinstance(block, Notice) and block.is_aside


def _leads_in(block: Block) -> bool:
    """Whether it is words that the next block completes."""
    return isinstance(block, Step) and not (block.start or block.substeps) and block.caption[-1:] == (":",)


def _closes(blocks: Sequence[Block]) -> bool:
    """Whether these are the answers, or a last sentence and a verdict, which should not have a page to themselves."""
    match blocks:
        case [Heading(), Equations(boxed=True)] | [Step(start=None, substeps=()), Notice()]:
            return True
    return False


def _count_lines(block: Block) -> int:
    return max(len(block.links), 1) + sum(map(_count_lines, block.substeps)) if isinstance(block, Step) else 1


def _is_bare(block: Block) -> bool:
    return isinstance(block, Step) and block.start is not None and not block.caption and not block.substeps


def _group_bare_steps(blocks: Sequence[Block]) -> Iterator[Block]:
    """The blocks, with each run of uncaptioned steps as one step."""
    for is_bare, group in groupby(blocks, key=_is_bare):
        run = list(group)
        yield from [Step((), substeps=tuple(step for step in run if isinstance(step, Step)))] if is_bare else run


def _has_no_caption(block: Block | None) -> bool:
    return isinstance(block, Equations | Choices) or isinstance(block, Step | Grid) and not block.caption


def _letter(position: int) -> str:
    return chr(ord("a") + position) if position < 26 else str(position + 1)


def notice_label(label: str, text: Inline) -> str:
    """The label of a notice, with the full stop or colon that separates it from its text."""
    if not text or not label[-1:].isalnum():
        return label
    return label + ("." if isinstance(text[0], str) and text[0][:1].isupper() else ":")
