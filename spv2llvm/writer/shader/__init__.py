"""The shader flavour: the passes and the emission that only Vulkan needs."""
