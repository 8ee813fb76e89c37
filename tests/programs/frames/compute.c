// Submits work with Vulkan and presents nothing. The argument says how: timeline, host or suspended.
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <vulkan/vulkan.h>

#define IS(kind) .sType = VK_STRUCTURE_TYPE_##kind

static VkDevice device;
static VkQueue queue;
static VkCommandPool pool;
static VkBuffer buffer;
static VkSemaphore timeline;

static VkCommandBuffer begin(VkCommandBufferLevel level) {
  VkCommandBuffer commands;
  vkAllocateCommandBuffers(device, &(VkCommandBufferAllocateInfo){IS(COMMAND_BUFFER_ALLOCATE_INFO), .commandPool = pool, .level = level, .commandBufferCount = 1}, &commands);
  vkBeginCommandBuffer(commands, &(VkCommandBufferBeginInfo){IS(COMMAND_BUFFER_BEGIN_INFO), .pInheritanceInfo = &(VkCommandBufferInheritanceInfo){IS(COMMAND_BUFFER_INHERITANCE_INFO)}});
  return commands;
}

// A value of 0 is neither waited for nor signalled.
static void submit(int count, VkCommandBuffer *commands, uint64_t after, uint64_t signal, VkFence fence) {
  for (int at = 0; at < count; at++) vkEndCommandBuffer(commands[at]);
  VkTimelineSemaphoreSubmitInfo values = {IS(TIMELINE_SEMAPHORE_SUBMIT_INFO), NULL, after > 0, &after, signal > 0, &signal};
  VkSubmitInfo info = {IS(SUBMIT_INFO), &values, after > 0, &timeline, &(VkFlags){VK_PIPELINE_STAGE_ALL_COMMANDS_BIT}, count, commands, signal > 0, &timeline};
  vkQueueSubmit(queue, 1, &info, fence); /* submits */
}

static void fill(uint64_t after, uint64_t signal, VkFence fence) {
  VkCommandBuffer commands = begin(VK_COMMAND_BUFFER_LEVEL_PRIMARY);
  vkCmdFillBuffer(commands, buffer, 0, VK_WHOLE_SIZE, 1);
  submit(1, &commands, after, signal, fence);
}

static void render(VkCommandBuffer commands, VkRenderingFlags flags) {
  vkCmdBeginRendering(commands, &(VkRenderingInfo){IS(RENDERING_INFO), .flags = flags, .renderArea = {.extent = {8, 8}}, .layerCount = 1});
  vkCmdEndRendering(commands);
}

int main(int count, char **words) {
  VkInstance instance;
  VkPhysicalDevice physical;
  VkDeviceMemory memory;
  VkFence fence;
  VkApplicationInfo application = {IS(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_3};
  const char *extension = "VK_EXT_debug_utils";
  if (count < 2 || vkCreateInstance(&(VkInstanceCreateInfo){IS(INSTANCE_CREATE_INFO), .pApplicationInfo = &application, .enabledExtensionCount = 1, .ppEnabledExtensionNames = &extension}, NULL, &instance)) return 2;
  vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical);
  VkPhysicalDeviceVulkan13Features newer = {IS(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES), .dynamicRendering = 1};
  VkPhysicalDeviceVulkan12Features features = {IS(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES), &newer, .timelineSemaphore = 1};
  VkDeviceQueueCreateInfo queues = {IS(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1, .pQueuePriorities = &(float){1}};
  vkCreateDevice(physical, &(VkDeviceCreateInfo){IS(DEVICE_CREATE_INFO), &features, .queueCreateInfoCount = 1, &queues}, NULL, &device);
  vkGetDeviceQueue(device, 0, 0, &queue);
  vkCreateCommandPool(device, &(VkCommandPoolCreateInfo){IS(COMMAND_POOL_CREATE_INFO)}, NULL, &pool);
  vkCreateBuffer(device, &(VkBufferCreateInfo){IS(BUFFER_CREATE_INFO), .size = 1 << 20, .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT}, NULL, &buffer);
  vkAllocateMemory(device, &(VkMemoryAllocateInfo){IS(MEMORY_ALLOCATE_INFO), .allocationSize = 1 << 20}, NULL, &memory);
  vkBindBufferMemory(device, buffer, memory, 0);
  VkSemaphoreTypeCreateInfo type = {IS(SEMAPHORE_TYPE_CREATE_INFO), .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  vkCreateSemaphore(device, &(VkSemaphoreCreateInfo){IS(SEMAPHORE_CREATE_INFO), &type}, NULL, &timeline);
  vkCreateFence(device, &(VkFenceCreateInfo){IS(FENCE_CREATE_INFO)}, NULL, &fence);

  if (!strcmp(words[1], "timeline")) {
    for (uint64_t value = 1, reached = 0; value <= 50; value++) {
      fill(value - 1, value, VK_NULL_HANDLE);
      if (value < 50) vkWaitSemaphores(device, &(VkSemaphoreWaitInfo){IS(SEMAPHORE_WAIT_INFO), .semaphoreCount = 1, &timeline, &value}, UINT64_MAX);
      while (value == 50 && reached < value) vkGetSemaphoreCounterValue(device, timeline, &reached);
    }
    return 0;
  }
  if (!strcmp(words[1], "host")) {
    fill(0, 0, fence), fill(1, 0, VK_NULL_HANDLE);
    vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX);
    vkSignalSemaphore(device, &(VkSemaphoreSignalInfo){IS(SEMAPHORE_SIGNAL_INFO), .semaphore = timeline, .value = 1});
  } else {
    VkCommandBuffer inner = begin(VK_COMMAND_BUFFER_LEVEL_SECONDARY), outer[] = {begin(0), begin(0)};
    render(inner, VK_RENDERING_SUSPENDING_BIT), vkEndCommandBuffer(inner), vkCmdExecuteCommands(outer[0], 1, &inner);
    ((PFN_vkCmdBeginDebugUtilsLabelEXT)vkGetInstanceProcAddr(instance, "vkCmdBeginDebugUtilsLabelEXT"))(outer[1], &(VkDebugUtilsLabelEXT){IS(DEBUG_UTILS_LABEL_EXT), .pLabelName = "rest"});
    render(outer[1], VK_RENDERING_RESUMING_BIT);
    ((PFN_vkCmdEndDebugUtilsLabelEXT)vkGetInstanceProcAddr(instance, "vkCmdEndDebugUtilsLabelEXT"))(outer[1]);
    submit(2, outer, 0, 0, VK_NULL_HANDLE);
  }
  return vkDeviceWaitIdle(device);
}
