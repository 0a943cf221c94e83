"""Statistics of a score, in memory or lazy: ranks, counts, ROC and precision-recall curves."""
