"""Random variables of which little is known: the rules of expectation that hold for any distribution."""
