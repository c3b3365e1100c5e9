/* Runs a model from float32 [batch, 8] to the same shape, on the test driver. */
#include "headrace-c/runtime.h"
#include "model.h"

#include <stdio.h>
#include <string.h>

#define CHECK(condition)                                                                           \
  if (!(condition))                                                                                \
  return fprintf(stderr, "failed: %s (%s)\n", #condition, headrace_last_error()), 1

int64_t headrace_cuda_sim_count(const char *name);

int main(int argc, char **argv) {
  float x[32], y[32], again[32];
  FILE *file = fopen(argv[1], "rb");
  CHECK(file && fread(x, sizeof x, 1, file) == 1);

  headrace_context *context = NULL;
  CHECK(model_run(NULL, 4, x, y) == HEADRACE_NO_DEVICE);
  CHECK(headrace_context_create_cuda(1, 1, &context) == HEADRACE_NO_DEVICE && !context);
  CHECK(headrace_context_create_cuda(0, 1, &context) == HEADRACE_OK);
  void *block = NULL;
  CHECK(headrace_device_allocate(context, 2 * sizeof x + 4, &block) == HEADRACE_OK);
  CHECK(model_run(context, 4, x, y) == HEADRACE_OK);

  /* A repeated run is one graph, and moves only its input and its output. */
  int64_t allocations = headrace_cuda_sim_count("cuMemAlloc_v2"),
          copies = headrace_cuda_sim_count("cuMemcpyAsync");
  for (int i = 0; i < 5; ++i)
    CHECK(model_run(context, 4, x, again) == HEADRACE_OK && memcmp(y, again, sizeof y) == 0);
  CHECK(headrace_cuda_sim_count("cuLaunchKernel") == 3 &&
        headrace_cuda_sim_count("cuGraphLaunch") == 5);
  CHECK(headrace_cuda_sim_count("cuGraphInstantiateWithFlags") == 1);
  CHECK(headrace_cuda_sim_count("cuMemAlloc_v2") == allocations);
  CHECK(headrace_cuda_sim_count("cuMemcpyAsync") == copies + 10);

  /* Device buffers are used where they are if they are aligned, and copied if not. */
  for (int shift = 0; shift < 2; ++shift) {
    float *input = (float *)block + shift, *output = input + 32;
    CHECK(headrace_device_copy(context, input, x, sizeof x) == HEADRACE_OK);
    copies = headrace_cuda_sim_count("cuMemcpyAsync");
    CHECK(model_run(context, 3, input, output) == HEADRACE_OK);
    CHECK(headrace_cuda_sim_count("cuMemcpyAsync") == copies + 2 * shift);
    CHECK(headrace_device_copy(context, again, output, sizeof y) == HEADRACE_OK);
    CHECK(memcmp(y, again, 24 * sizeof(float)) == 0);
  }
  CHECK(model_run(context, 0, NULL, NULL) == HEADRACE_OK);

  /* A program that was built for ABI version 2 copies no more of the context than this. */
  headrace_context older = *context;
  older.size = offsetof(headrace_context, run_graph);
  older.abi_version = 2;
  CHECK(model_run(&older, 4, x, again) == HEADRACE_OK && memcmp(y, again, sizeof y) == 0);

  /* A kernel that reads past its buffer is an error, which a new context recovers from. */
  CHECK(model_run(context, 4, (float *)block + 48, again) == HEADRACE_DEVICE_ERROR);
  CHECK(strstr(headrace_last_error(), "ILLEGAL_ADDRESS"));
  headrace_context_destroy(context);
  CHECK(headrace_context_create_cuda(0, 1, &context) == HEADRACE_OK);
  CHECK(model_run(context, 4, x, y) == HEADRACE_OK);
  headrace_context_destroy(context);

  for (int i = 0; i < 32; ++i)
    printf("%.9g\n", y[i]);
  return 0;
}
