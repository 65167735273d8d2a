"""Graphs of Lockstep's ops as JAX functions."""
