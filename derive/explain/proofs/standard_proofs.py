"""Proofs from the definitions, for claims that are one case of a law which other proofs only cite.

Each is in the sheet's language, and `standard_steps.py` fits it to a claim. The first line is the claim, whose left
side binds the letters. `if` gives a condition. `any` brings in a variable and `let` a letter, with the names to choose
from. Words have mathematics in braces, and may lead to an indented chain, with each reason after a bar.
"""

from __future__ import annotations

import re

_NORM = "By definition, {norm(A, 2)} is the largest value of {norm(A*x)/norm(x)} for {x != 0}."
_CHORD = """any y like x as y z w
any t like 1 as t s
let h = function(claimed) as h q p
Write {h = whole}. Take any {x} and {y}, and {0 <= t} ≤ 1. """
_MIXED = "t*x + (1 - t)*y"


def _chord(f: str) -> str:
    return f"t*{f}(x) + (1 - t)*{f}(y)"


def _given(f: str) -> str:
    return f"  {f}({_MIXED})\n  <= {_chord(f)} | {{name({f})}} is convex"


def _weighted_sum(c: str, d: str) -> str:
    return f"""convex({c}F + {d}G)
if convex(F) and convex(G){" and c >= 0" * bool(c)}{" and d >= 0" * bool(d)}
{_CHORD}By the definition of convexity:
{_given("F")}
And:
{_given("G")}
{"Multiply by the weights, which are not negative, and add" if c or d else "Add the two inequalities"}:
  h({_MIXED})
  <= {c}({_chord("F")}) + {d}({_chord("G")})
  = t*({c}F(x) + {d}G(x)) + (1 - t)*({c}F(y) + {d}G(y)) | regroup
  = {_chord("h")} | the definition of {{name(h)}}"""


_CONVEX = [
    *[_weighted_sum(c, d) for c in ("", "c*") for d in ("", "d*")],
    f"""convex(c*F)
if convex(F) and c >= 0
{_CHORD}Then:
  h({_MIXED})
  = c*F({_MIXED}) | the definition of {{name(h)}}
  <= c*({_chord("F")}) | {{name(F)}} is convex, and {{c >= 0}}
  = {_chord("h")} | multiply out""",
    f"""convex(max(F, G))
if convex(F) and convex(G)
{_CHORD}Then:
{_given("F")}
  <= {_chord("h")} | {{name(F) <= name(h)}}, and neither weight is negative
In the same way:
{_given("G")}
  <= {_chord("h")} | {{name(G) <= name(h)}}
The bound holds for both, so it holds for the larger:
  h({_MIXED})
  <= {_chord("h")}""",
    f"""convex(outer(F))
if convex(outer) and affine(F)
{_CHORD}Then:
  h({_MIXED})
  = outer(F({_MIXED})) | the definition of {{name(h)}}
  = outer({_chord("F")}) | multiply out, and regroup
  <= t*outer(F(x)) + (1 - t)*outer(F(y)) | {{name(outer)}} is convex
  = {_chord("h")} | the definition of {{name(h)}}""",
    f"""convex(outer(F))
if convex(outer) and nondecreasing(outer) and convex(F)
{_CHORD}Then:
  h({_MIXED})
  = outer(F({_MIXED})) | the definition of {{name(h)}}
  <= outer({_chord("F")}) | {{name(F)}} is convex, and {{name(outer)}} does not decrease
  <= t*outer(F(x)) + (1 - t)*outer(F(y)) | {{name(outer)}} is convex
  = {_chord("h")} | the definition of {{name(h)}}""",
]
_MIRRORED = {"convex": "concave", "convexity": "concavity", "max": "min", "larger": "smaller", "<=": ">="}


def _concave(text: str) -> str:
    return re.sub(r"convexity|convex|max|larger|(?<!0 )<=", lambda found: _MIRRORED[found[0]], text)


def _invariance(p: str, q: str) -> list[str]:
    """For the factors `P*` and `*Q`, either of which may be missing."""

    def lines(*pairs: tuple[str, str]) -> str:
        return "\n".join(line for is_there, line in pairs if is_there)

    tests = lines((p, "if P'*P = eye(cols(P))"), (q, "if Q*Q' = eye(rows(Q)) and Q'*Q = eye(cols(Q))"))
    back, front, whole = "Q'*" * bool(q), "P'*" * bool(p), f"{p}A{q}"
    spectral = lines(
        (q, "let y = Q*x as y z w"),
        (p, f"{_NORM} An orthogonal factor keeps a vector's length:\n  norm({whole}*x)^2"),
        (p, f"  = x'*{back}A'*P'*{whole}*x | ‖v‖² = vᵀv\n  = norm(A{q}*x)^2 | {{P'*P = eye(cols(P))}}"),
        (q, f"{'Likewise, with' if p else _NORM + ' With'} {{y = Q*x}}:\n  norm(y)^2\n  = x'*Q'*Q*x | ‖v‖² = vᵀv"),
        (q, "  = norm(x)^2 | {Q'*Q = eye(cols(Q))}"),
        (whole, f"So:\n  norm({whole}*x)/norm(x)\n  = {'norm(A*y)/norm(y)' if q else 'norm(A*x)/norm(x)'}"),
        (q, "As {x} runs over all vectors but 0, so does {y}, since {x = Q'*y}."),
        (whole, "The two sides then have the same largest value, so {claim}."),
    )
    frobenius = lines(
        (whole, f"  = tr({back}A'*{front}{whole}) | the transpose of a product"),
        (p, f"  = tr({back}A'*A{q}) | {{P'*P = eye(cols(P))}}"),
        (q, "  = tr(A'*A*Q*Q') | the trace is cyclic\n  = tr(A'*A) | {Q*Q' = eye(rows(Q))}"),
    )
    return [
        f"norm({whole}, 2) = norm(A, 2)\n{tests}\nany x like cols({whole}) as x v u\n{spectral}",
        f"""norm({whole}) = norm(A)\nif matrix(A)\n{tests}
  norm({whole})^2
  = tr(({whole})'*({whole})) | the definition of the Frobenius norm
{frobenius}
  = norm(A)^2 | the definition of the Frobenius norm""",
    ]


_EIGENBASIS = """if scalar(claimed) and S' = S
let Q = eigenvectors(S) as Q V U
let l = eigenvalues(S) as itself
let L = diag(l) as Lambda D M
let c = Q'*x as c z y
any i like 1 as i j k
By the spectral theorem, {S = Q*L*Q'}, where {Q} is orthogonal and {L} has the eigenvalues on its diagonal, \
largest first. With {c = Q'*x}, so that {x = Q*c}:
  x'*S*x
  = c'*Q'*S*Q*c | {x = Q*c}
  = c'*L*c | {Q'*S*Q = L}
  = sum(l[i]*c[i]^2) | the matrix is diagonal
And:
  x'*x
  = c'*Q'*Q*c | {x = Q*c}
  = sum(c[i]^2) | {Q'*Q = eye(rows(S))}
So:"""


def _rayleigh(relation: str, end: str) -> list[str]:
    bound = f"{{l[i] {relation} l[{end}]}} and {{c[i]^2 >= 0}}"
    return [
        f"""x'*S*x/w {relation} eigenvalues(S)[{end}]\nif w = x'*x\n{_EIGENBASIS}
  claimed
  = sum(l[i]*c[i]^2)/sum(c[i]^2) | by the two lines above
  {relation} l[{end}]*sum(c[i]^2)/sum(c[i]^2) | {bound}
  = l[{end}] | cancel""",
        f"""x'*S*x {relation} eigenvalues(S)[{end}]*(x'*x)\n{_EIGENBASIS}
  claimed
  = sum(l[i]*c[i]^2) | as above
  {relation} l[{end}]*sum(c[i]^2) | {bound}
  = l[{end}]*(x'*x) | as above""",
    ]


_SVD = """let U = left_singular_vectors(A) as U P
let s = singular_values(A) as itself
let D = diag(s) as Sigma D M
let V = right_singular_vectors(A) as V Q
any i like 1 as i j k"""
_FACTORED = "Take the singular value decomposition {A = U*D*V'}, where {D} has the singular values on its diagonal."
_MATRICES = [
    f"""norm(A, 2) = singular_values(A)[1]\n{_SVD}
any x like cols(A) as x z w
let c = V'*x as c y
{_NORM} {_FACTORED} Write {{c = V'*x}}:
  norm(A*x)^2
  = norm(U*D*c)^2 | the singular value decomposition
  = norm(D*c)^2 | {{U}} has orthonormal columns, so it keeps lengths
  = sum(s[i]^2*c[i]^2) | the matrix is diagonal
  <= s[1]^2*norm(c)^2 | {{s[1]}} is the largest
  <= s[1]^2*norm(x)^2 | {{V}} has orthonormal columns, so {{norm(V'*x) <= norm(x)}}
The bound is reached at the unit vector {{x = V[:, 1]}}:
  norm(A*V[:, 1])
  = norm(s[1]*U[:, 1]) | {{A*V = U*D}}
  = s[1] | {{U[:, 1]}} is a unit vector""",
    f"""norm(A) = sqrt(sum(singular_values(A).^2))\n{_SVD}
{_FACTORED} Then:
  norm(A)^2
  = tr(A'*A) | the definition of the Frobenius norm
  = tr(V*D'*U'*U*D*V') | the transpose of a product
  = tr(V*D'*D*V') | {{U}} has orthonormal columns
  = tr(D'*D*V'*V) | the trace is cyclic
  = tr(D'*D) | {{V}} has orthonormal columns
  = sum(s[i]^2) | the matrix is diagonal""",
    f"""norm(A, 2) = sqrt(eigenvalues(A'*A)[1])
any x like cols(A) as x z w
let q = eigenvectors(A'*A)[:, 1] as q v u
{_NORM} Its square is the Rayleigh quotient of the symmetric matrix {{A'*A}}:
  norm(A*x)^2/norm(x)^2
  = x'*A'*A*x/(x'*x) | ‖v‖² = vᵀv
  <= eigenvalues(A'*A)[1] | a Rayleigh quotient is at most the largest eigenvalue
The bound is reached at a unit eigenvector {{q}} for that eigenvalue:
  norm(A*q)^2
  = q'*A'*A*q | ‖v‖² = vᵀv
  = eigenvalues(A'*A)[1]*(q'*q) | {{A'*A*q = eigenvalues(A'*A)[1]*q}}
  = eigenvalues(A'*A)[1] | {{q'*q = 1}}""",
    f"""singular_values(A)[1] = sqrt(eigenvalues(A'*A)[1])\n{_SVD}
{_FACTORED} Then:
  A'*A
  = V*D'*U'*U*D*V' | the transpose of a product
  = V*D'*D*V' | {{U}} has orthonormal columns
So each column of {{V}} is an eigenvector, whose eigenvalue is a squared singular value. Any others are 0. So:
  eigenvalues(A'*A)[1]
  = s[1]^2""",
    f"""norm(A, 2) = 1
if A'*A = eye(cols(A))
any x like cols(A) as x v u
{_NORM} That ratio is always 1:
  norm(A*x)^2
  = x'*A'*A*x | ‖v‖² = vᵀv
  = norm(x)^2 | {{A'*A = eye(cols(A))}}""",
    f"""norm(c*A, 2) = abs(c)*norm(A, 2)
if scalar(c)
any x like cols(A) as x v u
{_NORM} For each such vector:
  norm(c*A*x)/norm(x)
  = abs(c)*(norm(A*x)/norm(x)) | a scalar comes out of a length as its absolute value
Take the largest value of each side. As {{abs(c) >= 0}}, {{claim}}.""",
    """norm(A', 2) = norm(A, 2)
any y like rows(A) as y v u
For any vector {y}:
  norm(A'*y)^2
  = y'*A*A'*y | ‖v‖² = vᵀv
  <= norm(y)*norm(A*A'*y) | Cauchy–Schwarz
  <= norm(y)*norm(A, 2)*norm(A'*y) | the definition of {norm(A, 2)}
So {norm(A'*y) <= norm(A, 2)*norm(y)} for every {y}, which means that:
  norm(A', 2)
  <= norm(A, 2)
The same with {A'} in place of {A} gives the reverse, so {claim}.""",
    """q'*S*q/w = eigenvalues(S)[place(q)]
if scalar(claimed) and w = q'*q and S*q = eigenvalues(S)[place(q)]*q
let l = eigenvalues(S) as itself
  claimed
  = q'*S*q/(q'*q) | the Rayleigh quotient
  = l[place(q)]*(q'*q)/(q'*q) | {S*q = l[place(q)]*q}
  = l[place(q)] | cancel""",
    """det(kron(A, B)) = det(A)^rows(B)*det(B)^rows(A)
if square(A) and square(B)
  det(kron(A, B))
  = det(kron(A, eye(rows(B)))*kron(eye(rows(A)), B)) | (A ⊗ B)(C ⊗ D) = AC ⊗ BD
  = det(kron(A, eye(rows(B))))*det(kron(eye(rows(A)), B)) | the determinant of a product
  = det(kron(eye(rows(B)), A))*det(kron(eye(rows(A)), B)) | reorder the rows, and the columns in the same way
  = det(A)^rows(B)*det(B)^rows(A) | each is block diagonal, with copies of {A} or of {B}""",
    """norm(kron(A, B)) = norm(A)*norm(B)
if matrix(A) and matrix(B)
  norm(kron(A, B))^2
  = tr(kron(A', B')*kron(A, B)) | ‖M‖² = tr(MᵀM), and (A ⊗ B)ᵀ = Aᵀ ⊗ Bᵀ
  = tr(kron(A'*A, B'*B)) | (A ⊗ B)(C ⊗ D) = AC ⊗ BD
  = tr(A'*A)*tr(B'*B) | the trace of a Kronecker product
  = norm(A)^2*norm(B)^2 | ‖M‖² = tr(MᵀM)""",
]
PROOFS = [
    *_CONVEX,
    *map(_concave, _CONVEX),
    *[text for factors in (("P*", "*Q"), ("P*", ""), ("", "*Q")) for text in _invariance(*factors)],
    *_rayleigh("<=", "1"),
    *_rayleigh(">=", "rows(S)"),
    *_MATRICES,
]
