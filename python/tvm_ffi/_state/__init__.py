"""The state of a wrapper, as `copy` and `pickle` see it."""
