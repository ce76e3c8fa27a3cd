"""Support for editors: the language server, a Pygments lexer and a VS Code extension."""
