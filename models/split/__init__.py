"""Networks with a branch per source: their layers, builders and losses."""
