"""Just enough Vulkan to dispatch one compute shader on a CPU driver, whose memory is the host's."""

import functools

import numpy as np
import vulkan as vk

COMPUTE = vk.VK_SHADER_STAGE_COMPUTE_BIT
RGBA, GENERAL = vk.VK_FORMAT_R8G8B8A8_UNORM, vk.VK_IMAGE_LAYOUT_GENERAL
BUFFER = vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
TEXTURE = vk.VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER


class Device:
    def __init__(self):
        about = vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 2, 0))
        instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=about), None)
        queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=0, pQueuePriorities=[1.0])
        features = vk.VkPhysicalDeviceVulkan12Features(storageBuffer8BitAccess=True)
        wanted = vk.VkDeviceCreateInfo(pNext=features, pQueueCreateInfos=[queue])
        self.handle = vk.vkCreateDevice(vk.vkEnumeratePhysicalDevices(instance)[0], wanted, None)
        self.queue = vk.vkGetDeviceQueue(self.handle, 0, 0)

    def create(self, kind, **fields):
        about = getattr(vk, f"Vk{kind}CreateInfo")(**fields)
        return getattr(vk, f"vkCreate{kind}")(self.handle, about, None)

    def _filled(self, kind, resource, array):
        """Gives the resource memory that holds the array, and gives a view of that."""
        size = getattr(vk, f"vkGet{kind}MemoryRequirements")(self.handle, resource).size
        wanted = vk.VkMemoryAllocateInfo(allocationSize=size, memoryTypeIndex=0)
        memory = vk.vkAllocateMemory(self.handle, wanted, None)
        getattr(vk, f"vkBind{kind}Memory")(self.handle, resource, memory, 0)
        view = np.ndarray(array.shape, array.dtype, vk.vkMapMemory(self.handle, memory, 0, size, 0))
        view[...] = array
        return view

    def _buffer(self, array):
        usage = vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
        buffer = self.create("Buffer", size=array.nbytes, usage=usage)
        about = vk.VkDescriptorBufferInfo(buffer=buffer, range=array.nbytes)
        return BUFFER, {"pBufferInfo": [about]}, self._filled("Buffer", buffer, array)

    def _texture(self, array):
        image = self.create(
            "Image",
            imageType=vk.VK_IMAGE_TYPE_2D,
            format=RGBA,
            extent=vk.VkExtent3D(*array.shape[1::-1], 1),
            mipLevels=1,
            arrayLayers=1,
            samples=1,
            tiling=vk.VK_IMAGE_TILING_LINEAR,
            usage=vk.VK_IMAGE_USAGE_SAMPLED_BIT,
        )
        texels = self._filled("Image", image, array)
        whole = vk.VkImageSubresourceRange(vk.VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1)
        flat = vk.VK_IMAGE_VIEW_TYPE_2D
        view = self.create(
            "ImageView", image=image, viewType=flat, format=RGBA, subresourceRange=whole
        )
        edges = {f"addressMode{x}": vk.VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE for x in "UVW"}
        linear = vk.VK_FILTER_LINEAR
        sampler = self.create("Sampler", magFilter=linear, minFilter=linear, **edges)
        return TEXTURE, {"pImageInfo": [vk.VkDescriptorImageInfo(sampler, view, GENERAL)]}, texels

    def _descriptors(self, resources):
        bindings = [
            vk.VkDescriptorSetLayoutBinding(at, kind, 1, COMPUTE)
            for at, (kind, _, _) in enumerate(resources)
        ]
        layout = self.create("DescriptorSetLayout", pBindings=bindings)
        sizes = [vk.VkDescriptorPoolSize(kind, len(resources)) for kind in (BUFFER, TEXTURE)]
        pool = self.create("DescriptorPool", maxSets=1, pPoolSizes=sizes)
        wanted = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[layout])
        group = vk.vkAllocateDescriptorSets(self.handle, wanted)[0]
        writes = [
            vk.VkWriteDescriptorSet(
                dstSet=group, dstBinding=at, descriptorCount=1, descriptorType=kind, **about
            )
            for at, (kind, about, _) in enumerate(resources)
        ]
        vk.vkUpdateDescriptorSets(self.handle, len(writes), writes, 0, None)
        return layout, group

    def prepare(self, case, binary):
        resources = [
            self._texture(array) if name == "picture" else self._buffer(array)
            for name, array in case.arrays.items()
        ]
        set_layout, group = self._descriptors(resources)
        push = case.push_constants
        ranges = [vk.VkPushConstantRange(COMPUTE, 0, len(push))]
        layout = self.create("PipelineLayout", pSetLayouts=[set_layout], pPushConstantRanges=ranges)
        module = self.create("ShaderModule", codeSize=len(binary), pCode=binary)
        stage = vk.VkPipelineShaderStageCreateInfo(stage=COMPUTE, module=module, pName="main")
        about = vk.VkComputePipelineCreateInfo(stage=stage, layout=layout)
        pipeline = vk.vkCreateComputePipelines(self.handle, None, 1, [about], None)[0]
        pool = self.create("CommandPool", queueFamilyIndex=0)
        wanted = vk.VkCommandBufferAllocateInfo(commandPool=pool, commandBufferCount=1)
        commands = vk.vkAllocateCommandBuffers(self.handle, wanted)[0]
        point = vk.VK_PIPELINE_BIND_POINT_COMPUTE
        vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
        vk.vkCmdBindPipeline(commands, point, pipeline)
        vk.vkCmdBindDescriptorSets(commands, point, layout, 0, 1, [group], 0, None)
        vk.vkCmdPushConstants(commands, layout, COMPUTE, 0, len(push), vk.ffi.from_buffer(push))
        vk.vkCmdDispatch(commands, *(*case.groups, 1, 1)[:3])
        vk.vkEndCommandBuffer(commands)
        submission = vk.VkSubmitInfo(pCommandBuffers=[commands])

        def launch():
            vk.vkQueueSubmit(self.queue, 1, [submission], None)
            vk.vkQueueWaitIdle(self.queue)

        return launch, lambda: resources[0][2]


device = functools.cache(Device)
