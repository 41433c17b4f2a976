"""LaTeX is read as the sheet language would read what it means."""

# ruff: noqa: E501

import pytest

import derive
from tests.internals import reader
from tests.sheets import raises

SHEET = """
X : matrix(d, n)
A, B : matrix(d, d)
y, r : vector(n)
w, v, w_star, w_next : vector(d)
a, b, c, u : real
lambda, eta : positive
y_hat = X'*w
L = norm(X'*w - y)^2/2
mse = L/n
z = sigmoid(u)
p = softmax(w)
W1 : matrix(n, d)
x(i) = X[:, i]
phi(t) = 1/(1 + exp(-t))
psi : vector(d) -> vector(n)
k(s, t) = (s'*t + 1)^2
f(s) = s'*A*s
show w_next as $w_{k+1}$
"""

READINGS = r"""
\nabla_w L = XX^\top w - Xy                     :: grad(L, w) = X*X'*w - X*y
\nabla_{\mathbf{w}} L(\mathbf{w}) = \mathbf{0}  :: grad(L, w) = 0
\nabla L = X(X^Tw - y)                          :: grad(L, w) = X*(X'*w - y)
\nabla L(w) = 0                                 :: grad(L, w) = 0
\nabla L(w^*) = 0                               :: at(grad(L, w), w = w_star) = 0
\nabla_w L(w^\star) = 0                         :: at(grad(L, w), w = w_star) = 0
L(w - \eta v) \le L(w)                          :: at(L, w = w - eta*v) <= L
\nabla^2_w L = \nabla_w^2 L                     :: hessian(L, w) = hessian(L, w)
\nabla f(w)^\top v = \nabla_w L \cdot v         :: grad(f(w), w)'*v = grad(L, w)'*v
\nabla_w \frac{1}{2}\|w\|^2 = w                 :: grad((1/2)*norm(w)^2, w) = w
\nabla_w w^T A w = \nabla_w (w - v)^T (w - v)   :: grad(w'*A*w, w) = grad((w - v)'*(w - v), w)
\nabla_A \operatorname{tr} AB = B^T             :: grad(tr(A*B), A) = B'
\nabla_A \log |A| = A^{-T}                      :: grad(log(det(A)), A) = inv(A)'
\frac{\partial L}{\partial w} = 0               :: grad(L, w) = 0
\frac{\partial L}{\partial w^\top} = 0          :: grad(L, w)' = 0
\frac{\partial p}{\partial w} = 0               :: jacobian(p, w) = 0
\frac{\partial^2 L}{\partial w \partial w^T} = 0 :: hessian(L, w) = 0
\frac{\partial L}{\partial w_1} = 0             :: diff(L, w[1]) = 0
\frac{\mathrm{d}^2 z}{\mathrm{d}u^2} = dz/du    :: diff(diff(z, u), u) = diff(z, u)
\partial z/\partial u = \partial_u z            :: diff(z, u) = diff(z, u)
\frac{d}{du} z(1 - z) = \frac{d}{du}(1 + u)^{-1} :: diff(z*(1 - z), u) = diff((1 + u)^-1, u)
\frac{d}{du}\left[u^2\right] \cdot a = \frac{d}{d+1} :: diff(u^2, u)*a = d/(d + 1)
\frac{\partial a}{\partial \eta^2} = 0          :: diff(a, eta)/(2*eta) = 0
\phi'(u) = \phi(u)(1 - \phi(u))                 :: diff(phi(u), u) = phi(u)*(1 - phi(u))
\sigma''(u) = \sigma^\prime(u)                  :: diff(diff(sigmoid(u), u), u) = diff(sigmoid(u), u)
z' = z''(u) = \frac{d\phi}{du}                  :: diff(z, u) = diff(diff(z, u), u) = diff(phi(u), u)
\nabla_w f = w^t A                              :: grad(f(w), w) = w'*A
\sigma'(w) = 0                                  :: [diff(sigmoid(t), t) for t in w] = 0
\left. \nabla_w L \right|_{w = v} = 0           :: at(grad(L, w), w = v) = 0
\nabla L(w)|_{v} = 0                            :: at(grad(L, w), w = v) = 0
\frac{dz}{du}\Big|_{u=0} = \frac14              :: at(diff(z, u), u = 0) = 1/4
\sum_{i=1}^n (w^T x_i - y_i) x_i = 0            :: sum((w'*x(i) - y[i])*x(i) for i in 1..n) = 0
\sum^n_{i=1} x^{(i)} y^{(i)} + w = 0            :: sum(x(i)*y[i] for i in 1..n) + w = 0
\sum_i x^{(i)T} x^{(i)} = \sum y_i^2            :: sum(x(i)'*x(i) for i in 1..n) = sum(y[i]^2 for i in 1..n)
\sum_{i,j} X_{ij} = \sum_{ij} x_{ji}            :: sum(X[i, j] for i in 1..d, j in 1..n) = sum(x(j)[i] for i in 1..d, j in 1..n)
\sum\limits_{i,j=1}^{d} A_{i,j} = \sum y        :: sum(A[i, j] for i in 1..d, j in 1..d) = sum(y)
\sum_i \sum_{j \neq i} y_i y_j = 0              :: sum(sum(y[i]*y[j] for j in 1..n if j != i) for i in 1..n) = 0
\sum_{i<j} y_i y_j = 0                          :: sum(y[i]*y[j] for i in 1..n, j in 1..n if i < j) = 0
\sum_{1 \le i \le n} y_i = \sum_{i \in \{1, 3\}} y_i :: sum(y[i] for i in 1..n) = sum(y[i] for i in [1, 3])
\sum_{\substack{j=1 \\ j \ne 2}}^{n} y_j = 0    :: sum(y[j] for j in 1..n if j != 2) = 0
\sum_{k=1}^n y_k = \max_i y_i                   :: sum(y[k] for k in 1..n) = max(y[i] for i in 1..n)
\log \prod_i y_i = \prod_i y_i \prod_j w_j      :: log(prod(y[i] for i in 1..n)) = prod(y[i] for i in 1..n)*prod(w[j] for j in 1..d)
\arg\min_w L = \operatorname*{arg\,min}_{w} L   :: argmin(L, w) = argmin(L, w)
\frac{\partial L}{\partial w_j} = \sum_i r_i X_{ji} :: [diff(L, w[j]) for j in 1..d] = [sum(r[i]*X[j, i] for i in 1..n) for j in 1..d]
\frac{\partial p_i}{\partial w_j} = p_i(\delta_{ij} - p_j) :: [diff(p[i], w[j]) for j in 1..d, i in 1..d] = [p[i]*((i = j) - p[j]) for j in 1..d, i in 1..d]
x_i = X_{:,i}                                   :: hcat(x(i) for i in 1..n) = hcat(X[:, i] for i in 1..n)
p_i > 0                                         :: [p[i] for i in 1..d] > 0
(Aw)_1 = A_{12} + A^T_{12} + w_{2:3}^T w_{1:2}  :: (A*w)[1] = A[1, 2] + A'[1, 2] + w[2..3]'*w[1..2]
\hat y = \hat{y} = \widehat{y}                  :: y_hat = y_hat = y_hat
\hat{y}_1 = \hat{y_1} = {\hat{y}}_1             :: y_hat[1] = y_hat[1] = y_hat[1]
w_{k+1} = w_{\text{next}} = \vec w^{\,*}        :: w_next = w_next = w_star
W_1 = W^{(1)} = W^{[1]}                         :: W1 = W1 = W1
\mathrm{mse} = \text{mse} = mse                 :: mse = mse = mse
w^{*\top} v = {w^*}^T v                         :: w_star'*v = w_star'*v
\psi_1(w) = k(w, v)                             :: psi(w)[1] = k(w, v)
\|w\|_2^2 = \lVert w \rVert^2 = ||w||^2         :: norm(w)^2 = norm(w)^2 = norm(w)^2
\left\| A \right\|_F = \|w\|_1 + \|w\|_\infty   :: norm(A) = sum(abs(w)) + max(abs(w))
\|w\|\|v\| = \|w\|_A                            :: norm(w)*norm(v) = sqrt(w'*A*w)
||a| - |b|| \leq |a||b| < |a - |b||             :: abs(abs(a) - abs(b)) <= abs(a)*abs(b) < abs(a - abs(b))
\langle w, v \rangle = w \cdot v = \left<A, B\right> :: w'*v = w'*v = sum(A .* B)
w \odot v = A w \circ v = w^{\odot 2}           :: w .* v = (A*w) .* v = w .^ 2
\frac{1}{1 + e^{-w}} = w \oslash v              :: 1 ./ (1 + exp(-w)) = w ./ v
(XX^T + \lambda I)^{-1} X = X(X^TX + \lambda I)^{-1} :: inv(X*X' + lambda*eye(d))*X = X*inv(X'*X + lambda*eye(n))
(I - \frac1n \mathbf{1}\mathbf{1}^\top) y = 0   :: (eye(n) - (1/n)*ones(n)*ones(n)')*y = 0
\det(I + XX^T) = \mathbf 1^T y + 1^T w          :: det(eye(d) + X*X') = ones(n)'*y + ones(d)'*w
\mathrm{Tr}(I_d) = \mathbf{1}_n^T \mathbf{1}_n  :: tr(eye(d)) = ones(n)'*ones(n)
e_1^T w = \mathbb{1}[a > 0]                     :: eye(d)[:, 1]'*w = (a > 0)
X^\dagger = X^+ = (X^{\mathsf{T}})^{\intercal}  :: pinv(X) = pinv(X) = X''
\begin{bmatrix} 1 & a \\ -2 & 0.5 \end{bmatrix} = 0 :: [[1, a], [-2, 0.5]] = 0
\begin{pmatrix} A & 0 \\ X^T & I \end{pmatrix} = 0 :: vcat(hcat(A, zeros(d, n)), hcat(X', eye(n))) = 0
\begin{vmatrix} a & b \\ c & u \end{vmatrix} = 0 :: det([[a, b], [c, u]]) = 0
\left[\begin{array}{r} a \\[0.6ex] b \end{array}\right] = (a, b)^\top :: [a, b] = [a, b]
\log 2\pi = \ln a \ln b = \log_2(a) = \log ab   :: log(2*pi) = log(a)*log(b) = log2(a) = log(a*b)
\tanh^2 u = \tanh(u)^2 = \exp\{-u\} = e         :: tanh(u)^2 = tanh(u)^2 = exp(-u) = exp(1)
a \log z + (1-a)\log(1-z) = \mathrm{ReLU}(a)    :: a*log(z) + (1 - a)*log(1 - z) = relu(a)
\sqrt{a} = \max\{a, b\} = n! = \lfloor a \rfloor :: sqrt(a) = max(a, b) = factorial(n) = floor(a)
-ab + -c = a/b \cdot c = {a \over b}            :: -a*b + -c = a/b*c = a/b
1.5 \times 10^{-3} = .5                         :: 1.5*10^-3 = 0.5
\underbrace{ab}_{\text{x}} \overset{!}{=} c.    :: a*b = c
‖Xᵀw − y‖² ≥ η·w₁                               :: norm(X'*w - y)^2 >= eta*w[1]
[X^T \;\; \vec{1}] = 0                          :: hcat(X', ones(n)) = 0
\{u : u^2 = 2\} = \operatorname{solve}_{\eta > 0}(\eta^2 = 2) :: solutions(u^2 = 2, u) = solve(eta^2 = 2, eta)
(L \text{ at } w = v) = L|_{\substack{w = v \\ y = r}} :: at(L, w = v) = at(L, w = v, y = r)
\operatorname{iterate}(a \leftarrow a + t, b \leftarrow a \text{ for } t = 1, \dots, 3 \text{ if } t \ne 2) = 0 :: iterate(a = a + t, b = a for t in 1..3 if t != 2) = 0
\sum_{S \in [[1, 3], 2]} y_S^T y_S = \sum_{i \in [n]} y_i :: sum(y[S]'*y[S] for S in [[1, 3], [2]]) = sum(y[i] for i in 1..n)
\operatorname{iterate}(a \leftarrow \sum_i (y_S)_i \text{ for } S \in \operatorname{batches}((1, \dots, n)^\top, 2)) = 0 :: iterate(a = sum(y[S][i] for i in 1..rows(y[S])) for S in batches(1..n, 2)) = 0
XX^T \succeq 0                                  :: psd(X*X')
A \preceq B                                     :: psd(B - A)
\begin{align*} a &= b \\ &= c \nonumber \\ &\quad + u, \end{align*} :: a = b = c + u
a &= b && \text{(by hand)} \\ &\le c \quad \text{chain rule} \\ :: a = b <= c
a &= b && \text{distributivity} \\ &\le c && \text{Cauchy-Schwarz} :: a = b <= c
a &= b \tag{1} \\ a &= c \label{eq:c}           :: a = b = c
{\rm tr}(A) = (\log\; a) \tag{2-1}              :: tr(A) = log(a)
a = b, \qquad (2.1)                             :: a = b
a &= b & (1) \\ &\quad - c = u & (2)            :: a = b - c = u
a \overset{(i)}{=} b \quad \text{definition of } b. :: a = b
a \quad = \quad b \; c \quad + \quad u          :: a = b*c + u
\hat{\mathbf{y}}^T \widehat{\bm y} = \hat y_1   :: y_hat'*y_hat = y_hat[1]
A {\bf 1} = 𝐰 + \vec w                          :: A*ones(d) = w + w
L(w + v) = a                                    :: at(L, w = w + v) = a
L(w - \eta \nabla_w L) \le L                    :: at(L, w = w - eta*grad(L, w)) <= L
L(w + v) = v                                    :: L*(w + v) = v
\nabla_w L(w + v) = v                           :: at(grad(L, w), w = w + v) = v
\left. z + u \right|_{u = 0} = c                :: at(z + u, u = 0) = c
u \left. z \right|_{u = 0} = c                  :: u*at(z, u = 0) = c
z|_{u = 1} - z|_{u = 0} = a + z|_{u = 2}        :: at(z, u = 1) - at(z, u = 0) = a + at(z, u = 2)
\sqrt[3]{a} = \|w\|_0 = aⁿ                      :: sign(a) .* abs(a) .^ (1/3) = sum(w != 0) = a^n
e^X = \exp(X) = \sqrt{X}                        :: exp(X) = exp(X) = sqrt(X)
(XX^T)^+ = (A + B)^\dagger                      :: pinv(X*X') = pinv(A + B)
\arg\min_{w \in \mathbb{R}^d} L = w             :: argmin(L, w) = w
\underset{i=2}{\sum} y_i = \sin{\left(a\right)}^2 :: sum(y[i] for i in 2..n) = sin(a)^2
"""

AMBIGUOUS = r"""
a/bc = 0                :: a/(bc)           :: later factors
1/2a = 0                :: 1/(2a)           :: later factors
a^23 = 0                :: ^{23}            :: ^{2} \cdot 3
2\frac12 = 0            :: mixed number     :: product
1e-3 = 0                :: power of ten     :: product with e
a2 = 0                  :: product          :: subscript
|w| = 0                 :: length           :: each entry
w^2 = 0                 :: length           :: each entry
\|A\|_1 = 0             :: operator norm    :: entries
X_1 = 0                 :: row              :: column
A_{12}^{-1} = 0         :: inverse          :: reciprocal
\log a \, b = 0         :: whole product    :: first factor
\sin a/2 = 0            :: quotient         :: before the /
\tanh^{-1}(a) = 0       :: inverse function :: reciprocal
L' = 0                  :: derivative       :: transpose
a^{(2)} = 0             :: power            :: numbered
\sum_i y_i + r_i = 0    :: all these terms  :: ends before
\sum_i y_i w_i = 0      :: 1 to n           :: 1 to d
\nabla L = 0            :: by w             :: by y
\frac{d}{du}(u+1)(u-1) = 0 :: of the product :: later factors
[a, b] = 0              :: row              :: column
{a + b}^2 = 0           :: in brackets      :: with none
a &= b & c &= u         :: second formula   :: missing
a &= b \\ c &= u        :: go on            :: of its own
a = b \\ -c = u         :: go on            :: of its own
a &= b, \\ &+ c         :: go on            :: of its own
a &= b \\ -\mathbf{1}[a = c] a &= u :: go on :: of its own
a = b - \\ - c          :: repeat           :: second minus
a = b \qquad c = u      :: a factor         :: a formula
a = b \ c = u           :: a factor         :: a formula
a &= b & c              :: a factor         :: a formula
a = \begin{aligned} b \end{aligned} \begin{aligned} c \end{aligned} :: a factor :: a formula
a = b \qquad -c = u     :: one more term    :: another formula
a = b (2)               :: a factor         :: number of the equation
a = b \; (a > 0)        :: a condition      :: a factor
a = 2. b = c            :: end a formula    :: product
a = 0.33...             :: end a formula    :: product
a = b \quad \text{so} \quad c = u :: a remark :: a part
a = b \quad \text{plus a constant} :: a remark :: a part
A = B \quad \text{(A symmetric)} :: a remark :: a part
a = b \quad \text{(since } a > 0) :: a remark :: a part
a = b \tag{if a > 0}    :: a remark         :: a part
a \overset{c}{=} b      :: a remark         :: a part
\overset{\sim}{a} = b   :: a remark         :: a part
\underbrace{a}_{=0} = b :: a remark         :: a part
L(w + v) \ge 0          :: a product        :: at a point
z(u + a) = b            :: a product        :: at a point
L(w) = L(y)             :: L itself         :: another w
L^2(w) = a              :: a factor         :: argument
a(b) = c                :: a factor         :: argument
\frac{dz}{du}(0) = a    :: a factor         :: argument
\phi^{(2)}(u) = a       :: derivative       :: a value
\nabla_w f(v) = w       :: at that point    :: constant
\frac{\partial L(v)}{\partial w} = w :: at that point :: constant
\nabla_w L(w) = \nabla_w L(2w) :: at that point :: the value there
z + u|_{u = 0} = a      :: all that is before :: last part
\frac{d}{du} \left. z \right|_{u = 0} = a :: all that is before :: last part
z|_{u = 0}^{1} = a      :: two limits       :: a power
[u^2]_{u = 0}^{1} = a   :: two limits       :: a list
(w_1, \ldots, a)^T = w   :: count up        :: pattern
(1, \dots, 1)^T = w     :: count up         :: pattern
\{1, 2\} = a            :: a set            :: a vector
[a \quad -b] = c        :: side by side     :: one value
[a \; b]^T = c          :: side by side     :: one value
\mathbb{P} = a          :: probability      :: the name P
\mathcal{L} = L         :: written otherwise :: another symbol
\|\mathbf{w}\| v = w    :: written otherwise :: another symbol
w_next = v              :: \text{next}      :: one letter
\mathrm{d}u = a         :: differential     :: the name d
(1 - a)^+ = b           :: positive part    :: pseudo-inverse
(A - B)^+ = A           :: positive part    :: pseudo-inverse
e^A = B                 :: of the matrix    :: each entry
2^A = B                 :: of the matrix    :: each entry
\sqrt{A} = B            :: of the matrix    :: each entry
\log A = B              :: of the matrix    :: each entry
\|A\| = a               :: operator norm    :: entries
A > 0                   :: definiteness     :: each entry
A * B = A               :: \cdot            :: \odot
w \cdot v \odot w = a   :: product first    :: entry-by-entry
A^{-T}_{12} = a         :: inverse          :: reciprocal
A_{ij} = I_{ij}         :: a size           :: an entry
{AB}^T = A              :: in brackets      :: with none
a {\color{red} - b} = c :: in brackets      :: with none
\boxed{a + b} c = u     :: in brackets      :: with none
a^2^3 = b               :: power of a power :: in the exponent
a^t = b                 :: transpose        :: the power t
n!! = a                 :: double factorial :: factorial of a factorial
x_{12} = w              :: one index        :: an entry
y_{(1)} = a             :: an entry         :: sorted
\min_w L + \|w\| = a    :: all these terms  :: ends before
\prod_i y_i / a = b     :: whole term       :: ends at the sign
\sum A_{ij} w_j = a     :: over i           :: over j
\sum_{j \ne i} y_j y_i = y_i :: run over i  :: leave it fixed
\sum_{1 \le i, j \le d} A_{ij} = a :: run over j :: leave it fixed
\sum_{i \in [1, n]} y_i = a :: a range      :: a list
\arg\min_{i=2}^n y_i = a :: the index       :: its place
"""


def rows(table):
    return [tuple(cell.strip() for cell in line.split("::")) for line in table.strip().splitlines()]


def claim(text, sheet=SHEET):
    (found,) = reader.parse(f"{sheet}\nprove {text}").claims
    return found.kind, found.relations, found.parts


@pytest.mark.parametrize(("latex", "meaning"), rows(READINGS))
def test_reads_as_the_sheet_language_would(latex, meaning):
    assert claim(f"${latex}$") == claim(meaning)


@pytest.mark.parametrize(("latex", "one", "other"), rows(AMBIGUOUS))
def test_what_could_mean_two_things_is_refused_with_both(latex, one, other):
    with pytest.raises(derive.SheetError) as refusal:
        claim(f"${latex}$")
    assert one in refusal.value.message and other in refusal.value.message


@pytest.mark.parametrize(
    ("sheet", "latex", "meaning"),
    [
        ("e, x : real", "e^x = \\mathrm{e}^x", "e^x = exp(x)"),
        ("e : vector(n)\nx : real", "e^{-x} = e^T e", "exp(-x) = e'*e"),
        ("sigma, x : real", "\\sigma(x + 1) = 0", "sigma*(x + 1) = 0"),
        ("sigma2 : positive", "2\\sigma^2 = 0", "2*sigma2 = 0"),
        ("T, g : real\nv : vector(n)", "g^T = v^T v", "g^T = v'*v"),
        ("I : real", "I + 1 = 0", "I + 1 = 0"),
        ("w : vector(n)\nw0 : real", "w_0 = w_1", "w0 = w[1]"),
        ("A : matrix(m, n)", "a_{12} = 0", "A[1, 2] = 0"),
        ("x, x_prime : vector(n)", "x' = x", "x_prime = x"),
        ("X : matrix(d, n)", "\\sum_{i=1}^n x_i = 0", "sum(X[:, i] for i in 1..n) = 0"),
        ("w : vector(n)\nshow gradients as rows", "\\nabla_w \\|w\\| = 0", "grad(norm(w), w)' = 0"),
        ("l : real", "\\ell = 0", "l = 0"),
        ("l, ell, phi, varphi : real", "\\ell l = \\phi \\varphi", "ell*l = phi*varphi"),
        ("L, M : real\nshow M as $\\mathcal{L}$", "\\mathcal{L} = L", "M = L"),
        ("a1_2, a2_1 : real", "a_{1,2} = a_{2,1}", "a1_2 = a2_1"),
        ("v1 : vector(k)\nR = norm(v1)", "R(v^{(1)}) = 0", "R = 0"),
        ("v : vector(m)", "11^T/m = I", "ones(m)*ones(m)'/m = eye(m)"),
        ("t = [1, 2]\no = [3, 4]", "\\sum_i t_i o_i = 11", "sum(t[i]*o[i] for i in 1..rows(t)) = 11"),
    ],
)
def test_the_declarations_settle_what_a_symbol_is(sheet, latex, meaning):
    assert claim(f"${latex}$", sheet) == claim(meaning, sheet)


@pytest.mark.parametrize(
    ("sheet", "latex", "words"),
    [
        ("X : matrix(d, n)", "x_1 = 0", "a column of X or a row of X"),
        ("X : matrix(n, d)", "\\sum_{i=1}^n x_i = 0", "a column of X or a row of X"),
        ("w : vector(n)\nw1 : real", "w_1 = 0", "the name w1 or an entry of w"),
        ("a, b : real\nshow b as $a$", "a = 0", "the name a or b"),
        ("a, b, ab : real", "ab = 0", "or the product a b"),
        ("T : integer\nA : matrix(n, n)", "A^T = A", "the power T"),
        ("A : matrix(m, n)", "\\operatorname{tr}(I) = 1", "write I_n"),
        ("x : real", "x > 0 \\text{ if } x > 1", "`assume` line"),
        ("x : real", "x = x \\quad \\text{and} \\quad 1 = 2", "a claim is a chain"),
        ("x, E : real", "E[x + 1] = x", "an expectation"),
        ("x : real", "\\min_{x \\in [1, 2]} x^2 = 0", "a constraint as a comparison"),
        ("v : vector(n)", "v_i = \\sum v_i", "nothing shows what this sum runs over"),
        ("X : matrix(m, n)", "I_{m \\times n} = X", "square"),
        ("w, w_star : vector(n)\nL = norm(w - w_star)", "L(w^*) = 0", "another w"),
        ("A = [[1, 2], [3, 4]]", "\\exp(A) = A", "of the matrix"),
    ],
)
def test_the_declarations_can_leave_two_readings(sheet, latex, words):
    with pytest.raises(derive.SheetError, match=words):
        claim(f"${latex}$", sheet)


def test_an_assumption_keeps_the_condition_after_a_wide_space():
    sheet = "a, b : real\nassume {}"
    (read,) = reader.parse(sheet.format(r"$a > 0 \quad \text{and} \quad b > 0$")).assumptions
    assert read.node is reader.parse(sheet.format("a > 0 and b > 0")).assumptions[0].node


def test_a_prime_at_an_expression_is_the_derivative_there():
    _, _, (left, _) = claim(r"$\phi'(2u) = 0$")
    body, variable, value = left.args
    assert (left.op, body.op, body.args[1], value) == ("at", "diff", variable, claim("2*u = 0")[2][0])


@pytest.mark.parametrize(
    ("latex", "line", "column", "words"),
    [
        (r"x + q = 0", 2, 12, "q is not defined"),
        (r"x = \foo{x}", 2, 12, r"\foo"),
        (r"x = \frac{x}{x", 2, 20, "never closed"),
        (r"x = (x + 1", 2, 12, "never closed"),
        (r"x = x +", 2, 15, "ends"),
        (r"x \approx 1", 2, 10, "exact"),
        ("x &= x \\\\\n  &= 2q", 3, 7, "q is not defined"),
    ],
)
def test_an_error_has_its_true_place(latex, line, column, words):
    with pytest.raises(derive.SheetError) as refusal:
        claim(f"${latex}$", "x : real")
    assert refusal.value.place[1:] == (line, column) and words in refusal.value.message


@pytest.mark.parametrize(
    "latex",
    ["(" * 5000 + "a" + ")" * 5000, "{" * 5000 + "a" + "}" * 5000, r"\sqrt{" * 5000 + "a" + "}" * 5000, r"\log " * 5000 + "a",
     "a+" * 20000 + "a", r"\mathbf" * 5000 + " a", "||a+" * 90 + "a", "a" * 60000, r"a\cdot " * 5000 + "w"],
    ids=range(9),
)  # fmt: skip
def test_size_and_nesting_are_limited(latex):
    with raises("TooLarge"):
        claim(f"${latex} = 0$")


@pytest.mark.parametrize("symbol", [r"\hat\bar x_12", r"\hat{x_12}", r"\hat x_12"])
def test_two_unbraced_digits_are_ambiguous_under_any_accent(symbol):
    with pytest.raises(derive.SheetError, match="x_12 is ambiguous"):
        derive.parse(f"x_hat, x_bar_hat : vector(12)\nfind ${symbol}$")
