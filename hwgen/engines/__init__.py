"""The ways to turn a model into a core, behind one protocol."""
