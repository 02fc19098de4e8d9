"""The work behind `deepsplit uci`."""
