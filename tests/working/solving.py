"""Short ways to a solution and to its printed lines."""

from derive.calculus.derived import Derived
from derive.evaluate.rounding import Precision
from derive.language.reader import parse
from derive.language.unparse import unparse
from derive.render.formats import render
from derive.working.solution import Solution
from tests.working.audit import worked_steps


def solve(text, places=4, **options):
    return Solution(Derived(parse(text)), Precision(places), **options)


def verdicts(text, **options):
    return [outcome.verdict for outcome in solve(text, **options).checks]


def printed(text, kind="solve", **options):
    """The report as text, with each run of white space as one space."""
    return " ".join(render([solve(text, **options).report(kind)], "txt", width=400).decode().split())


def lines(text, places=4):
    """Each chain of the worked solution, in the sheet language."""
    chains = [step for step in worked_steps(solve(text, places).report()) if step.start is not None]
    return [
        unparse(step.start) + "".join(f" {link.relation} {unparse(link.node)}" for link in step.links)
        for step in chains
    ]
