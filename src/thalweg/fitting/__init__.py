"""Curve fitting: data, models, starting values, uncertainty and results."""
