"""Tables of numbers, from files as people save them."""

from derive.syntax.tables.table import Tables

__all__ = ["Tables"]
