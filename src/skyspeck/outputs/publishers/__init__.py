"""Events, and the protocols that carry them."""
