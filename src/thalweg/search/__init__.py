"""Global methods, and the one driver that gives them budgets, workers and checkpoints."""
