"""Read packet captures, meter their flows, and turn those into rows to learn from."""
