"""Exercises of the kinds that textbooks set, against values worked out separately with mpmath."""

import pytest
from mpmath import cos, det, e, eigsy, exp, findroot, log, lu_solve, matrix, mp, mpf, norm, pi, sqrt, tanh

import derive


def sigmoid(u):
    return 1 / (1 + exp(-u))


def entropy(*counts):
    return -sum(mpf(count) / sum(counts) * log(mpf(count) / sum(counts), 2) for count in counts)


def adam():
    x, m, v = mpf(2), 0, 0
    for t in range(1, 6):
        g = 4 * x**3 - 2
        m, v = m * 9 / 10 + g / mpf(10), v * 999 / 1000 + g * g / mpf(1000)
        x -= m / (1 - (mpf(9) / 10) ** t) / (sqrt(v / (1 - (mpf(999) / 1000) ** t)) + mpf("1e-8")) / 10
    return [x]


def gaussian_process():
    x, k = [0, 1, 3], lambda a, b: exp(-(mpf(a - b) ** 2) / 2)
    K, q = matrix([[k(a, b) + (a == b) / mpf(10) for b in x] for a in x]), matrix([k(a, 2) for a in x])
    return [(q.T * lu_solve(K, matrix([1, 2, 0])))[0], 1 - (q.T * lu_solve(K, q))[0], log(det(K))]


def mixture_means():
    x, mu = [mpf(value) for value in (-1, 0, 2, 3, 4)], [mpf(0), mpf(3)]
    for _ in range(10):
        g = [1 / (1 + exp((a - mu[0]) ** 2 / 2 - (a - mu[1]) ** 2 / 2)) for a in x]
        mu = [sum(c * a for c, a in zip(share, x)) / sum(share) for share in (g, [1 - c for c in g])]
    return mu


def poisson_fit():
    def score(a, b):
        return [sum((exp(a + b * x) - y) * x**power for x, y in zip(range(4), (1, 3, 4, 9))) for power in (0, 1)]

    return list(findroot(score, (0, 1)))


def recurrent(w):
    h = 0
    for x in (1, -1, 2):
        h = tanh(w * h + x / mpf(2))
    return (h - 1) ** 2


def power_iteration():
    v = matrix([1, 0])
    for _ in range(30):
        v = matrix([[2, 1], [1, 3]]) * v
        v /= norm(v)
    return list(v)


def attention():
    weights = [exp(score / sqrt(2)) for score in (1, 2, 3)]
    return [sum(c * v for c, v in zip(weights, column)) / sum(weights) for column in ((1, 0, 2), (0, 3, 1))]


EXERCISES = {
    "information gain": (
        "H(p) = -sum(p .* log2(p))\nanswer = H([9, 5]/14) - 8/14*H([6, 2]/8) - 6/14*H([3, 3]/6)",
        lambda: [entropy(9, 5) - 8 * entropy(6, 2) / 14 - 6 * entropy(3, 3) / 14],
    ),
    "perceptron": (
        "X = [1 2; -1 1; 2 -1; -2 -1]\ny = [1, -1, 1, -1]\nw = [0, 0]\n"
        "answer = iterate(w = w + (y[i]*X[i, :]*w <= 0)*y[i]*X[i, :]' for epoch in 1..3, i in 1..4)",
        lambda: [2, 1],
    ),
    "adam": (
        "x = 2\nm = 0\nv = 0\ng = diff(x^4 - 2*x, x)\nm1 = 0.9*m + 0.1*g\nv1 = 0.999*v + 0.001*g^2\n"
        "answer = iterate(x = x - 0.1*(m1/(1 - 0.9^t))/(sqrt(v1/(1 - 0.999^t)) + 1e-8), m = m1, v = v1 for t in 1..5)",
        adam,
    ),
    "gaussian process": (
        "x = [0, 1, 3]\nk(a, b) = exp(-(a - b)^2/2)\nK = [k(x[i], x[j]) for i in 1..3, j in 1..3] + 0.1*eye(3)\n"
        "q = [k(x[i], 2) for i in 1..3]\nanswer = [q'*inv(K)*[1, 2, 0], 1 - q'*inv(K)*q, log(det(K))]",
        gaussian_process,
    ),
    "expectation maximisation": (
        "x = [-1, 0, 2, 3, 4]\nmu = [0, 3]\np(m) = exp(-(x - m).^2/2)\ng = p(mu[1]) ./ (p(mu[1]) + p(mu[2]))\n"
        "answer = iterate(mu = [g'*x/sum(g), (1 - g)'*x/sum(1 - g)] for t in 1..10)",
        mixture_means,
    ),
    "poisson regression": (
        "x = [0, 1, 2, 3]\ny = [1, 3, 4, 9]\nw : vector(2)\nrate = exp(w[1] + w[2]*x)\n"
        "answer = argmax(sum(y .* log(rate) - rate - log(factorial(y))), w)",
        poisson_fit,
    ),
    "coin with a prior": (
        "p : positive\nanswer = argmax(log(p^7*(1 - p)^3) + log(6*p*(1 - p)), p)",
        lambda: [mpf(2) / 3],
    ),
    "coin": ("p : real\nanswer = argmax(7*log(p) + 3*log(1 - p), p)", lambda: [mpf(7) / 10]),
    "normal estimates": (
        "x = [2, 4, 9]\nt : vector(2), positive\nanswer = argmax(sum(-log(t[2]) - (x - t[1]).^2/(2*t[2]^2)), t)",
        lambda: [5, sqrt(mpf(26) / 3)],
    ),
    "lasso": ("w : real\nanswer = argmin(norm([1, 2]*w - [3, 4])^2/2 + 2*abs(w), w)", lambda: [mpf(9) / 5]),
    "median": ("c : real\nanswer = argmin(sum(abs([1, 7, 2, 9, 4] - c)), c)", lambda: [4]),
    "hinge loss": (
        "x = [1, 2, -1]\ny = [1, 1, -1]\nw : real\nanswer = argmin(w^2/2 + 0.1*sum(max(0, 1 - w*y .* x)), w)",
        lambda: [mpf(2) / 5],
    ),
    "recurrent network": (
        "w = 0.8\nh = 0\nx = [1, -1, 2]\nlast = iterate(h = tanh(w*h + x[t]/2) for t in 1..3)\n"
        "answer = diff((last - 1)^2, w)",
        lambda: [mp.diff(recurrent, mpf("0.8"))],
    ),
    "principal components": (
        "A = [2 0 1; 0 1 3; 4 4 0; 2 3 5]\nC = A - ones(4, 4)*A/4\nanswer = eigenvalues(C'*C/3)",
        lambda: sorted(eigsy(matrix([[32, 24, -24], [24, 40, 0], [-24, 0, 59]]) / 12)[0], reverse=True),
    ),
    "power iteration": (
        "v = [1, 0]\nA = [2 1; 1 3]\nanswer = iterate(v = A*v/norm(A*v) for t in 1..30)",
        power_iteration,
    ),
    "attention": (
        "q = [1, 2]\nK = [1 0; 0 1; 1 1]\nV = [1 0; 0 3; 2 1]\nanswer = V'*softmax(K*q/sqrt(2))",
        attention,
    ),
    "normal density": (
        "S = [2 1; 1 3]\nd = [1, -1]\nanswer = exp(-d'*inv(S)*d/2)/sqrt(det(2*pi*S))",
        lambda: [exp(-mpf(7) / 10) / (2 * pi * sqrt(5))],
    ),
    "fisher discriminant": (
        "S = [4 1; 1 2]\nw = inv(S)*([3, 1] - [1, 2])\nanswer = w/norm(w)",
        lambda: [5 / sqrt(61), -6 / sqrt(61)],
    ),
    "newton on rosenbrock": (
        "x = [-1, 2]\nf = 100*(x[2] - x[1]^2)^2 + (1 - x[1])^2\nanswer = x - inv(hessian(f, x))*grad(f, x)",
        lambda: list(matrix([-1, 2]) - lu_solve(matrix([[402, 400], [400, 200]]), matrix([396, 200]))),
    ),
    "line search": (
        "x = [2, 1]\nf = x[1]^2 + 3*x[2]^2\neta : positive\nanswer = argmin(at(f, x = x - eta*grad(f, x)), eta)",
        lambda: [mpf(52) / 248],
    ),
    "lagrange multipliers": (
        "v : vector(3)\nanswer = solve(grad(v[1]^2 + 2*v[2]^2 - v[3]*(v[1] + v[2] - 3), v) = 0, v)",
        lambda: [2, 1, 4],
    ),
    "fixed point": ("answer = solve(cos(x) = x, x)", lambda: [findroot(lambda x: cos(x) - x, 1)]),
    "boosting weights": (
        "error = 3/10\nalpha = log((1 - error)/error)/2\nw = exp(-alpha*[1, 1, -1])\nanswer = w/sum(w)",
        lambda: [mpf(3) / 13, mpf(3) / 13, mpf(7) / 13],
    ),
    "batch normalisation": (
        "x = [1, 2, 6]\nz = (x - mean(x))/sqrt(mean((x - mean(x)).^2))\nanswer = diff(z[1], x[1])",
        lambda: [mp.diff(lambda a: (a - (a + 8) / 3) / sqrt((a * a + 40) / 3 - ((a + 8) / 3) ** 2), 1)],
    ),
    "stationary distribution": (
        "P = [0.9 0.1; 0.5 0.5]\np : vector(2)\nanswer = solve(vcat(P'*p - p, sum(p) - 1) = 0, p)",
        lambda: [mpf(5) / 6, mpf(1) / 6],
    ),
    "penalised logistic fit": (
        "w : real\nanswer = argmin(log(1 + exp(-2*w)) + log(1 + exp(-w)) + w^2/2, w)",
        lambda: [findroot(lambda w: w - 2 * sigmoid(-2 * w) - sigmoid(-w), 1)],
    ),
    "greatest of a ratio": ("x : positive\nanswer = argmax(log(x)/x, x)", lambda: [+e]),
}


@pytest.mark.parametrize("name", EXERCISES)
def test_twenty_figures_are_right(name):
    text, truth = EXERCISES[name]
    solution = derive.parse(f"{text}\nfind answer").solve(sig=20)
    with mp.workdps(60):
        assert [mpf(digits) for digits in solution["answer"].decimal()] == [
            mpf(mp.nstr(mpf(value), 20)) for value in truth()
        ]
    assert "answer" in solution.latex()
