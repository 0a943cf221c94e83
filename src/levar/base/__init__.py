"""What everything stands on: arrays, limits, progress, errors and atomic writes."""
