"""Many recordings, spread over local cores or a Ray cluster, and taken up again after a stop."""
