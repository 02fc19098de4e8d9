"""The table track: from a user's file to the rows that a study or a saved model takes."""
