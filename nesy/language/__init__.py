"""From `.kb` text to checked declarations. Nothing here imports torch.

In order: source, tokens, parser (to syntax), includes, repeats, signature, formulas.
`analysis` runs them all.
"""
