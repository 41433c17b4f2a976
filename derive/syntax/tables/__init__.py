"""Tables of numbers, from files as people save them."""

from derive.syntax.tables.table import Table, Tables

__all__ = ["Table", "Tables"]
