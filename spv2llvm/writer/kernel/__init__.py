"""The passes that only an OpenCL kernel needs."""
