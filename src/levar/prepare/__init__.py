"""Steps around a detector: region, fill, flattening and denoising."""
