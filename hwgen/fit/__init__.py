"""Fitting trees that pay for their hardware."""
