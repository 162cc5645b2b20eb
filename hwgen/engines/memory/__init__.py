"""The memory engine: a pipeline that looks each flow's next node up in block RAM."""
