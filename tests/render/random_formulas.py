"""Seeded random formulas that have values, in the sheet language."""

GIVENS = """
x = 0.7
a = -1.3
eta = 0.4
w1 = 2.5
rate = 0.9
x_test = -0.6
u = [0.5, -1.1]
w = [1.7, 0.3]
y_hat = [-0.8, 1.9]
w_star = [1.2, -0.2]
A = [[1.5, -0.4], [0.9, 2.1]]
W1 = [[0.2, 1.4], [-1.6, 0.8]]
z = [0.4, -1.2, 2.2, 0.9, -0.3]
sigma2 = 1.9
xbar = 0.6
lam = 0.3
ell = 1.1
h(i) = z[i] + 1
g(t) = t^2 + t
"""
_LEAVES = {
    "S": "sigma2 xbar lam ell h(2) "
    "x a eta w1 rate x_test 2 3 0.5 (-4) (1/3) (-2/7) 1.5e-3 pi u[1] w[1] w[2] A[1,2] W1[2,1] w_star[1]",
    "V": "u w y_hat w_star A[:,1] W1[2,:]' ones(2) [1,-2] diag(A)",
    "M": "A W1 eye(2) ones(2,2) [[1,-2],[1/2,4]]",
}
# S, V and M stand for a scalar, a vector and a matrix.
_FORMS = {
    "S": "S+S S-S S-S -S S*S S*S S*S S/S S/2 S^2 S^-1 2^S exp(S) sigmoid(S) tanh(S) abs(S) sqrt(abs(S)) g(S) "
    "log(abs(S)) max(S,S) V'*V V'*M*V norm(M) norm(V)^2/2 sum(V) sum(M) prod(V) max(V) mean(V) tr(M) det(M) "
    "max([S,S,S]) det([S,S;S,S]) sum([S,S]) mean(M) dot(V,V) binomial(4,2) argmin(V) argmax(V) relu(S) sign(S) "
    "sum(z[z>S]) mean(z[2..4].^2) rows(z[z>0]) sum(z[z>0]) M[1,:][2] eigenvalues(A'*A)[2] solve(2*c=x,c) "
    "iterate(x=S+x/t~for~t~in~1..3) iterate(x=x+a,a=x*S~for~t~in~1..2) iterate(a=S-a~for~t~in~2..4~if~t!=3) "
    "sum(z[i]*sum(S*z[i]~for~i~in~1..3)~for~i~in~1..4) norm([S*z[i]~for~i~in~1..5]) norm(z[z>0]) "
    "norm(hcat(V*z[k]~for~k~in~2..5)) norm(vcat(V'*(k+1)~for~k~in~1..4)) norm([i+j*S~for~i~in~1..2,j~in~1..4]) "
    "sum(norm(z[b])~for~b~in~batches(1..5,2)) sum(z[b][1]~for~b~in~batches([2,4,1],2)) "
    "norm(iterates(x=x*S~for~t~in~1..3)) norm(nullspace([1,2;2,4])) "
    "V[2] M[2,1] diff(S,x) at(S,x=S) (S<S) sum(S*V[i]~for~i~in~1..2) prod(S+V[j]~for~j~in~1..2~if~j!=1)",
    "V": "V+V V-V -V S*V V*S V/S V/(S+x*a*eta) M*V M*V V.*V V./V V.^2 1-V exp(V) sigmoid(V) abs(V) softmax(V) "
    "M[:,2] [S,S] eigenvalues(A'*A) eigenvectors(A'*A)[:,1] iterate(w=w*w[1]+V~for~t~in~1..2) "
    "grad(S,w) [S*u[k]~for~k~in~1..2] M'*V",
    "M": "M+M M-M -M S*M M/S M*M M.*M M^2 M.^2 M' inv(M) pinv(M) V*V' diag(V) hcat(V,V) vcat(V',V') jacobian(V,w) "
    "eigenvectors(A'*A) hessian(S,w) [S*u[i]-w[j]~for~i~in~1..2,j~in~1..2]",
}


def formula(random, kind, depth):
    if depth == 0 or random.random() < 0.15:
        return random.choice(_LEAVES[kind].split())
    form = random.choice(_FORMS[kind].split()).replace("~", " ")
    return "".join(f"({formula(random, part, depth - 1)})" if part in "SVM" else part for part in form)
