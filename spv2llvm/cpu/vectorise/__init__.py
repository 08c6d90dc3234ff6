"""Turns one invocation's code into code for a vector of invocations, and loops over the grid."""
