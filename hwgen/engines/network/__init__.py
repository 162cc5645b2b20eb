"""The network engine: a model as comparators and multiplexers in LUTs."""
