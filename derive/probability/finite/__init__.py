"""Exact inference where every hidden variable has finitely many values."""
