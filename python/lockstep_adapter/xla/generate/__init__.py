"""Modules of StableHLO's own ops, made from a seed."""
