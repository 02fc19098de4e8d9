"""The work behind `deepsplit mnist`."""
