"""The one table reader: files as people save them, to typed columns or a clear refusal."""
