/* Runs any model named `model` through its descriptor, so it shows that the target's C compiler and
 * Headrace agree on the structs of abi.h. The arguments are the symbolic sizes. Standard input
 * holds the inputs' bytes. Each output is written as a line of its type and sizes, then its bytes.
 */
#include "headrace-c/runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

enum { MAX_TENSORS = 1024, MAX_RANK = 32 };

extern const headrace_model model_model;

static void check(int status) {
  if (status == HEADRACE_OK)
    return;
  fprintf(stderr, "error: %s\n", model_model.error(status));
  exit(1);
}

static void run_backwards(const headrace_context *context, headrace_tasks tasks,
                          const void *arguments, int64_t count) {
  while (count-- > 0)
    tasks(arguments, count, count + 1);
}

/* Never freed. Each byte is set, so that a read of what nothing wrote gives a NaN. */
static void *allocate(const headrace_context *context, size_t bytes) {
  char *block = malloc(bytes + HEADRACE_ALIGNMENT);
  if (!block)
    return NULL;
  return memset(block + -(uintptr_t)block % HEADRACE_ALIGNMENT, 0xFF, bytes);
}

static void release(const headrace_context *context, void *block) {}

static headrace_variable *const *make_variables(const headrace_context *context,
                                                const headrace_model *model) {
  static headrace_variable storage[MAX_TENSORS], *table[MAX_TENSORS];
  for (int64_t i = 0; i < model->variable_count; ++i) {
    const headrace_variable_info *info = model->variables[i];
    storage[i].data = allocate(context, info->byte_size);
    storage[i].is_initialized = info->initial_value != NULL;
    if (info->initial_value)
      memcpy(storage[i].data, info->initial_value, info->byte_size);
    table[i] = &storage[i];
  }
  return table;
}

static size_t count_bytes(const headrace_tensor_info *info, const int64_t *shape) {
  const char *bits = strpbrk(info->element_type, "0123456789");
  size_t bytes = bits ? atoi(bits) / 8 : 1;
  for (int64_t axis = 0; axis < info->rank; ++axis)
    bytes *= shape[axis];
  return bytes;
}

int main(int argc, char **argv) {
  static int64_t symbols[MAX_TENSORS], sizes[MAX_TENSORS], shapes[MAX_TENSORS][MAX_RANK];
  static void *buffers[3 * MAX_TENSORS], *outputs[MAX_TENSORS];
#ifdef _WIN32
  _setmode(0, _O_BINARY);
  _setmode(1, _O_BINARY);
#endif
  const headrace_entry_info *entry = model_model.entries[0];
  if (argc - 1 != entry->symbol_count)
    return 2;
  for (int i = 1; i < argc; ++i)
    symbols[i - 1] = atoll(argv[i]);
  check(entry->measure(symbols, sizes));

  void **buffer = buffers;
  for (int64_t i = 0; i < entry->input_count; ++i) {
    const headrace_tensor_info *info = entry->inputs[i];
    int64_t shape[MAX_RANK];
    for (int64_t axis = 0; axis < info->rank; ++axis) {
      int64_t size = info->shape[axis];
      shape[axis] = size < 0 ? symbols[HEADRACE_SYMBOLIC_SIZE(size)] : size;
    }
    size_t bytes = count_bytes(info, shape);
    *buffer = malloc(bytes + 1);
    if (fread(*buffer++, 1, bytes, stdin) != bytes)
      return 2;
  }
  const int64_t *measured = &sizes[1];
  for (int64_t i = 0; i < entry->output_count; ++i) {
    const headrace_tensor_info *info = entry->outputs[i];
    if (info->is_allocated) {
      *buffer++ = (void *)&outputs[i];
      *buffer++ = shapes[i];
      continue;
    }
    for (int64_t axis = 0; axis < info->rank; ++axis)
      shapes[i][axis] = info->shape[axis] < 0 ? *measured++ : info->shape[axis];
    *buffer++ = outputs[i] = allocate(NULL, count_bytes(info, shapes[i]));
  }

  headrace_context context = {.size = sizeof context,
                              .abi_version = HEADRACE_ABI_VERSION,
                              .parallel_for = run_backwards,
                              .allocate = allocate,
                              .release = release,
                              .variables = make_variables};
#ifdef WITH_RUNTIME
  headrace_context *threads;
  headrace_session *session;
  check(headrace_context_create(3, &threads));
  check(headrace_session_create(&model_model, threads, &session));
  context = *headrace_session_context(session);
#endif
  check(entry->invoke(&context, symbols, buffers));
  for (int64_t i = 0; i < entry->output_count; ++i) {
    const headrace_tensor_info *info = entry->outputs[i];
    printf("%s", info->element_type);
    for (int64_t axis = 0; axis < info->rank; ++axis)
      printf(" %ld", (long)shapes[i][axis]);
    printf("\n");
    fwrite(outputs[i], 1, count_bytes(info, shapes[i]), stdout);
  }
  return 0;
}
