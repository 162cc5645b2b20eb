"""What each further feature buys, and what it costs."""
