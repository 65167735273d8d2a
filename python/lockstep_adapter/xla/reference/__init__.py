"""What a module should compute, and how far rounding may move that. It uses NumPy, not XLA."""
