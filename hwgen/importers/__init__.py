"""Other libraries' ensembles, each translated into trees that add up scores."""
