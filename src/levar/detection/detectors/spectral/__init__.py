"""The `spectral` detector."""

from levar.detection.detectors.spectral.detector import score

__all__ = ["score"]
