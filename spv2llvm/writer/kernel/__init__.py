"""The kernel flavour: the passes and the emission that only OpenCL needs."""
