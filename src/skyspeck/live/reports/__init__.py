"""What is handed to others: an incident as evidence, and the figures of a period."""
