"""Variants of a sheet, multiple choice, and exams made of them."""
