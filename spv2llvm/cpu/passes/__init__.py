"""The passes that prepare one invocation's code for the vectoriser."""
