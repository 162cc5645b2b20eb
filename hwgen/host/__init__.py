"""The machine that treegate runs on: outside programs, the cache, and writing files safely."""
