"""One module for each command, named after it: a short list of its stages."""
