"""What `pytest --lockstep` adds to a run."""
