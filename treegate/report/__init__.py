"""Self-contained HTML pages that lead with the answer."""
