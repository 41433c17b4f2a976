"""Turns random variables and the queries on them into plain definitions, which every other reading knows."""
