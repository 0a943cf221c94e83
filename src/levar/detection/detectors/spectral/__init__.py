"""The `spectral` detector."""

from levar.detection.detectors.spectral.evidence import score

__all__ = ["score"]
