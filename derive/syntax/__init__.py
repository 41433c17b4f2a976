"""The sheet language: text in, a shape-checked tree out."""
