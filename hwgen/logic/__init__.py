"""The classifier as logic: a gate graph, its cover with LUTs, and their clock stages."""
