"""Compiled evaluation: the tape, the evaluator, small dense algebra and the kernel cache."""
