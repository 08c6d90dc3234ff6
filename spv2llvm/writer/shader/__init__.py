"""The passes that only a Vulkan shader needs."""
