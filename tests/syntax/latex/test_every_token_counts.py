"""To change, insert or delete a mathematical token changes what a formula is read as, or has it refused."""

# ruff: noqa: E501

import os
import random
import re

import pytest

import derive
from derive.syntax.latex.latex_tokens import tokenize
from tests.syntax.latex.test_reader import READINGS, claim, rows

ROUNDS = int(os.environ.get("DERIVE_FUZZ_ROUNDS", "600"))
CORPUS = [row[0] for row in rows(READINGS)]
# No two of these mean the same, and none is a second spelling of something in the formulas.
TOKENS = [
    r"a",
    r"b",
    r"c",
    r"u",
    r"w",
    r"v",
    r"y",
    r"A",
    r"X",
    r"n",
    r"i",
    r"j",
    r"0",
    r"2",
    r"3",
    r"7",
    r"\eta",
    r"\pi",
    r"+",
    r"-",
    r"/",
    r"=",
    r"<",
    r"\ge",
    r"!",
    r"^",
    r"_",
    r"(",
    r")",
    r"|",
    r",",
    r"\sqrt",
    r"\log",
    r"\sum",
    r"\hat",
    r"\pm",
    r"\approx",
]
# Spacing, sizes, fonts, rows and braces are layout, and prose and labels are no mathematics.
LAYOUT = re.compile(
    r"\\(?:text|tag|label|begin|end)\{[^}]*\}(?:\{r\})?|\\\\(?:\[.*?\])?|\\(?:left|right)\.|[\s&{}~]|\\[,;! ]|\\q?quad"
    r"|\\(?:left|right|Big|limits|nonumber|math[a-z]+|bm|bf|vec|operatorname\*?|underbrace|substack)(?![a-z])"
)
# The edits that truly change nothing. Each pattern matches the formula without its layout, with the edit as «old→new».
HARMLESS = {
    "a plus sign where a sign may stand": r"«0?→\+»|«\+→»-|«\+→»\+",
    "punctuation that closes a row": r"«[.,]?→,?»(\(\d[\d.]*\))?($|[=<]|\\[lg]e|b\.$)",
    "the number of an equation": r"\([\d.]*«[\d.]?→[\dA-Z]?»[\d.]*\)($|[-+=<]|\\[lg]e)",
    "a label on a relation": r"\\overset\(?\w?«[!\w]?→\w?»\w?\)?=",
    "a name or a bracket in a remark": r"^a\\overset\(i\)=b(«b?→(\\?\w*|[(),])»b?\.|b?«\.?→[()]»b?\.?)$",
    "a zero that pads a numeral": r"«→0»[\d.]|\.\d*«→0»|«0→»\.",
    "a dot between factors": r"«(\\cdot|·)→»",
    "the 1 before the square brackets of an indicator": r"«1→\+?»\[",
    "a first side that a row repeats": r"^a=b«a→»=",
    "an upper limit that the vector implies": r"\^«[nd]→»",
    "a comma between two indices": r"_[\w:]«(,→|→,)»\w",
    "a prime that is raised or not": r"«\^→»\\prime|«→\^»'",
    "another spelling of a name or of a function's value": r"W«(_→|\^→_)»|x«\^→»\(i\)",
    "a comma between blocks": r"^\[X\^T«→,»1",
    "a relation that ends a row and starts the next": r"«[.,]?→(=|<)»\1",
}
FORMS = {
    "S": r"S+S S-S aS S\cdot~S \frac{S}{S} (S)^2 \sqrt{S} \log(S) e^{S} |S| V^T~(V) \|V\| \phi(S) \max(S,S) L(V) "
    r"\operatorname{tr}(M) \sum_{i=1}^n~y_i~(S+r_i) \prod_{j=2}^d~(w_j-S) \frac{\partial}{\partial~u}(S) "
    r"\left.~S~\right|_{u=S} \underbrace{S}_{\text{term}} \mathbf{1}[S>S] \min_{u}~(u^2+S)",
    "V": r"V+V V-V (S)~V M~(V) V\odot~V \nabla_w~(S) \sigma(V) Xy",
    "M": r"M+M (M)^T (M)^{-1} (M)~(M) (V)~v^T XX^T",
}
LEAVES = {"S": r"a b c u \eta 2 35 0.7 w_2 A_{12} z", "V": "w v p", "M": "A B"}
TAILS = [
    r"~",
    r"~",
    r".",
    r",",
    r"\quad~(3)",
    r"\qquad~(2.1)",
    r"\tag{4}",
    r"&&\text{(by~hand)}",
    r"\quad\text{chain~rule}",
]
# What an author may put after a formula, none of which can be left out.
MATTER = [
    r"2",
    r"c",
    r"-c=u",
    r"c=u",
    r"(a>0)",
    r"(c)",
    r"\text{and}~c=u",
    r"\text{if}~a>0",
    r"\text{for~all}~a",
    r"\text{(as~}a=0)",
    r"\text{if~a~is~small}",
]


def expression(generator, kind, depth):
    if depth == 0 or generator.random() < 0.2:
        return generator.choice(LEAVES[kind].split())
    form = generator.choice(FORMS[kind].split()).replace("~", " ")
    return re.sub("[SVM]", lambda part: expression(generator, part[0], depth - 1), form)


def display(generator):
    """A chain of one to three rows, each with what may close a row."""
    kind, count = generator.choice("SSSVM"), generator.randint(1, 3)
    signs = ["=", "=", r"\quad +"] + ["<", r"\le"] * (kind != "M")
    starts = [f"{expression(generator, kind, 1)} &=", *[f"&{generator.choice(signs)}" for _ in range(count - 1)]]
    lines = [f"{start} {expression(generator, kind, 2)} {generator.choice(TAILS)}" for start in starts]
    return r" \\ ".join(lines).replace("~", " ")


def reading(latex):
    try:
        return claim(f"${latex} $")
    except derive.SheetError:
        return None


def formulas(generator):
    """Formulas that are read, with their readings."""
    count = 0
    while count < ROUNDS:
        latex = generator.choice(CORPUS) if generator.random() < 0.5 else display(generator)
        if read := reading(latex):
            count += 1
            yield latex, read


def edit(generator, latex):
    """The formula with one token changed, inserted or deleted, and a description of that."""
    masked = LAYOUT.sub(lambda layout: " " * len(layout[0]), latex)
    token = generator.choice([token for token in tokenize(masked) if token.kind != "space"])
    other = generator.choice([text for text in TOKENS if text != token.text])
    old, new = generator.choice([(token.text, other), (token.text, ""), ("", other)])
    start = token.offset + (len(token.text) if not old and generator.random() < 0.5 else 0)
    before, after = latex[:start], latex[start + len(old) :]
    # A space keeps a command apart from a letter after it.
    put = " " * bool(re.search(r"\\[a-zA-Z]+$", before)) + new + " " * new.startswith("\\")
    return before + put + after, f"{masked[:start]}«{old}→{new}»{masked[start + len(old) :]}".replace(" ", "")


def test_no_mathematical_token_is_dropped():
    generator, silent, changed = random.Random(3), [], 0
    for latex, read in formulas(generator):
        mutant, description = edit(generator, latex)
        found = reading(mutant)
        changed += found not in (None, read)
        if found == read and not any(re.search(pattern, description) for pattern in HARMLESS.values()):
            silent.append(f"{description}   in   {mutant}")
    assert not silent, "\n".join(silent)
    assert changed > ROUNDS // 20


@pytest.mark.parametrize("gap", [r"\quad", r", \qquad", "&&", r"\hspace{2em}", r"\;\;\;", r"\\"])
def test_what_is_set_apart_after_a_formula_is_neither_dropped_nor_glued_on(gap):
    generator = random.Random(gap)
    for (latex, _), _ in zip(formulas(generator), range(ROUNDS // 12)):
        whole = latex.removesuffix(r"\\") + f" {gap} " + generator.choice(MATTER).replace("~", " ")
        # Only a formula with no relation can go on into one.
        assert reading(whole) is None or "ceq" in latex, whole
