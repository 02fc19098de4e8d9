"""Who spoke when in a recording, and which of its voices is the participant's."""
