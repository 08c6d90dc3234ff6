"""Facts about a function that passes ask for, and that change nothing."""
