"""Reports as terminal text, LaTeX, Typst, PDF, HTML and Markdown."""
