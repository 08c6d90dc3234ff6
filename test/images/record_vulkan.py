"""Updates drivers.json from the first Vulkan device: `python -m images.record_vulkan`, in `test`.

It needs the `vulkan` package, and a driver whose memory the host can map, such as lavapipe.
"""

import numpy as np
import toolchain
import vulkan as vk
from images.driver_cases import HEIGHT, VULKAN, WIDTH, record

TRIANGLE = """layout(location = 0) out vec2 uv;
    void main() { uv = 2 * vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1);
        gl_Position = vec4(2 * uv - 1, 0, 1); }"""
KINDS = vk.VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
GENERAL, FRAGMENT = vk.VK_IMAGE_LAYOUT_GENERAL, vk.VK_SHADER_STAGE_FRAGMENT_BIT
AREA = vk.VkRect2D(vk.VkOffset2D(0, 0), vk.VkExtent2D(WIDTH, HEIGHT))


def named(prefix, name):
    return getattr(vk, f"VK_{prefix}_{name.upper()}")


class Drawing:
    """One case, drawn as a triangle that covers the picture."""

    def __init__(self, gpu, case):
        features = vk.VkPhysicalDeviceVulkan12Features(samplerMirrorClampToEdge=True)
        about = vk.VkDeviceCreateInfo(
            pNext=features,
            pQueueCreateInfos=[vk.VkDeviceQueueCreateInfo(pQueuePriorities=[1])],
            pEnabledFeatures=vk.VkPhysicalDeviceFeatures(fragmentStoresAndAtomics=True),
        )
        self.case, self.device = case, vk.vkCreateDevice(gpu, about, None)
        about = vk.VkCommandBufferAllocateInfo(
            commandPool=self.new("CommandPool"), commandBufferCount=1
        )
        (self.commands,) = vk.vkAllocateCommandBuffers(self.device, about)
        vk.vkBeginCommandBuffer(self.commands, vk.VkCommandBufferBeginInfo())

    def new(self, kind, **fields):
        about = getattr(vk, f"Vk{kind}CreateInfo")(**fields)
        return getattr(vk, f"vkCreate{kind}")(self.device, about, None)

    def back(self, kind, thing):
        size = getattr(vk, f"vkGet{kind}MemoryRequirements")(self.device, thing).size
        memory = vk.vkAllocateMemory(
            self.device, vk.VkMemoryAllocateInfo(allocationSize=size), None
        )
        getattr(vk, f"vkBind{kind}Memory")(self.device, thing, memory, 0)
        return memory

    def buffer(self, values):
        usage = vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT | vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
        made = self.new("Buffer", size=values.nbytes, usage=usage)
        mapped = vk.vkMapMemory(self.device, self.back("Buffer", made), 0, values.nbytes, 0)
        np.frombuffer(mapped, np.float32)[:] = values.ravel()
        return made, np.frombuffer(mapped, np.float32)

    def barrier(self, image, whole, before):
        access = vk.VK_ACCESS_MEMORY_READ_BIT | vk.VK_ACCESS_MEMORY_WRITE_BIT
        change = vk.VkImageMemoryBarrier(
            srcAccessMask=access, dstAccessMask=access, oldLayout=before, newLayout=GENERAL,
            image=image, subresourceRange=whole,
        )  # fmt: skip
        stages = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
        vk.vkCmdPipelineBarrier(self.commands, stages, stages, 0, 0, None, 0, None, 1, [change])

    def view(self):
        dim, levels = self.case.dim.replace("Shadow", ""), self.case.texels()
        is_depth, layers = dim != self.case.dim, 1 if dim in ("2D", "3D") else len(levels[0])
        format = named("FORMAT", "D32_SFLOAT" if is_depth else "R32G32B32A32_SFLOAT")
        aspect = named("IMAGE_ASPECT", "depth_bit" if is_depth else "color_bit")
        sizes = [vk.VkExtent3D(*t.shape[-2:-4:-1], len(t) if dim == "3D" else 1) for t in levels]
        image = self.new(
            "Image", imageType=named("IMAGE_TYPE", "3D" if dim == "3D" else "2D"), format=format,
            extent=sizes[0], mipLevels=len(levels), arrayLayers=layers, samples=1,
            usage=vk.VK_IMAGE_USAGE_SAMPLED_BIT | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT,
            flags=vk.VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT * (dim == "Cube"),
        )  # fmt: skip
        self.back("Image", image)
        whole = vk.VkImageSubresourceRange(aspect, 0, len(levels), 0, layers)
        self.barrier(image, whole, vk.VK_IMAGE_LAYOUT_UNDEFINED)
        for number, (texels, size) in enumerate(zip(levels, sizes)):
            part = vk.VkImageSubresourceLayers(aspect, number, 0, layers)
            copy = vk.VkBufferImageCopy(imageSubresource=part, imageExtent=size)
            source, _ = self.buffer(texels)
            vk.vkCmdCopyBufferToImage(self.commands, source, image, GENERAL, 1, [copy])
        self.barrier(image, whole, GENERAL)
        kind = named("IMAGE_VIEW_TYPE", dim.replace("Array", "_array"))
        return self.new(
            "ImageView", image=image, viewType=kind, format=format, subresourceRange=whole
        )

    def sampler(self):
        given = self.case.sampler
        filter = named("FILTER", given.get("filter", "linear"))
        mode = named("SAMPLER_ADDRESS_MODE", given.get("address", "clamp_to_edge"))
        return self.new(
            "Sampler", magFilter=filter, minFilter=filter, maxLod=1000,
            mipmapMode=named("SAMPLER_MIPMAP_MODE", given.get("mip_filter", "nearest")),
            addressModeU=mode, addressModeV=mode, addressModeW=mode,
            compareEnable="compare" in given,
            compareOp=named("COMPARE_OP", given.get("compare", "never")),
        )  # fmt: skip

    def bind(self, results):
        slots = [vk.VkDescriptorSetLayoutBinding(at, k, 1, FRAGMENT) for at, k in enumerate(KINDS)]
        layouts = [self.new("DescriptorSetLayout", pBindings=slots)]
        sizes = [vk.VkDescriptorPoolSize(kind, 1) for kind in KINDS]
        pool = self.new("DescriptorPool", maxSets=1, pPoolSizes=sizes)
        about = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=layouts)
        sets = vk.vkAllocateDescriptorSets(self.device, about)
        contents = (
            {"pImageInfo": [vk.VkDescriptorImageInfo(self.sampler(), self.view(), GENERAL)]},
            {"pBufferInfo": [vk.VkDescriptorBufferInfo(results, 0, 16 * WIDTH * HEIGHT)]},
        )
        for at, (kind, content) in enumerate(zip(KINDS, contents)):
            write = vk.VkWriteDescriptorSet(
                dstSet=sets[0], dstBinding=at, descriptorCount=1, descriptorType=kind, **content
            )
            vk.vkUpdateDescriptorSets(self.device, 1, [write], 0, None)
        layout = self.new("PipelineLayout", pSetLayouts=layouts)
        vk.vkCmdBindDescriptorSets(self.commands, 0, layout, 0, 1, sets, 0, None)
        return layout

    def pipeline(self, layout, render_pass):
        codes = {
            vk.VK_SHADER_STAGE_VERTEX_BIT: toolchain.glsl(TRIANGLE, stage="vert"),
            FRAGMENT: toolchain.glsl(self.case.shader(), stage="frag"),
        }
        stages = [
            vk.VkPipelineShaderStageCreateInfo(
                stage=stage, pName="main", module=self.new("ShaderModule", codeSize=len(c), pCode=c)
            )
            for stage, c in codes.items()
        ]
        states = {
            "VertexInput": {},
            "InputAssembly": {"topology": vk.VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST},
            "Viewport": {
                "pViewports": [vk.VkViewport(0, 0, WIDTH, HEIGHT, 0, 1)],
                "pScissors": [AREA],
            },
            "Rasterization": {"lineWidth": 1},
            "Multisample": {"rasterizationSamples": 1},
        }
        made = {
            f"p{name}State": getattr(vk, f"VkPipeline{name}StateCreateInfo")(**fields)
            for name, fields in states.items()
        }
        about = vk.VkGraphicsPipelineCreateInfo(
            pStages=stages, layout=layout, renderPass=render_pass, **made
        )
        return vk.vkCreateGraphicsPipelines(self.device, None, 1, [about], None)[0]

    def run(self):
        commands, (results, values) = self.commands, self.buffer(np.zeros((HEIGHT, WIDTH, 4), "f4"))
        render_pass = self.new("RenderPass", pSubpasses=[vk.VkSubpassDescription()])
        target = self.new(
            "Framebuffer", renderPass=render_pass, width=WIDTH, height=HEIGHT, layers=1
        )
        vk.vkCmdBindPipeline(commands, 0, self.pipeline(self.bind(results), render_pass))
        start = vk.VkRenderPassBeginInfo(
            renderPass=render_pass, framebuffer=target, renderArea=AREA
        )
        vk.vkCmdBeginRenderPass(commands, start, 0)
        vk.vkCmdDraw(commands, 3, 1, 0, 0)
        vk.vkCmdEndRenderPass(commands)
        vk.vkEndCommandBuffer(commands)
        queue = vk.vkGetDeviceQueue(self.device, 0, 0)
        vk.vkQueueSubmit(queue, 1, [vk.VkSubmitInfo(pCommandBuffers=[commands])], None)
        vk.vkQueueWaitIdle(queue)
        return values


def main():
    about = vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 2, 0))
    instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=about), None)
    gpu, driver = vk.vkEnumeratePhysicalDevices(instance)[0], vk.VkPhysicalDeviceDriverProperties()
    vk.vkGetPhysicalDeviceProperties2(gpu, vk.VkPhysicalDeviceProperties2(pNext=driver))
    names = [vk.ffi.string(each).decode() for each in (driver.driverName, driver.driverInfo)]
    record(
        "Vulkan", " ".join(names), {name: Drawing(gpu, case).run() for name, case in VULKAN.items()}
    )


if __name__ == "__main__":
    main()
