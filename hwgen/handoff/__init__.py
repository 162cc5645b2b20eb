"""The files that take a core into a real design, all made from its interface."""
