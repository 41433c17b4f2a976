"""The steps that explain a derivative, as it is worked by hand. The rest of `calculus` computes it."""
