"""XLA as a target, through jax and jaxlib."""
