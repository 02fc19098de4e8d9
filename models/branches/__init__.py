"""What reads one input: a table's columns, a sequence or an image."""
