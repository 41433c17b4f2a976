"""What each character is in mathematics, and how pdflatex can set it with nothing but its standard fonts."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

from derive.syntax.latex import command_tables


def _commands(pairs: str) -> dict[str, str]:
    words = pairs.split()
    return {character: f"\\{command}" for character, command in zip(words[::2], words[1::2])}


_MORE_RELATIONS = _commands(
    "≅ cong ⊃ supset ⊇ supseteq ↔ leftrightarrow ⇐ Leftarrow ↑ uparrow ↓ downarrow ∥ parallel ∣ mid ∋ ni "
    "⟶ longrightarrow ⟹ Longrightarrow ⟺ Longleftrightarrow ≽ succcurlyeq ≼ preccurlyeq ≲ lesssim ≳ gtrsim"
)
_MORE_SYMBOLS = _commands(
    "ϕ phi ϵ epsilon √ surd ✓ checkmark □ square ∎ blacksquare ■ blacksquare ∴ therefore ∵ because ∠ angle "
    "△ triangle ℏ hbar ℵ aleph ∙ bullet ‡ ddagger ∮ oint ∬ iint ⋃ bigcup ⋂ bigcap"
)
# The command for each character. Where there are several, it is the first that the reader of LaTeX lists.
COMMANDS = {
    character: command for command, character in reversed(command_tables.CHARACTERS.items()) if not character.isascii()
}
COMMANDS |= _MORE_RELATIONS | _MORE_SYMBOLS | _commands("φ varphi ε varepsilon ‖ Vert")
_MATH = COMMANDS | {
    "−": "-",
    "∗": "*",
    "{": r"\{",
    "}": r"\}",
    "\\": r"\backslash",
    "^": r"{\wedge}",
    "~": r"{\sim}",
    "%": r"\%",
    "$": r"\$",
    "#": r"\#",
    "&": r"\&",
    "_": r"\_",
    "°": r"{}^{\circ}",
    "″": "{}''",
    "µ": r"\mu",
    "∆": r"\Delta",
    "·": r"\cdot",
    "ο": "o",
    "✗": r"\times",
    "∕": "/",
    "⁄": "/",
    "⊺": r"\top",
    **{greek: rf"\mathrm{{{latin}}}" for greek, latin in zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX")},
    **{double: rf"\mathbb{{{latin}}}" for double, latin in zip("ℂℕℙℚℝℤ𝔼", "CNPQRZE")},
    "𝟏": r"\mathbf{1}",
    "𝟎": r"\mathbf{0}",
}
_KINDS = {
    **dict.fromkeys([*command_tables.OPERATORS.values(), "+", "−"], "binary"),
    **dict.fromkeys([*command_tables.RELATIONS.values(), *_MORE_RELATIONS, "=", ":"], "relation"),
    **dict.fromkeys(command_tables.BIG_OPERATORS.values(), "large"),
    **dict.fromkeys(",;", "comma"),
    "|": "symbol",
}

# Text commands that hold in the OT1 font encoding as in T1.
_TEXT = {
    **{character: f"\\{character}" for character in "%#&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "$": r"\ensuremath{\$}",
    '"': "''",
    "`": r"\textasciigrave{}",
    "[": "{[}",
    "]": "{]}",
    "“": "``",
    "”": "''",
    "‘": "{`}",
    "’": "'",
    "–": "--{}",
    "—": "---{}",
    "‐": "-",
    "‑": "-",
    "\u00a0": "~",
    "\u2009": r"\,",
    "\u202f": r"\,",
    "\u2003": r"\quad{}",
    "¡": "!`",
    "¿": "?`",
    **{
        character: f"{command}{{}}"
        for character, command in _commands(
            "ß ss æ ae Æ AE œ oe Œ OE ø o Ø O ł l Ł L ı i … dots § S ¶ P £ pounds € texteuro ¥ textyen ¢ textcent "
            "© textcopyright ® textregistered ™ texttrademark ‰ textperthousand • textbullet"
        ).items()
    },
    **{
        character: rf"\UseTextSymbol{{T1}}{{{command}}}"
        for character, command in _commands(
            "« guillemotleft » guillemotright „ quotedblbase ‚ quotesinglbase ð dh Ð DH þ th Þ TH đ dj Đ DJ"
        ).items()
    },
}
_ACCENTS = {
    **{chr(0x300 + offset): f"\\{command}" for offset, command in enumerate("`'^~==u.\"")},
    **_commands("\u030a r \u030b H \u030c v \u0327 c \u0323 d \u0331 b \u0328 UseTextAccent{T1}{\\k}"),
}
_MATH_ACCENTS = _commands("\u0302 hat \u0303 tilde \u0304 bar \u0305 bar \u0307 dot")
_POSITIONS = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}
# The scripts, fractions, spaces and ligatures that are set from their parts.
_DECOMPOSED = re.compile("[\u00a0-\u20ff\u2153-\u215e\u2c7c\ufb00-\ufb04]")
_NOT_PLAIN = re.compile(r"(?s).[\u0300-\u036f]+|[^A-Za-z0-9 .,:;!?()/*+=@'-]|-(?=-)|,(?=,)")
_OPENING_QUOTE = re.compile(r"""(?<![^ (])"(?=\w)|(?<=[ (])'(?=\w)""")
# Control characters could drive a terminal, and direction overrides could make a line read as another.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
NO_GLYPH = r"\deriveunset"


def printable(text: str) -> str:
    """The text with each control character replaced by a space or by its code point."""
    return _CONTROLS.sub(lambda control: " " if control[0].isspace() else _code_point(control[0]), text)


def _code_point(character: str) -> str:
    return f"[U+{ord(character):04X}]"


def kind_of(character: str) -> str:
    """The kind of glyph that a character makes in a formula."""
    if character in _KINDS:
        return _KINDS[character]
    if character.isalpha() and (character.isascii() or character in COMMANDS):
        return "letter"
    return "symbol" if math_command(character) else "text"


def math_command(character: str) -> str | None:
    """The LaTeX for a character in a formula; None if it can only be set as text."""
    return _MATH.get(character) or (character if character in "()[]/|!?.,;:+=<>@*-" or _is_plain(character) else None)


def _is_plain(character: str) -> bool:
    return character.isascii() and character.isalnum()


def has_latex_glyph(character: str) -> bool:
    return _cluster_latex(character) is not None


def latex_text(text: str) -> str:
    """Text for pdflatex. A character that it has no glyph for is shown by its code, and stays in the source."""

    def escaped(match: re.Match[str]) -> str:
        return _cluster_latex(match[0]) or "".join(
            _cluster_latex(part) or f"{NO_GLYPH}{{{part}}}{{{_code_point(part)}}}" for part in match[0]
        )

    curled = _OPENING_QUOTE.sub(lambda quote: "“" if quote[0] == '"' else "‘", printable(text))
    return _NOT_PLAIN.sub(escaped, curled)


@lru_cache(maxsize=4096)
def _cluster_latex(cluster: str) -> str | None:
    """A character with its combining marks, as LaTeX text; None if pdflatex has no glyph for it."""
    if cluster in _TEXT:
        return _TEXT[cluster]
    if cluster in "-,":
        # The braces keep two of them from becoming one dash or quotation mark.
        return cluster + "{}"
    if len(cluster) == 1 and cluster.isascii():
        return cluster
    if cluster in _MATH:
        return rf"\ensuremath{{{'{}' + chr(39) if cluster == '′' else _MATH[cluster]}}}"
    base, *marks = list(unicodedata.normalize("NFD", cluster))
    if base in COMMANDS and len(marks) == 1 and marks[0] in _MATH_ACCENTS:
        return rf"\ensuremath{{{_MATH_ACCENTS[marks[0]]}{{{COMMANDS[base]}}}}}"
    if marks:
        if not _is_plain(base) or len(marks) > 1 or marks[0] not in _ACCENTS:
            return None
        return f"{_ACCENTS[marks[0]]}{{{base}}}"
    if not _DECOMPOSED.match(cluster):
        return None
    tag = unicodedata.decomposition(cluster).partition(" ")[0]
    decomposed = unicodedata.normalize("NFKC", cluster)
    top, _, bottom = decomposed.partition("⁄")
    if tag == "<fraction>" and bottom:
        return rf"\ensuremath{{\tfrac{{{top}}}{{{bottom}}}}}"
    if tag not in (*_POSITIONS, "<compat>"):
        return None
    parts = [_cluster_latex(part) for part in decomposed if part != cluster]
    if not parts or None in parts:
        return None
    return f"{_POSITIONS.get(tag, '')}{{{''.join(filter(None, parts))}}}"
