"""From `.kb` text to checked declarations. Nothing here imports torch.

In order: source, tokens, parser (to syntax), includes, signature, formulas; analysis runs them all.
"""
