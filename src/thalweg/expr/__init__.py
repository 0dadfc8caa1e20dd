"""From a formula or a NumPy function to a graph, its derivatives and a tape. Plain Python."""
