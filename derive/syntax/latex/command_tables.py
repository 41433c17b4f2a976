"""What LaTeX's commands stand for. Keys keep their backslash."""

from __future__ import annotations

from derive.core.names import GREEK


def _commands(pairs: str) -> dict[str, str]:
    words = pairs.split()
    return {f"\\{command}": meaning for command, meaning in zip(words[::2], words[1::2])}


def _set(words: str) -> frozenset[str]:
    return frozenset(f"\\{word}" for word in words.split())


# Letters, as Unicode.
LETTERS = {f"\\{word}": letter for word, letter in GREEK.items() if word != "omicron"} | _commands(
    "varepsilon ε vartheta ϑ varphi φ varrho ϱ varsigma ς varpi ϖ ell ℓ"
)
RELATIONS = _commands(
    "le ≤ leq ≤ leqslant ≤ ge ≥ geq ≥ geqslant ≥ lt < gt > ne ≠ neq ≠ approx ≈ equiv ≡ sim ∼ simeq ≃ propto ∝ "
    "ll ≪ gg ≫ succeq ⪰ preceq ⪯ succ ≻ prec ≺ triangleq ≜ in ∈ notin ∉ subset ⊂ subseteq ⊆ "
    "to → rightarrow → leftarrow ← gets ← mapsto ↦ Rightarrow ⇒ implies ⇒ Leftrightarrow ⇔ iff ⇔ mid | perp ⊥"
)
OPERATORS = _commands(
    "cdot ⋅ times × ast ∗ star ⋆ div ÷ pm ± mp ∓ odot ⊙ circ ∘ oslash ⊘ otimes ⊗ oplus ⊕ cup ∪ cap ∩ "
    "setminus ∖ land ∧ wedge ∧ lor ∨ vee ∨"
)
BIG_OPERATORS = _commands("sum ∑ prod ∏ int ∫")
OTHERS = _commands(
    "top ⊤ intercal ⊤ dagger † prime ′ partial ∂ nabla ∇ infty ∞ forall ∀ exists ∃ neg ¬ lnot ¬ emptyset ∅ "
    "dots … ldots … cdots ⋯ vdots ⋮ ddots ⋱"
)
DELIMITERS = _commands(
    "{ { } } lbrace { rbrace } lbrack [ rbrack ] langle ⟨ rangle ⟩ | ‖ Vert ‖ lVert ‖ rVert ‖ vert | lvert | rvert | "
    "lfloor ⌊ rfloor ⌋ lceil ⌈ rceil ⌉"
)
# Every command that is one character.
CHARACTERS = LETTERS | RELATIONS | OPERATORS | BIG_OPERATORS | OTHERS | DELIMITERS

# Commands of one argument. An accent gives the ending of a name: \hat y is y_hat.
ACCENTS = _commands("hat hat widehat hat tilde tilde widetilde tilde bar bar overline bar dot dot ddot ddot vec vec")
FONTS = _commands(
    "mathbf bold boldsymbol bold bm bold pmb bold mathrm upright mathsf sans mathtt mono mathit italic "
    "mathcal script mathscr script mathbb double mathds double mathbbm double"
)
TEXT = _set("text textrm textit textbf textsf texttt mbox operatorname")
FRACTIONS = _set("frac dfrac tfrac cfrac")

# Operator names that LaTeX itself defines.
FUNCTIONS = _set(
    "exp log ln lg sin cos tan cot sec csc arcsin arccos arctan sinh cosh tanh det max min arg sup inf lim Pr"
)
SPACES = _set("quad qquad enspace thinspace , ; : ! >") | {"\\ ", "\\\n", "~"}
# These change how the next delimiter or the formula looks, and not what it means.
SIZES = _set("left right middle") | {
    f"\\{size}{side}" for size in ("big", "Big", "bigg", "Bigg") for side in ("", "l", "r", "m")
}
STYLES = _set("displaystyle textstyle scriptstyle limits nolimits nonumber notag allowbreak")

# Environments, with the brackets that each matrix has.
MATRICES = {"matrix": "", "smallmatrix": "", "array": "", "bmatrix": "[]", "pmatrix": "()", "vmatrix": "||"}
ALIGNMENTS = frozenset(
    name + star
    for name in ("align", "aligned", "equation", "eqnarray", "gather", "gathered", "split", "multline", "flalign")
    for star in ("", "*")
)
