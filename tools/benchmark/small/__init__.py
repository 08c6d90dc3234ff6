"""Our own small kernels, each of which runs both as an OpenCL kernel and as a Vulkan shader."""
