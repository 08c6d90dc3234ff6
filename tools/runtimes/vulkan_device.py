"""A launch on the first Vulkan device, with every core feature that it offers."""

import contextlib
import functools

import numpy as np
import vulkan as vk

COMPUTE, GENERAL = vk.VK_SHADER_STAGE_COMPUTE_BIT, vk.VK_IMAGE_LAYOUT_GENERAL
COLOUR = vk.VK_IMAGE_ASPECT_COLOR_BIT
HOST_MEMORY = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
DESCRIPTORS = {
    "buffer": vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
    "uniform": vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER,
    "texture": vk.VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER,
    "image": vk.VK_DESCRIPTOR_TYPE_STORAGE_IMAGE,
}
FORMATS = {
    ("uint8", 4): vk.VK_FORMAT_R8G8B8A8_UNORM,
    ("uint32", 1): vk.VK_FORMAT_R32_UINT,
    ("uint32", 4): vk.VK_FORMAT_R32G32B32A32_UINT,
}
MAXIMAL_RECONVERGENCE_FEATURES = 1000434000  # a structure type that is newer than the bindings


class Device:
    def __init__(self):
        about = vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 3, 0))
        instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=about), None)
        gpu = vk.vkEnumeratePhysicalDevices(instance)[0]
        subgroups = vk.VkPhysicalDeviceSubgroupProperties()
        vk.vkGetPhysicalDeviceProperties2(gpu, vk.VkPhysicalDeviceProperties2(pNext=subgroups))
        self.name = vk.vkGetPhysicalDeviceProperties(gpu).deviceName
        self.subgroup_size = subgroups.subgroupSize
        self.memory = vk.vkGetPhysicalDeviceMemoryProperties(gpu)

        # Any structure of one flag has the layout that is needed.
        flag = vk.VkPhysicalDeviceProtectedMemoryFeatures(sType=MAXIMAL_RECONVERGENCE_FEATURES)
        v13 = vk.VkPhysicalDeviceVulkan13Features(pNext=flag)
        v12 = vk.VkPhysicalDeviceVulkan12Features(pNext=v13)
        v11 = vk.VkPhysicalDeviceVulkan11Features(pNext=v12)
        features = vk.VkPhysicalDeviceFeatures2(pNext=v11)
        vk.vkGetPhysicalDeviceFeatures2(gpu, features)
        features.features.robustBufferAccess = v13.robustImageAccess = False
        wanted = vk.VkDeviceCreateInfo(
            pNext=features,
            pQueueCreateInfos=[vk.VkDeviceQueueCreateInfo(pQueuePriorities=[1.0])],
            ppEnabledExtensionNames=["VK_KHR_shader_maximal_reconvergence"],
        )
        self.handle = vk.vkCreateDevice(gpu, wanted, None)
        self.queue = vk.vkGetDeviceQueue(self.handle, 0, 0)


device = functools.cache(Device)


class Dispatch(contextlib.ExitStack):
    """The objects of one launch, which are destroyed with it."""

    def __init__(self, launch, module):
        super().__init__()
        self.device, self.handle = device(), device().handle
        self.pool = self.create("CommandPool", queueFamilyIndex=0)
        if launch.subgroup_size not in (None, self.device.subgroup_size):
            raise ValueError(f"the device's subgroups are not of {launch.subgroup_size}")
        self.upload, self.download = self.commands(), self.commands()
        self.views = []
        bound = self.descriptors(launch.resources)
        self.finished(self.upload)()
        self.fetch_images = self.finished(self.download)
        self.recorded = functools.cache(lambda: self.record(launch, module, *bound))

    def run(self):
        self.recorded()()

    def record(self, launch, module, set_layout, descriptors):
        """Compiles the shader, and gives a function that dispatches it."""
        push, dispatch = launch.push_constants, self.commands()
        ranges = [vk.VkPushConstantRange(COMPUTE, 0, len(push))] if push else None
        layout = self.create("PipelineLayout", pSetLayouts=[set_layout], pPushConstantRanges=ranges)
        code = self.create("ShaderModule", codeSize=len(module), pCode=module)
        values = b"".join(value.tobytes() for value in launch.constants)
        entries = [vk.VkSpecializationMapEntry(at, 4 * at, 4) for at in range(len(values) // 4)]
        data = vk.ffi.from_buffer(values)
        constants = vk.VkSpecializationInfo(
            pMapEntries=entries or None, dataSize=len(values), pData=data
        )
        stage = vk.VkPipelineShaderStageCreateInfo(
            stage=COMPUTE, module=code, pName=launch.shader_entry, pSpecializationInfo=constants
        )
        about = vk.VkComputePipelineCreateInfo(stage=stage, layout=layout)
        pipeline = vk.vkCreateComputePipelines(self.handle, None, 1, [about], None)[0]
        self.callback(vk.vkDestroyPipeline, self.handle, pipeline, None)

        point = vk.VK_PIPELINE_BIND_POINT_COMPUTE
        vk.vkCmdBindPipeline(dispatch, point, pipeline)
        vk.vkCmdBindDescriptorSets(dispatch, point, layout, 0, 1, [descriptors], 0, None)
        if push:
            vk.vkCmdPushConstants(dispatch, layout, COMPUTE, 0, len(push), vk.ffi.from_buffer(push))
        vk.vkCmdDispatch(dispatch, *(*launch.groups, 1, 1)[:3])
        return self.finished(dispatch)

    def results(self):
        self.fetch_images()
        return [[view.copy() for view in views] for views in self.views]

    def create(self, kind, **fields):
        about = getattr(vk, f"Vk{kind}CreateInfo")(**fields)
        made = getattr(vk, f"vkCreate{kind}")(self.handle, about, None)
        self.callback(getattr(vk, f"vkDestroy{kind}"), self.handle, made, None)
        return made

    def commands(self):
        wanted = vk.VkCommandBufferAllocateInfo(commandPool=self.pool, commandBufferCount=1)
        commands = vk.vkAllocateCommandBuffers(self.handle, wanted)[0]
        vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
        return commands

    def barrier(self, commands, *images):
        """Makes all writes visible to later commands, and to the host."""
        stages = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
        later = stages | vk.VK_PIPELINE_STAGE_HOST_BIT
        write = vk.VK_ACCESS_MEMORY_WRITE_BIT
        memory = vk.VkMemoryBarrier(
            srcAccessMask=write, dstAccessMask=write | vk.VK_ACCESS_MEMORY_READ_BIT
        )
        vk.vkCmdPipelineBarrier(
            commands, stages, later, 0, 1, [memory], 0, None, len(images), list(images) or None
        )

    def finished(self, commands):
        """A function that runs the commands, and waits for them."""
        self.barrier(commands)
        vk.vkEndCommandBuffer(commands)
        submission = vk.VkSubmitInfo(pCommandBuffers=[commands])

        def run():
            vk.vkQueueSubmit(self.device.queue, 1, [submission], None)
            vk.vkQueueWaitIdle(self.device.queue)

        return run

    def allocate(self, kind, resource, flags):
        needs = getattr(vk, f"vkGet{kind}MemoryRequirements")(self.handle, resource)
        offered = self.device.memory
        fitting = next(
            at
            for at in range(offered.memoryTypeCount)
            if (needs.memoryTypeBits >> at) & 1
            and (offered.memoryTypes[at].propertyFlags & flags) == flags
        )
        wanted = vk.VkMemoryAllocateInfo(allocationSize=needs.size, memoryTypeIndex=fitting)
        memory = vk.vkAllocateMemory(self.handle, wanted, None)
        self.callback(vk.vkFreeMemory, self.handle, memory, None)
        getattr(vk, f"vkBind{kind}Memory")(self.handle, resource, memory, 0)
        return memory

    def buffer(self, array):
        """Describes a buffer that holds the array, and adds a view of it to the last of `views`."""
        usage = vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
        usage |= vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
        buffer = self.create("Buffer", size=array.nbytes, usage=usage)
        memory = self.allocate("Buffer", buffer, HOST_MEMORY)
        mapped = vk.vkMapMemory(self.handle, memory, 0, array.nbytes, 0)
        view = np.ndarray(array.shape, array.dtype, mapped)
        view[...] = array
        self.views[-1].append(view)
        return vk.VkDescriptorBufferInfo(buffer=buffer, range=array.nbytes)

    def image(self, kind, array):
        format = FORMATS[array.dtype.name, array.shape[2]]
        extent = vk.VkExtent3D(*array.shape[1::-1], 1)
        usage = vk.VK_IMAGE_USAGE_STORAGE_BIT if kind == "image" else vk.VK_IMAGE_USAGE_SAMPLED_BIT
        image = self.create(
            "Image",
            imageType=vk.VK_IMAGE_TYPE_2D,
            format=format,
            extent=extent,
            mipLevels=1,
            arrayLayers=1,
            samples=1,
            usage=usage | vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT,
        )
        self.allocate("Image", image, 0)
        whole = vk.VkImageSubresourceRange(COLOUR, 0, 1, 0, 1)
        change = vk.VkImageMemoryBarrier(
            dstAccessMask=vk.VK_ACCESS_MEMORY_WRITE_BIT,
            newLayout=GENERAL,
            image=image,
            subresourceRange=whole,
        )
        self.barrier(self.upload, change)
        staging, level = self.buffer(array).buffer, vk.VkImageSubresourceLayers(COLOUR, 0, 0, 1)
        copy = vk.VkBufferImageCopy(imageSubresource=level, imageExtent=extent)
        vk.vkCmdCopyBufferToImage(self.upload, staging, image, GENERAL, 1, [copy])
        vk.vkCmdCopyImageToBuffer(self.download, image, GENERAL, staging, 1, [copy])
        flat = vk.VK_IMAGE_VIEW_TYPE_2D
        view = self.create(
            "ImageView", image=image, viewType=flat, format=format, subresourceRange=whole
        )
        edges = {f"addressMode{x}": vk.VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE for x in "UVW"}
        filter = vk.VK_FILTER_LINEAR if array.itemsize == 1 else vk.VK_FILTER_NEAREST
        sampler = self.create("Sampler", magFilter=filter, minFilter=filter, **edges)
        return vk.VkDescriptorImageInfo(sampler, view, GENERAL)

    def descriptors(self, resources):
        sizes = [(DESCRIPTORS[kind], len(arrays)) for kind, arrays in resources]
        bindings = [
            vk.VkDescriptorSetLayoutBinding(at, *size, COMPUTE) for at, size in enumerate(sizes)
        ]
        layout = self.create("DescriptorSetLayout", pBindings=bindings)
        room = [vk.VkDescriptorPoolSize(*size) for size in sizes]
        pool = self.create("DescriptorPool", maxSets=1, pPoolSizes=room)
        wanted = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[layout])
        descriptors = vk.vkAllocateDescriptorSets(self.handle, wanted)[0]
        for at, (kind, arrays) in enumerate(resources):
            self.views.append([])
            if kind in ("buffer", "uniform"):
                content = {"pBufferInfo": [self.buffer(array) for array in arrays]}
            else:
                content = {"pImageInfo": [self.image(kind, array) for array in arrays]}
            write = vk.VkWriteDescriptorSet(
                dstSet=descriptors,
                dstBinding=at,
                descriptorCount=len(arrays),
                descriptorType=DESCRIPTORS[kind],
                **content,
            )
            vk.vkUpdateDescriptorSets(self.handle, 1, [write], 0, None)
        return layout, descriptors


@contextlib.contextmanager
def prepared(launch, module):
    with Dispatch(launch, module) as dispatch:
        yield dispatch.run, dispatch.results
