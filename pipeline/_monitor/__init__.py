"""`deepsplit monitor`: reading the log, keeping the state, and the report."""
