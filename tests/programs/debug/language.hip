// What C++ and shared memory ask of a debugger. The first argument chooses a kernel.
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include <cstring>

#define APART __device__ __attribute__((noinline))

__device__ int size = 1;
__device__ int N = 99;
namespace left { __device__ int size = 2; enum Mode { Off, On }; struct Cell { int a; }; }
namespace right {
__device__ int size = 3;
enum Mode { On = 7 };
struct Cell { long a, b; };
APART int read(Mode mode) {
  Cell cell = {size, mode};
  return cell.a + cell.b; /* in a namespace */
}
}
namespace { __device__ int hidden = 4; }
enum class Fruit { None = 3, Pear };
enum class Tool { None = 8, Saw };

template <int N, typename T> APART T scaled(T value) {
  return value * N; /* in a template */
}

struct First { int id, one; };
struct Second { int two; };
struct Both : First, Second {
  int id;
  static constexpr int limit = 12;
  APART int sum() const {
    return id + one + two + limit; /* in a method */
  }
};
struct Root { int root; };
struct Branch : virtual Root { int branch; };
struct Pair { float a; int b; };

APART Pair paired(int n) {
  return {n * 0.5f, n}; /* pairs */
}

__global__ void names(int *out) {
  int t = threadIdx.x;
  Both both;
  both.First::id = 10, both.one = 11, both.two = 12, both.id = 13;
  Second *second = &both;
  Branch branch;
  branch.root = 21, branch.branch = 22;
  Fruit fruit = Fruit::Pear;
  Tool tool = Tool::Saw;
  left::Mode mode = left::On;
  left::Cell cell = {size + left::size + hidden + N};
  __half small = __float2half(1.5f);
  int sum = right::read(right::On) + scaled<3>(t) + scaled<5>(t) + both.sum(); /* calls */
  if (t % 2) /* odd lanes */
    sum += paired(t).b;
  auto add = [&](int more) {
    return sum + more; /* in a lambda */
  };
  /* no code */
  out[t] = add(cell.a + second->two + int(fruit) + int(tool) + mode); /* stores */
}

#include "shared.hip"

int main(int count, char **words) {
  auto is = [&](const char *name) { return !std::strcmp(count > 1 ? words[1] : "names", name); };
  int *device;
  if (hipMalloc(&device, 256) || hipMemset(device, 0, 256)) return 2;
  if (is("names")) names<<<1, 32>>>(device);
  if (is("idle")) idle<<<1, 32>>>(device);
  if (is("mixed")) mixed<<<1, 32, 256>>>(device);
  return hipDeviceSynchronize();
}
