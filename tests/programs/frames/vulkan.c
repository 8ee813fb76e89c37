// Draws a moving triangle. The first argument adds to that: planted, mistakes, secondary or suspended.
#define VK_USE_PLATFORM_XLIB_KHR
#include "window.h"
#include <vulkan/vulkan.h>

#define OK(call) do { if ((call) < 0) { printf("line %d fails\n", __LINE__); exit(1); } } while (0)
#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name

static const VkFormat FORMAT = VK_FORMAT_B8G8R8A8_UNORM;
static const VkRect2D AREA = {{0, 0}, {WIDTH, HEIGHT}};
static const VkClearValue BLUE = {{{0, 0, 0.5f, 1}}};
static VkInstance instance;
static VkDevice device;
static VkQueue queue;
static VkRenderPass pass;
static VkPipelineLayout layout;
static VkShaderModule modules[2];
static PFN_vkCmdBeginDebugUtilsLabelEXT begin_label;
static PFN_vkCmdEndDebugUtilsLabelEXT end_label;

static VkShaderModule load(const char *path) {
  static uint32_t code[4096];
  FILE *file = fopen(path, "r");
  VkShaderModuleCreateInfo info = {TYPE(SHADER_MODULE_CREATE_INFO), .codeSize = fread(code, 1, sizeof code, file), .pCode = code};
  fclose(file);
  VkShaderModule module;
  OK(vkCreateShaderModule(device, &info, NULL, &module));
  return module;
}

static VkPipeline compile(void) {
  VkPipelineShaderStageCreateInfo stages[2];
  for (int at = 0; at < 2; at++)
    stages[at] = (VkPipelineShaderStageCreateInfo){TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .module = modules[at], .pName = "main",
                                                   .stage = at ? VK_SHADER_STAGE_FRAGMENT_BIT : VK_SHADER_STAGE_VERTEX_BIT};
  VkPipelineRenderingCreateInfo dynamic = {TYPE(PIPELINE_RENDERING_CREATE_INFO), .colorAttachmentCount = 1, .pColorAttachmentFormats = &FORMAT};
  VkGraphicsPipelineCreateInfo info = {
      TYPE(GRAPHICS_PIPELINE_CREATE_INFO), .pNext = &dynamic, .stageCount = 2, .pStages = stages, .layout = layout,
      .renderPass = is("suspended") ? VK_NULL_HANDLE : pass,
      .pVertexInputState = &(VkPipelineVertexInputStateCreateInfo){TYPE(PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO)},
      .pInputAssemblyState = &(VkPipelineInputAssemblyStateCreateInfo){TYPE(PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO), .topology = 3},
      .pViewportState = &(VkPipelineViewportStateCreateInfo){TYPE(PIPELINE_VIEWPORT_STATE_CREATE_INFO), .viewportCount = 1, .scissorCount = 1,
                                                             .pViewports = &(VkViewport){0, 0, WIDTH, HEIGHT, 0, 1}, .pScissors = &AREA},
      .pRasterizationState = &(VkPipelineRasterizationStateCreateInfo){TYPE(PIPELINE_RASTERIZATION_STATE_CREATE_INFO), .lineWidth = 1},
      .pMultisampleState = &(VkPipelineMultisampleStateCreateInfo){TYPE(PIPELINE_MULTISAMPLE_STATE_CREATE_INFO), .rasterizationSamples = 1},
      .pColorBlendState = &(VkPipelineColorBlendStateCreateInfo){TYPE(PIPELINE_COLOR_BLEND_STATE_CREATE_INFO), .attachmentCount = 1,
                                                                 .pAttachments = &(VkPipelineColorBlendAttachmentState){.colorWriteMask = 15}}};
  VkPipeline pipeline;
  OK(vkCreateGraphicsPipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline)); /* compiles */
  return pipeline;
}

static void draw(VkCommandBuffer commands, VkPipeline pipeline, int frame, int instances) {
  float shift = frame / 64.0f;
  vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
  vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_VERTEX_BIT, 0, 4, &shift);
  begin_label(commands, &(VkDebugUtilsLabelEXT){TYPE(DEBUG_UTILS_LABEL_EXT), .pLabelName = "triangles"}); /* label */
  vkCmdDraw(commands, 3, instances, 0, 0); /* first draw */
  vkCmdDraw(commands, 3, 1, 0, 0);
  end_label(commands);
}

static void change_layout(VkCommandBuffer commands, VkImage image, VkImageLayout from, VkImageLayout to) {
  VkImageMemoryBarrier barrier = {TYPE(IMAGE_MEMORY_BARRIER), .oldLayout = from, .newLayout = to, .image = image, .subresourceRange = {1, 0, 1, 0, 1}};
  vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, NULL, 0, NULL, 1, &barrier);
}

static void render(VkCommandBuffer commands, VkImageView view, VkRenderingFlags flags, VkPipeline pipeline, int frame) {
  VkRenderingAttachmentInfo target = {TYPE(RENDERING_ATTACHMENT_INFO), .imageView = view, .clearValue = BLUE,
                                      .imageLayout = VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL, .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR};
  vkCmdBeginRendering(commands, &(VkRenderingInfo){TYPE(RENDERING_INFO), .flags = flags, .renderArea = AREA, .layerCount = 1,
                                                   .colorAttachmentCount = 1, .pColorAttachments = &target});
  draw(commands, pipeline, frame, 1);
  vkCmdEndRendering(commands);
}

int main(int count, char **words) {
  open_window(count, words);
  const char *extensions[] = {"VK_KHR_surface", "VK_KHR_xlib_surface", "VK_EXT_debug_utils", "VK_KHR_swapchain"};
  VkApplicationInfo about = {TYPE(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_3};
  OK(vkCreateInstance(&(VkInstanceCreateInfo){TYPE(INSTANCE_CREATE_INFO), .pApplicationInfo = &about, .enabledExtensionCount = 3,
                                              .ppEnabledExtensionNames = extensions}, NULL, &instance));
  begin_label = (PFN_vkCmdBeginDebugUtilsLabelEXT)vkGetInstanceProcAddr(instance, "vkCmdBeginDebugUtilsLabelEXT");
  end_label = (PFN_vkCmdEndDebugUtilsLabelEXT)vkGetInstanceProcAddr(instance, "vkCmdEndDebugUtilsLabelEXT");
  VkPhysicalDevice physical;
  uint32_t one = 1, images = 8;
  OK(vkEnumeratePhysicalDevices(instance, &one, &physical));
  VkPhysicalDeviceVulkan13Features features = {TYPE(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES), .dynamicRendering = 1};
  VkDeviceQueueCreateInfo queues = {TYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1, .pQueuePriorities = &(float){1}};
  OK(vkCreateDevice(physical, &(VkDeviceCreateInfo){TYPE(DEVICE_CREATE_INFO), .pNext = &features, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queues,
                                                    .enabledExtensionCount = 1, .ppEnabledExtensionNames = extensions + 3}, NULL, &device));
  vkGetDeviceQueue(device, 0, 0, &queue);

  VkSurfaceKHR surface;
  VkSwapchainKHR swapchain;
  VkImage image[8];
  VkImageView view[8];
  VkFramebuffer target[8];
  OK(vkCreateXlibSurfaceKHR(instance, &(VkXlibSurfaceCreateInfoKHR){TYPE(XLIB_SURFACE_CREATE_INFO_KHR), .dpy = display, .window = window}, NULL, &surface));
  OK(vkCreateSwapchainKHR(device, &(VkSwapchainCreateInfoKHR){TYPE(SWAPCHAIN_CREATE_INFO_KHR), .surface = surface, .minImageCount = 3, .imageFormat = FORMAT,
                                                              .imageExtent = AREA.extent, .imageArrayLayers = 1, .imageUsage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT,
                                                              .preTransform = 1, .compositeAlpha = 1, .presentMode = VK_PRESENT_MODE_IMMEDIATE_KHR}, NULL, &swapchain));
  OK(vkGetSwapchainImagesKHR(device, swapchain, &images, NULL));
  OK(vkGetSwapchainImagesKHR(device, swapchain, &images, image));
  VkAttachmentDescription colour = {.format = FORMAT, .samples = 1, .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR, .finalLayout = VK_IMAGE_LAYOUT_PRESENT_SRC_KHR};
  VkSubpassDescription subpass = {.colorAttachmentCount = 1, .pColorAttachments = &(VkAttachmentReference){0, VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL}};
  OK(vkCreateRenderPass(device, &(VkRenderPassCreateInfo){TYPE(RENDER_PASS_CREATE_INFO), .attachmentCount = 1, .pAttachments = &colour,
                                                          .subpassCount = 1, .pSubpasses = &subpass}, NULL, &pass));
  for (int at = 0; at < images; at++) {
    OK(vkCreateImageView(device, &(VkImageViewCreateInfo){TYPE(IMAGE_VIEW_CREATE_INFO), .image = image[at], .viewType = VK_IMAGE_VIEW_TYPE_2D,
                                                          .format = FORMAT, .subresourceRange = {1, 0, 1, 0, 1}}, NULL, view + at));
    OK(vkCreateFramebuffer(device, &(VkFramebufferCreateInfo){TYPE(FRAMEBUFFER_CREATE_INFO), .renderPass = pass, .attachmentCount = 1, .pAttachments = view + at,
                                                              .width = WIDTH, .height = HEIGHT, .layers = 1}, NULL, target + at));
  }
  OK(vkCreatePipelineLayout(device, &(VkPipelineLayoutCreateInfo){TYPE(PIPELINE_LAYOUT_CREATE_INFO), .pushConstantRangeCount = 1,
                                                                  .pPushConstantRanges = &(VkPushConstantRange){VK_SHADER_STAGE_VERTEX_BIT, 0, 4}}, NULL, &layout));
  modules[0] = load("vert.spv"), modules[1] = load("frag.spv");
  VkPipeline pipeline = compile();

  VkCommandPool pool;
  VkCommandBuffer commands[2], secondary;
  VkSemaphore acquired, drawn;
  VkFence fence, never;
  VkBuffer buffer;
  VkDeviceMemory memory;
  char *mapped;
  OK(vkCreateCommandPool(device, &(VkCommandPoolCreateInfo){TYPE(COMMAND_POOL_CREATE_INFO), .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT}, NULL, &pool));
  OK(vkAllocateCommandBuffers(device, &(VkCommandBufferAllocateInfo){TYPE(COMMAND_BUFFER_ALLOCATE_INFO), .commandPool = pool, .commandBufferCount = 2}, commands));
  OK(vkAllocateCommandBuffers(device, &(VkCommandBufferAllocateInfo){TYPE(COMMAND_BUFFER_ALLOCATE_INFO), .commandPool = pool, .level = 1, .commandBufferCount = 1}, &secondary));
  OK(vkCreateSemaphore(device, &(VkSemaphoreCreateInfo){TYPE(SEMAPHORE_CREATE_INFO)}, NULL, &acquired));
  OK(vkCreateSemaphore(device, &(VkSemaphoreCreateInfo){TYPE(SEMAPHORE_CREATE_INFO)}, NULL, &drawn));
  OK(vkCreateFence(device, &(VkFenceCreateInfo){TYPE(FENCE_CREATE_INFO)}, NULL, &fence));
  OK(vkCreateFence(device, &(VkFenceCreateInfo){TYPE(FENCE_CREATE_INFO)}, NULL, &never));
  OK(vkCreateBuffer(device, &(VkBufferCreateInfo){TYPE(BUFFER_CREATE_INFO), .size = 2 * UPLOAD, .usage = 3}, NULL, &buffer));
  OK(vkAllocateMemory(device, &(VkMemoryAllocateInfo){TYPE(MEMORY_ALLOCATE_INFO), .allocationSize = 2 * UPLOAD}, NULL, &memory)); /* allocates */
  OK(vkBindBufferMemory(device, buffer, memory, 0));
  OK(vkMapMemory(device, memory, 0, UPLOAD, 0, (void **)&mapped));
  if (is("secondary")) {
    VkCommandBufferInheritanceInfo within = {TYPE(COMMAND_BUFFER_INHERITANCE_INFO), .renderPass = pass};
    OK(vkBeginCommandBuffer(secondary, &(VkCommandBufferBeginInfo){TYPE(COMMAND_BUFFER_BEGIN_INFO), .pInheritanceInfo = &within,
                                                                   .flags = VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT}));
    draw(secondary, pipeline, 0, 1);
    OK(vkEndCommandBuffer(secondary));
  }

  for (int frame = 1; frame <= FRAMES; frame++) {
    int planted = is("planted") ? frame : 0;
    uint32_t at;
    for (double start = now(); planted == 20 && now() - start < PLANTED_S;) vkDestroyPipeline(device, compile(), NULL);
    if (planted == 40) vkWaitForFences(device, 1, &never, 1, PLANTED_S * 1e9); /* waits */
    OK(vkAcquireNextImageKHR(device, swapchain, UINT64_MAX, acquired, VK_NULL_HANDLE, &at));
    OK(vkBeginCommandBuffer(commands[0], &(VkCommandBufferBeginInfo){TYPE(COMMAND_BUFFER_BEGIN_INFO)})); /* begins */
    if (planted == 30) memset(mapped, 1, UPLOAD);
    for (int copies = 0; planted == 30 && copies < 16; copies++)
      vkCmdCopyBuffer(commands[0], buffer, buffer, 1, &(VkBufferCopy){0, UPLOAD, UPLOAD}); /* uploads */
    if (is("suspended")) {
      change_layout(commands[0], image[at], VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL);
      render(commands[0], view[at], VK_RENDERING_SUSPENDING_BIT, pipeline, frame);
      OK(vkBeginCommandBuffer(commands[1], &(VkCommandBufferBeginInfo){TYPE(COMMAND_BUFFER_BEGIN_INFO)}));
      render(commands[1], view[at], VK_RENDERING_RESUMING_BIT, pipeline, frame);
      change_layout(commands[1], image[at], VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL, VK_IMAGE_LAYOUT_PRESENT_SRC_KHR);
      OK(vkEndCommandBuffer(commands[1]));
    } else {
      VkRenderPassBeginInfo begin = {TYPE(RENDER_PASS_BEGIN_INFO), .renderPass = pass, .framebuffer = target[at], .renderArea = AREA,
                                     .clearValueCount = 1, .pClearValues = &BLUE};
      vkCmdBeginRenderPass(commands[0], &begin, is("secondary")); /* pass */
      is("secondary") ? vkCmdExecuteCommands(commands[0], 1, &secondary) : draw(commands[0], pipeline, frame, planted == 50 ? 100000 : 1);
      vkCmdEndRenderPass(commands[0]);
    }
    OK(vkEndCommandBuffer(commands[0]));
    VkSubmitInfo submit = {TYPE(SUBMIT_INFO), .waitSemaphoreCount = 1, .pWaitSemaphores = &acquired, .signalSemaphoreCount = 1, .pSignalSemaphores = &drawn,
                           .pWaitDstStageMask = &(VkFlags){VK_PIPELINE_STAGE_ALL_COMMANDS_BIT}, .commandBufferCount = 1 + is("suspended"), .pCommandBuffers = commands};
    OK(vkQueueSubmit(queue, 1, &submit, fence)); /* submits */
    OK(vkWaitForFences(device, 1, &fence, 1, UINT64_MAX));
    OK(vkResetFences(device, 1, &fence));
    OK(vkQueuePresentKHR(queue, &(VkPresentInfoKHR){TYPE(PRESENT_INFO_KHR), .waitSemaphoreCount = 1, .pWaitSemaphores = &drawn, .swapchainCount = 1,
                                                    .pSwapchains = &swapchain, .pImageIndices = &at}));
  }
  OK(vkDeviceWaitIdle(device));
  save_picture();

  if (is("mistakes")) {
    VkMemoryAllocateInfo all = {TYPE(MEMORY_ALLOCATE_INFO), .allocationSize = 1ULL << 60};
    printf("result %d\n", vkAllocateMemory(device, &all, NULL, &(VkDeviceMemory){0})); /* fails */
  } else {
    vkFreeMemory(device, memory, NULL);
  }
  for (int at = 0; at < images; at++) vkDestroyFramebuffer(device, target[at], NULL), vkDestroyImageView(device, view[at], NULL);
  vkDestroyBuffer(device, buffer, NULL), vkDestroyCommandPool(device, pool, NULL);
  vkDestroyFence(device, fence, NULL), vkDestroyFence(device, never, NULL);
  vkDestroySemaphore(device, acquired, NULL), vkDestroySemaphore(device, drawn, NULL);
  vkDestroyShaderModule(device, modules[0], NULL), vkDestroyShaderModule(device, modules[1], NULL);
  vkDestroyPipeline(device, pipeline, NULL), vkDestroyPipelineLayout(device, layout, NULL), vkDestroyRenderPass(device, pass, NULL);
  vkDestroySwapchainKHR(device, swapchain, NULL), vkDestroyDevice(device, NULL);
  vkDestroySurfaceKHR(instance, surface, NULL), vkDestroyInstance(instance, NULL);
}
