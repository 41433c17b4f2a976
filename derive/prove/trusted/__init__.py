"""The only code that can make a Fact or a Proof. The search proposes steps; each is checked here.

The core trusts the normal form and the closure rules of `derive.algebra`, and the derivatives of `derive.calculus`.
"""
