"""Tools for writing `.kb` text: warnings, the formatter, LaTeX and highlighting. None imports torch."""
