"""The table track: from a user's file to the rows that a study or a saved model takes."""

from pipeline._table.new_rows import predict_table
from pipeline._table.study import study_table

__all__ = ["predict_table", "study_table"]
