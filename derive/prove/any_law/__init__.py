"""Claims about any distribution: proved by the rules of expectation, refuted and audited on tables of outcomes."""
