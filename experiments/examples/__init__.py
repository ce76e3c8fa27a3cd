"""Worked examples: each is a `.kb` file and a script of the same name. docs/examples.md has the results."""
