"""Autoregressive models: fitting, order selection, LSAR and simulation."""
