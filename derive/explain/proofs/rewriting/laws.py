"""The table of named rewrites, and how one is applied throughout a line."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from operator import is_

from derive.algebra.written import PRODUCTS, SUMS, heads_in, is_sum, joined, key, product, summands
from derive.core import build
from derive.core.operations import SPREADING
from derive.core.steps import Phrase
from derive.core.tree import Node
from derive.explain.proofs.rewriting import block_laws as blocks
from derive.explain.proofs.rewriting import entry_laws as entries
from derive.explain.proofs.rewriting import function_laws as functions
from derive.explain.proofs.rewriting import kronecker_laws as kron
from derive.explain.proofs.rewriting import matrix_laws as matrix
from derive.explain.proofs.rewriting import scalar_laws as scalar
from derive.explain.proofs.rewriting import sum_laws as sums
from derive.explain.proofs.rewriting import trace_laws as traces
from derive.explain.proofs.rewriting import vector_laws as vectors
from derive.explain.proofs.rewriting.aim import Aim

POWERS = (*PRODUCTS, "pow")


@dataclass(frozen=True, eq=False)
class Law:
    reason: str | Phrase
    # The operations, or functions, at which it is tried; all, if there are none.
    heads: tuple[str, ...]
    rewrite: Callable[[Node, Aim], Node | None]
    # The reason when the step is read from its result to its start, if that is another.
    backwards: str = ""
    cost: float = 1
    # Whether nothing is lost by taking it at once, so that the search need not try the others first.
    is_eager: bool = False
    # Whether it may share a line with another such step.
    is_minor: bool = False
    # Whether its result may lack a value where its start has one.
    is_partial: bool = False
    # Whether it goes inside inverses, denominators and the arguments of functions.
    is_deep: bool = True
    # The name whose definition it puts in. The brackets then stay, for the reader to see.
    opens: str | Node = ""
    # Whether it is bare arithmetic. Any other law would be circular as the whole proof of a claim.
    is_basic: bool = False
    # A step that is shown on the way, from the same start.
    first: Law | None = None
    # The variables that a part must have for it to apply there.
    needs: frozenset[Node] = frozenset()
    # Whether it makes a product vanish, so that read backwards it brings that in from nowhere.
    erases: bool = False


def _tidying(reason: str, heads: tuple[str, ...], rewrite: Callable[[Node, Aim], Node | None], back: str = "") -> Law:
    return Law(reason, heads, rewrite, back, cost=0.5, is_eager=True, is_minor=True)


def _penrose(reason: str, *rules: str) -> Law:
    return Law(reason, PRODUCTS, matrix.penrose(*rules), cost=0.5, is_eager=True, is_basic=True)


_LENGTHENED = Law("the Penrose equation A†AA† = A†", PRODUCTS, matrix.penrose("P = P A P"))
_COFACTORS = Law("cofactor expansion", ("det",), blocks.cofactors)
_OUT, _FACTOR = "multiply out", "factorise"
_LISTED = ("matrix", "vcat", "hcat")
_OF_KRONECKER = {
    "transpose": "(A ⊗ B)ᵀ = Aᵀ ⊗ Bᵀ",
    "inv": "(A ⊗ B)⁻¹ = A⁻¹ ⊗ B⁻¹",
    "tr": "tr(A ⊗ B) = tr(A) tr(B)",
    "det": "the determinant of a Kronecker product",
}
LAWS = (
    Law("a matrix times its inverse is I", PRODUCTS, matrix.cancel_inverses, cost=0.5, is_eager=True, is_basic=True),
    _penrose("the Penrose equation AA†A = A", "A P A = A"),
    _penrose("the Penrose equation A†AA† = A†", "P A P = P"),
    _penrose("the Penrose equation AA†A = A, transposed", "A' P' A' = A'"),
    _penrose("the Penrose equation A†AA† = A†, transposed", "P' A' P' = P'"),
    _penrose("the Penrose equation (AA†)ᵀ = AA†", "A' A P = A' P' A'", "A P P' = P' A' P'", "P P' A' = P A P"),
    _penrose("the Penrose equation (A†A)ᵀ = A†A", "P A A' = A' P' A'", "P' P A = P' A' P'", "A' P' P = P A P"),
    _tidying("the transpose of a product", ("transpose",), matrix.transpose_of(*PRODUCTS)),
    _tidying("(Aᵀ)ᵀ = A", ("transpose",), matrix.transpose_of("transpose")),
    _tidying("a diagonal matrix is symmetric", ("transpose",), matrix.transpose_of("eye", "diag")),
    _tidying("(A⁻¹)ᵀ = (Aᵀ)⁻¹", ("transpose",), matrix.transpose_of("inv")),
    Law("the Penrose equations are symmetric in A and A†", ("pinv",), matrix.inverse_of_inverse, is_basic=True),
    Law("row rank equals column rank", ("rank",), matrix.rank_of_transpose),
    _tidying("I⁻¹ = I", ("inv",), lambda node, aim: node.args[0] if node.args[0].op == "eye" else None),
    _tidying("(A⁻¹)⁻¹ = A", ("inv",), matrix.inverse_of_inverse),
    _tidying("𝟏ᵀ𝟏 counts the entries", PRODUCTS, matrix.count_ones),
    _tidying("the trace of the identity", ("tr",), traces.trace_of_identity),
    _tidying("a scalar is its own trace", ("tr",), traces.trace_of_scalar),
    _tidying("transpose the rows and columns", ("transpose",), blocks.transpose),
    _tidying("compare the entries", _LISTED, blocks.recognise),
    Law("the indicator is 1 in one term, and 0 in all the others", ("fold",), sums.sift, cost=0.5, is_eager=True),
    _tidying("the exponent is 1 in one factor, and 0 in all the others", ("fold",), sums.sift_product),
    Law(
        "a true condition counts as 1, a false one as 0",
        ("compare", "logic"),
        sums.decide,
        cost=0.5,
        is_eager=True,
        is_basic=True,
    ),
    Law("a⁰ = 1 and a¹ = a", ("pow",), functions.plain_power, cost=0.5, is_eager=True, is_basic=True),
    Law(
        "opposite values of the index cancel in pairs",
        ("fold",),
        sums.cancel_in_pairs,
        cost=0.5,
        is_eager=True,
        is_basic=True,
    ),
    Law("sin² + cos² = 1", SUMS, functions.pythagoras, cost=0.5, is_eager=True),
    _tidying("det(I) = 1", ("det",), traces.determinant_of("eye")),
    _tidying("det(Aᵀ) = det(A)", ("det",), traces.determinant_of("transpose")),
    _tidying("det(A⁻¹) = 1/det(A)", ("det",), traces.determinant_of("inv")),
    _tidying("log and exp undo each other", ("log", "exp"), functions.exp_and_log_cancel),
    _tidying("‖0‖ = 0", ("norm",), functions.at_zero),
    _tidying("0² = 0", ("pow",), functions.at_zero),
    _tidying("exp(0) = 1", ("exp",), functions.at_zero),
    _tidying("take the entry", ("index",), entries.take_entry),
    _tidying("the square of a root", POWERS, scalar.square_of_root),
    Law("cancel", PRODUCTS, scalar.cancel, "multiply above and below by the same", 0.5, True, True, is_basic=True),
    Law("cancel", PRODUCTS, scalar.cancel_in_each_term, "multiply above and below by the same", 0.5, is_basic=True),
    Law("collect like terms", SUMS, scalar.collect, "split terms", 0.5, True, True),
    Law("collect like terms", SUMS, scalar.collect_multiples, "split terms", 0.5, is_basic=True),
    Law("a scalar is its own transpose", SUMS, matrix.collect_transposes, cost=0.5, is_eager=True, is_basic=True),
    Law("factor out", SUMS, matrix.factor_beside_inverse, _OUT, cost=0.5, is_eager=True, is_basic=True),
    Law("the deviations from a mean sum to 0", ("fold",), sums.deviations, cost=0.5, is_eager=True),
    Law(_OUT, POWERS, scalar.multiply_out_around, _FACTOR, cost=0.9, is_deep=False, is_basic=True),
    Law(_OUT, POWERS, scalar.multiply_out, _FACTOR, is_deep=False, is_basic=True),
    Law(_OUT, POWERS, scalar.multiply_out, _FACTOR, cost=1.3, is_basic=True),
    Law("‖v‖² = vᵀv", ("pow",), matrix.squared_norms, cost=0.5, is_basic=True),
    Law("‖A‖² = tr(AᵀA)", ("pow",), matrix.frobenius_norm),
    Law("‖v‖² = vᵀv", ("norm",), matrix.norm_as_root, is_basic=True),
    Law("a scalar is its own transpose", PRODUCTS, matrix.scalar_transposed, is_minor=True, is_basic=True),
    Law("transpose each term", ("transpose",), matrix.transpose_of(*SUMS), cost=0.8, is_basic=True),
    Law("the transpose of a product", ("matmul",), matrix.gather_transposes, is_basic=True),
    Law("det(A) det(B) = det(AB)", POWERS, traces.gather_determinants, is_basic=True),
    Law("factor out an exponential", SUMS, functions.factor_exponential, _OUT, is_basic=True),
    Law("the inverse of a product", ("inv",), matrix.inverse_of_product, is_partial=True),
    Law("write out the power", ("matpow",), matrix.written_power, "write as a power", 0.5, is_basic=True),
    Law("a matrix of ones is 𝟏𝟏ᵀ", ("ones",), matrix.outer_ones, cost=0.5),
    Law("linearity of the trace", ("tr",), traces.linear_trace, cost=0.7),
    Law("the trace is cyclic", ("tr",), traces.cyclic_trace),
    Law("tr(Aᵀ) = tr(A)", ("tr",), traces.transposed_trace),
    Law("det(AB) = det(A) det(B)", ("det",), traces.determinant_of_product),
    Law("det(cA) = cⁿ det(A)", ("det",), traces.determinant_of_multiple),
    Law("factor out", ("det",), traces.factor_in_determinant, _OUT, is_partial=True),
    Law("Sylvester’s identity, det(I + UV) = det(I + VU)", ("det",), traces.sylvester),
    Law(
        "expand the determinant",
        ("det",),
        blocks.determinant,
        is_eager=True,
        is_minor=True,
        is_basic=True,
        first=_COFACTORS,
    ),
    Law("(A ⊗ B)(C ⊗ D) = AC ⊗ BD", PRODUCTS, kron.mixed_product, cost=0.5),
    Law("(Bᵀ ⊗ A) vec(X) = vec(AXB)", PRODUCTS, kron.times_vec, cost=0.5),
    Law("vec(A)ᵀ vec(B) = tr(AᵀB)", ("matmul",), kron.inner_product),
    Law("I ⊗ I = I", ("kron",), kron.of_identities, cost=0.5),
    Law("⊗ is linear in each factor", ("kron",), kron.linearity),
    Law("vec is linear", ("vec",), kron.linearity),
    *[Law(reason, (op,), kron.of_each_factor, cost=0.5) for op, reason in _OF_KRONECKER.items()],
    Law("invert between the orthogonal factors", ("inv",), matrix.inverse_in_basis, cost=0.5, is_eager=True),
    Law("the Sherman–Morrison formula", ("inv",), matrix.sherman_morrison, cost=1.5, is_partial=True),
    Law("the pseudo-inverse at full rank", ("pinv",), matrix.full_rank_formula),
    Law("the Penrose equation (AA†)ᵀ = AA†", PRODUCTS, matrix.penrose("P' A' = A P")),
    Law("the Penrose equation (A†A)ᵀ = A†A", PRODUCTS, matrix.penrose("A' P' = P A")),
    Law("the Penrose equation (A†A)ᵀ = A†A", PRODUCTS, matrix.annihilated("A' P' P"), first=_LENGTHENED),
    Law("the Penrose equation (AA†)ᵀ = AA†", PRODUCTS, matrix.annihilated("P P' A'"), first=_LENGTHENED),
    Law("column i of a matrix M is Meᵢ", ("index",), entries.column_as_product, is_basic=True),
    Law("the columns are orthonormal", PRODUCTS, entries.orthonormal_columns, cost=0.5, is_eager=True, is_basic=True),
    Law("column i of a matrix M is Meᵢ", PRODUCTS, entries.pick_column, cost=0.4, is_basic=True),
    Law("diagonal matrices combine entry by entry", PRODUCTS, entries.join_diagonals, cost=0.5, is_basic=True),
    _tidying("a diagonal matrix scales eᵢ by its entry i", PRODUCTS, entries.scale_unit_vector),
    Law("a squared norm adds up over the blocks", ("pow",), blocks.squared_norm, cost=0.4, is_basic=True),
    _tidying("vᵀv = ‖v‖²", PRODUCTS, matrix.inner_as_norm),
    _tidying("both hold just when the tighter one does", PRODUCTS, sums.tighter_bound),
    Law("count the terms that are 1", ("fold",), sums.count, cost=0.5, is_eager=True),
    Law("multiply rows by columns", PRODUCTS, blocks.multiply, cost=0.5, is_eager=True, is_basic=True),
    Law("entry by entry", (*SUMS, *PRODUCTS), blocks.combine, is_basic=True),
    Law("add the diagonal entries", ("tr",), blocks.trace, is_eager=True, is_minor=True, is_basic=True),
    Law("factor out at both ends", SUMS, matrix.factor_both_ends, _OUT, cost=0.5, is_basic=True),
    Law("‖cv‖ = |c| ‖v‖", ("norm",), matrix.norm_of_multiple),
    Law("aᵇ = exp(b log a)", ("pow",), functions.power_as_exponential, is_partial=True),
    Law(_OUT, ("pow",), scalar.multiply_out_base, _FACTOR, is_basic=True),
    Law("factor out", SUMS, scalar.common_factor, _OUT, cost=0.7, is_basic=True),
    Law("factor out", SUMS, matrix.common_matrix, _OUT, cost=0.7, is_basic=True),
    Law(_FACTOR, ("div",), scalar.factor_to_cancel, _OUT, is_basic=True),
    Law("add and subtract", PRODUCTS, matrix.complete_beside_inverse, "collect like terms", is_basic=True),
    Law("the addition formulas", ("sin", "cos"), functions.angle_sum),
    Law("a power of a power", ("pow",), functions.power_of_power, is_partial=True),
    Law("the sum telescopes", ("fold",), sums.telescope, is_basic=True),
    Law("take the product factor by factor", ("fold",), sums.product_of_each, cost=2.5, is_basic=True),
    Law("the matrix is diagonal", ("tr", "det"), entries.of_diagonal),
    Law("put over a common denominator", SUMS, scalar.common_denominator, "split the fraction", 1.2, is_basic=True),
    Law("split the fraction", ("div",), scalar.split_fraction, "put over a common denominator", 1.5, is_basic=True),
    Law("the log of a product", ("log",), functions.log_of_product, cost=0.6, is_partial=True),
    Law("log 1 = 0", ("log",), functions.log_of_one, cost=0.3, is_basic=True),
    Law("the log of a power", ("log",), functions.log_of_power, cost=0.5, is_minor=True, is_partial=True),
    Law("exp(a + b) = exp(a) exp(b)", ("exp",), functions.exp_of_sum),
    Law("exp(a + b) = exp(a) exp(b)", POWERS, functions.product_of_exps),
    Law("add the exponents", PRODUCTS, functions.product_of_powers, "split the power"),
    Law("multiply above and below by an exponential", ("div",), functions.clear_exponential, is_basic=True),
    Law("linearity of sums", ("fold",), sums.linearity_around, cost=0.7, is_basic=True),
    Law("linearity of sums", ("fold",), sums.linearity, is_basic=True),
    Law("take the factor into the sum", POWERS, sums.factor_in, "take the factor out of the sum", 1.5, is_basic=True),
    Law("ΣᵢΣⱼ AᵢⱼBᵢⱼ = tr(ABᵀ)", ("fold",), entries.as_trace),
    Law("the function acts entry by entry", ("fold",), vectors.as_vector, cost=0.3, is_eager=True, is_basic=True),
    Law(
        "write the sum with matrices",
        ("fold",),
        vectors.as_matrices,
        "write the product as a sum",
        1.2,
        is_basic=True,
        first=Law("read each term from a vector", ("fold",), vectors.name_entries, "take the entry"),
    ),
    Law("(Aᵀ)† = (A†)ᵀ", ("pinv",), matrix.pseudo_inverse_of_transpose, is_minor=True),
    Law("swap the sums", ("fold",), sums.swap, is_basic=True),
    Law("add and subtract", SUMS, sums.add_and_subtract, "cancel", cost=0.1),
    Law("split off the first term", ("fold",), sums.split_off(0), "take the first term into the sum", is_basic=True),
    Law("split off the last term", ("fold",), sums.split_off(1), "take the last term into the sum", is_basic=True),
    Law("shift the index", ("fold",), sums.shift, is_basic=True),
    Law("each entry is a row times a column", ("matmul",), entries.rows_times_columns, is_basic=True),
    Law("a matrix times a vector combines its columns", PRODUCTS, entries.combine_columns, is_basic=True),
)
# Tried only where the claim has sums of its own, or nothing else will do.
IN_ENTRIES = Law(
    "write out in entries", (*POWERS, "tr", "index"), entries.in_entries, "read as matrices", 2.5, is_basic=True
)
# What a student does without looking ahead, in this order, once nothing is left to tidy or to put in.
ROUTINE = (
    blocks.combine,
    blocks.squared_norm,
    matrix.norm_of_multiple,
    matrix.squared_norms,
    matrix.written_power,
    functions.log_of_power,
    functions.log_of_product,
    sums.product_of_each,
    entries.column_as_product,
    scalar.collect_multiples,
    scalar.multiply_out_around,
    sums.linearity_around,
    scalar.multiply_out,
    traces.linear_trace,
    sums.linearity,
    matrix.scalar_transposed,
    entries.in_entries,
    scalar.common_denominator,
)
_TRANSPARENT = {
    *SPREADING,
    *_LISTED,
    "matmul",
    "matpow",
    "transpose",
    "norm",
    "inv",
    "pinv",
    "det",
    "tr",
    "diag",
    "kron",
    "vec",
    "apply",
}
_SEALED = ("inv", "pinv", "det", "map", "apply", "apply_each", "call", "norm")


def _places(node: Node, law: Law) -> range:
    """The arguments that a law may change."""
    if not law.is_deep and (node.op in _SEALED or node.op == "div"):
        return range(node.op == "div")
    if node.op in ("fold", "call"):
        return range(2, 3) if node.op == "fold" else range(2, len(node.args), 2)
    return range(len(node.args) if node.op in _TRANSPARENT else node.op in ("index", "reduce"))


class Rewriter:
    """Applies one law wherever it fits in a line, from the inside out."""

    def __init__(self, law: Law, aim: Aim) -> None:
        self.law, self.aim = law, aim
        self._done: dict[tuple[Node, bool], Node] = {}

    def applied(self, node: Node, is_partial: bool = False) -> Node:
        """`is_partial` marks a piece of a longer sum or product, which is rewritten as a whole."""
        if (self.law.heads and heads_in(node).isdisjoint(self.law.heads)) or not self.law.needs <= node.free.keys():
            return node
        if (node, is_partial) not in self._done:
            result = self._inside(node)
            heads = self.law.heads
            # A numerator is multiplied out where it stands.
            is_piece = is_partial or (
                not self.law.is_deep and node.op == "div" and node.is_scalar and result is not node
            )
            if not is_piece and (not heads or result.op in heads or result.function in heads):
                changed = None
                # A rewrite that would divide by 0, or give too many terms, does not apply.
                with suppress(ArithmeticError):
                    changed = self.law.rewrite(result, self.aim)
                if changed and changed.shape == node.shape and key(changed) != key(result):
                    # A law takes no credit for what mere tidying does.
                    result = result if key(changed) == key(product(result).node()) else changed
            self._done[node, is_partial] = result
        return self._done[node, is_partial]

    def _inside(self, node: Node) -> Node:
        args = list(node.args)
        family = SUMS if is_sum(node) else PRODUCTS if node.op in PRODUCTS else ()
        for place in _places(node, self.law):
            is_below = node.op == "div" and place == 1
            is_piece = args[place].op in family and node.op != "neg" and not is_below and not self.law.opens
            args[place] = self.applied(args[place], is_piece)
        if all(map(is_, args, node.args)):
            return node
        result = build.rebuild(node, args)
        if result.op == "index" and self.law.opens:
            return entries.take_entry(result, self.aim) or result
        if sums.is_sigma(result) and not product(result.args[2]).number:
            return joined([], node)
        if self.law.opens or not family:
            return result
        if family is PRODUCTS:
            # A fraction of fractions stays as it is, until something cancels.
            is_nested = node.op == "div" and any(k < 0 for _, k in product(args[1]).scalars)
            return result if is_nested else product(result).node()
        if self.aim.is_split(result):
            return result
        return joined(summands(result, self.aim.brackets), node)
