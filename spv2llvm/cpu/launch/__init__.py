"""What happens on each call of a kernel: checking its arguments, and reporting its faults."""
