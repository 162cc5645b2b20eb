"""The detector as Amaranth components, in the order of a frame: see `detector`."""
