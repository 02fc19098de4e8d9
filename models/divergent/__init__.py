"""Divergent ensemble networks: members that share a trunk, and their baselines."""
