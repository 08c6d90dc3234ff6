"""What other runtimes are asked to do. These functions run in processes that have no spv2llvm."""


def run(launch, module):
    if launch.is_shader:
        from runtimes.vulkan_device import prepared
    else:
        from runtimes.opencl_device import prepared
    with prepared(launch, module) as (start, results):
        start()
        return results()


def vulkan_device():
    """Its name and its subgroup size."""
    from runtimes.vulkan_device import device

    return device().name, device().subgroup_size
