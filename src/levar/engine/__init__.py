"""Leverage of rows gathered at fixed offsets: sum a Gram matrix, factor it, score by tiles."""
