/* Calls the model of test_an_application through its header, with each part of a context. */
#include "headrace-c/abi.h"
#include "model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition)                                                                          \
  if (!(condition)) {                                                                              \
    fprintf(stderr, "line %d: %s\n", __LINE__, #condition);                                        \
    exit(1);                                                                                       \
  }

static _Alignas(HEADRACE_ALIGNMENT) char arena[1 << 16], workspace[1 << 12];
static size_t arena_used;
static int blocks, started, finished, cancels;

static void *allocate(const headrace_context *context, size_t bytes) {
  if (bytes > sizeof arena - arena_used)
    return NULL;
  ++blocks;
  arena_used += bytes;
  return arena + arena_used - bytes;
}

static void release(const headrace_context *context, void *block) { --blocks; }
static int is_cancelled(const headrace_context *context) { return cancels; }

static void trace(const headrace_context *context, int64_t launch, const char *nodes, int done) {
  EXPECT(launch >= 0 && launch < 100 && strchr(nodes, ':') && (done == 0 || done == 1));
  ++*(done ? &finished : &started);
}

static float first[3], second[3];

static headrace_variable *const *variables(const headrace_context *context,
                                           const headrace_model *model) {
  static headrace_variable storage[] = {{first, 1}, {second, 1}};
  static headrace_variable *const table[] = {&storage[0], &storage[1]};
  EXPECT(model->variable_count == 2 && strcmp(model->variables[1]->name, "second") == 0);
  EXPECT(model->variables[1]->byte_size == sizeof second && model->variables[1]->shape[0] == 3);
  return table;
}

/* Gives its two inputs back, in the other order. */
static int call_host(const headrace_context *context, const char *target, int64_t input_count,
                     const headrace_tensor *inputs, int64_t output_count,
                     headrace_tensor *outputs) {
  EXPECT(strcmp(target, "swap") == 0 && input_count == 2 && output_count == 2);
  for (int i = 0; i < 2; ++i) {
    const headrace_tensor *input = &inputs[1 - i];
    EXPECT(strcmp(outputs[i].element_type, input->element_type) == 0);
    EXPECT(outputs[i].rank == input->rank && input->rank == 1 + i);
    outputs[i].shape = input->shape;
    outputs[i].data = input->data;
  }
  return 0;
}

int main(void) {
  const float x[2][3] = {{1, 2, 3}, {4, 5, 6}};
  int64_t divisor = 7, *quotient, quotient_shape[1], shape[2];
  float total[3], other[3], *back;
  headrace_context context = {.size = sizeof context,
                              .abi_version = HEADRACE_ABI_VERSION,
                              .allocate = allocate,
                              .release = release,
                              .is_cancelled = is_cancelled,
                              .trace = trace,
                              .variables = variables,
                              .call_host = call_host};
#define RUN(rows)                                                                                  \
  model_run(&context, rows, x[0], &divisor, total, other, &quotient, quotient_shape, &back, shape)

  EXPECT(RUN(2) == HEADRACE_OK && RUN(2) == HEADRACE_OK);
  EXPECT(total[0] == 10 && first[2] == 18 && other[1] == -2 && second[2] == -2);
  EXPECT(shape[0] == 2 && shape[1] == 3 && back[5] == -6);
  EXPECT(quotient_shape[0] == 1 && quotient[0] == (INT64_C(1) << 40) / 7);
  EXPECT(blocks == 4 && started > 0 && started == finished);

  size_t sizes[2] = {0, 77};
  EXPECT(model_workspace_size(2, sizes) == HEADRACE_OK && sizes[0] > 0 && sizes[1] == 77);
  context.workspace = workspace;
  context.workspace_size = sizes[0];
  EXPECT(sizes[0] <= sizeof workspace && RUN(2) == HEADRACE_OK && total[0] == 15);
  --context.workspace_size;
  EXPECT(RUN(2) == HEADRACE_INVALID_WORKSPACE);

  /* Cut to 32 bits, this workspace's size would be small. */
  const int64_t too_many = (INT64_C(1) << 32) + 2;
  int expected = sizeof(size_t) == 4 ? HEADRACE_OUT_OF_MEMORY : HEADRACE_OK;
  EXPECT(model_workspace_size(too_many, sizes) == expected);
  context.workspace_size = sizeof workspace;
  EXPECT(RUN(too_many) == HEADRACE_INVALID_WORKSPACE);
  context.workspace = NULL;
  EXPECT(RUN(too_many) == HEADRACE_OUT_OF_MEMORY);

  divisor = 0;
  EXPECT(strstr(model_error(RUN(2)), "node 'ratio'") && strstr(model_error(-1), "unknown"));
  cancels = 1;
  EXPECT(RUN(2) == HEADRACE_CANCELLED);
  context.size = offsetof(headrace_context, device);
  EXPECT(RUN(2) == HEADRACE_CANCELLED);
  --context.size;
  EXPECT(RUN(2) == HEADRACE_INVALID_CONTEXT);
  return 0;
}
