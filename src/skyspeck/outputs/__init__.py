"""What a run leaves: a table, annotated pictures, MOT tracks and a report."""
