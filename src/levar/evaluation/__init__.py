"""Statistics of a score, in memory or lazy: ranks, ROC curves and thresholds."""
