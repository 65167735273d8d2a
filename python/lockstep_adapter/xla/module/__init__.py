"""A StableHLO module in its three forms: text, functions of steps, and an open graph."""
