"""The hook in a JAX program."""
