"""Whatever is typed, the reader gives a formula or a located error."""

import os
import random
import re

import derive
from derive.syntax.latex import command_tables
from derive.syntax.latex.latex_tokens import tokenize
from tests.syntax.latex.test_reader import AMBIGUOUS, READINGS, SHEET, rows

ROUNDS = int(os.environ.get("DERIVE_FUZZ_ROUNDS", "400"))
FORMULAS = [[token.text for token in tokenize(row[0])] for row in rows(READINGS) + rows(AMBIGUOUS)]
WORDS = sorted(
    {text for formula in FORMULAS for text in formula} | set(command_tables.CHARACTERS) | set("{}[]()^_'|&,.;:!é²\t")
)


def mutant(generator):
    tokens = list(generator.choice(FORMULAS))
    for _ in range(generator.randint(1, 3)):
        start = generator.randrange(len(tokens) + 1)
        other = generator.choice(FORMULAS)
        cut = generator.randrange(len(other))
        put = generator.choice(
            [[], [generator.choice(WORDS)], [other[cut]], other[cut : cut + generator.randint(1, 9)]]
        )
        tokens[start : start + generator.choice([0, 1, 1, 3])] = put
    return "".join(token + " " * bool(re.fullmatch(r"\\[a-zA-Z]+", token)) for token in tokens)


def test_tokens_lose_nothing():
    generator = random.Random(1)
    for _ in range(200):
        text = mutant(generator) + "\\"
        assert "".join(token.text for token in tokenize(text)) == text


def test_a_damaged_formula_is_read_or_refused_at_a_place_in_it():
    generator = random.Random(2)
    read = 0
    for _ in range(ROUNDS):
        line = f"prove ${mutant(generator)} $"
        try:
            derive.parse(f"{line}\n{SHEET}")
            read += 1
        except derive.SheetError as error:
            assert error.place and (error.place.line > 1 or error.place.column <= len(line)), line
    assert read > ROUNDS // 50
