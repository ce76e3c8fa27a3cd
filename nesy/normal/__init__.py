"""Normal forms of typed formulas, and the rewrites that a semantics' laws allow. No sizes are known yet."""
