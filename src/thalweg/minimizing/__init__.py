"""`minimize`, `least_squares` and `jit`."""
