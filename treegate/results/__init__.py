"""The records that commands return and reports show."""
