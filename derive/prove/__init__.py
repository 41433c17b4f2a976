"""The three verdicts on a claim: proved, refuted or undecided."""
