"""torch.compile as a target."""
