"""The classifier as numbers: port formats, the tree and its integer form."""
