"""From a fitted tree to a bundle: formats, fitting for LUTs, gateware and its cost."""
