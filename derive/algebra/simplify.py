"""Cheap tidying of a tree."""

from derive.language.tree import Node


def simplify(node: Node) -> Node:
    return node
