"""Checks that a design's Verilog equals its model: stimulus, simulation and proof."""
