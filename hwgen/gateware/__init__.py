"""Amaranth components, and their Verilog."""
