"""What runs in a worker process: all of a camera's work that needs its packets or its pixels."""
