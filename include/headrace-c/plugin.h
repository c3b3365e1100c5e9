/* How a C library adds ops and their kernels to Headrace. A plugin links to nothing of Headrace's,
 * so the same object file can be loaded by the compiler and linked into an application. */
#ifndef HEADRACE_C_PLUGIN_H
#define HEADRACE_C_PLUGIN_H

#include "headrace-c/abi.h"

#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes whenever a struct of this file does. */
#define HEADRACE_PLUGIN_VERSION 1

#define HEADRACE_MAX_KERNEL_ERRORS 16

/* A dense, row-major input or output. A bool is a byte, and a 16-bit float is its bits. */
typedef struct headrace_argument {
  const char *element_type; /* As NumPy spells it, such as "float32". */
  int64_t rank;
  const int64_t *shape;
  int64_t count; /* Of elements. It may be zero. */
  void *data;    /* Aligned for one element. A kernel must not write to an input. */
} headrace_argument;

/* The value of one of a node's attributes. */
typedef struct headrace_attribute {
  const char *name;
  int64_t count;       /* A list's length, a text's bytes, or 1. */
  const int64_t *ints; /* For `int`, `bool` and `list(int)`. */
  const float *floats; /* For `float` and `list(float)`. */
  const char *text;    /* For `string`, and the name of a `type`. A zero byte follows it. */
} headrace_attribute;

/* A node has each attribute that its op declares. Any other name gives null. */
static inline const headrace_attribute *headrace_find_attribute(const headrace_attribute *all,
                                                                const char *name) {
  for (; all->name; ++all)
    if (strcmp(all->name, name) == 0)
      return all;
  return NULL; /* NOLINT(modernize-use-nullptr): this is C. */
}

/* A shape function runs in the compiler, where some sizes may not be known yet. It sees each of
 * those as a token, a very negative number, which it can pass on but cannot compute with. */
#define HEADRACE_IS_KNOWN_SIZE(size) ((size) > INT64_MIN / 2)

typedef struct headrace_shape_call headrace_shape_call;
struct headrace_shape_call {
  int64_t input_count;
  const headrace_argument *inputs; /* Their `data` is null. */
  int64_t output_count;
  const headrace_attribute *attributes; /* The last one's name is null. */

  /* Each output needs one call of this. */
  void (*set_output)(headrace_shape_call *call, int64_t output, int64_t rank, const int64_t *shape);

  /* These take and give numbers and tokens alike. A division rounds down. */
  int64_t (*add)(headrace_shape_call *call, int64_t a, int64_t b);
  int64_t (*subtract)(headrace_shape_call *call, int64_t a, int64_t b);
  int64_t (*multiply)(headrace_shape_call *call, int64_t a, int64_t b);
  int64_t (*divide)(headrace_shape_call *call, int64_t a, int64_t positive);
  int64_t (*minimum)(headrace_shape_call *call, int64_t a, int64_t b);
  int64_t (*maximum)(headrace_shape_call *call, int64_t a, int64_t b);
  /* An element of a short input of integers, as a size. */
  int64_t (*read_size)(headrace_shape_call *call, int64_t input, int64_t element);

  /* Checked now if the sizes are known, and otherwise by the model before it calls the kernel. */
  void (*expect_equal)(headrace_shape_call *call, int64_t a, int64_t b, const char *message);
  void (*expect_at_most)(headrace_shape_call *call, int64_t a, int64_t b, const char *message);
};

/* Returns null, or why the inputs or the attributes are wrong. */
typedef const char *(*headrace_shape_function)(headrace_shape_call *call);

typedef struct headrace_kernel_call {
  int64_t input_count;
  const headrace_argument *inputs;
  int64_t output_count;
  const headrace_argument *outputs;     /* They overlap nothing, and hold no values yet. */
  const headrace_attribute *attributes; /* The last one's name is null. */
  const headrace_context *context;      /* For headrace_parallel_for. */
  void *stream; /* On a GPU, where `data` is in its memory: the CUstream for the kernel's work. */
} headrace_kernel_call;

/* Fills the outputs, as a function of the inputs and attributes alone. It may be called from any
 * thread, and from several at once. Returns 0, or `n` for entry `n - 1` of its op's `errors`. */
typedef int (*headrace_kernel_function)(const headrace_kernel_call *call);

/* Runs tasks 0 to `count - 1` on the model's threads, or on this one if it has none. */
static inline void headrace_parallel_for(const headrace_kernel_call *call, headrace_tasks tasks,
                                         const void *arguments, int64_t count) {
  if (count > 1 && call->context && call->context->parallel_for)
    call->context->parallel_for(call->context, tasks, arguments, count);
  else if (count > 0)
    tasks(arguments, 0, count);
}

typedef struct headrace_op {
  const char *name;
  /* Like "x: T, axis: int32, parts: N*T". An op has at least one output. */
  const char *inputs;
  const char *outputs;
  /* Like "T: {float32, int32}, N: int, alpha: float = 0.5". May be null. */
  const char *attributes;
  /* If null, each output has the first input's shape. */
  headrace_shape_function shape;
  /* Null, or the op of this plugin that computes the gradient. Its inputs are named after any of
   * this op's inputs and outputs, or `grad_y` for the gradient of output `y`. Its outputs are named
   * `grad_x`, for the gradient of input `x`. */
  const char *gradient;
  /* What the statuses of its kernels mean, from 1 on. */
  const char *errors[HEADRACE_MAX_KERNEL_ERRORS];
} headrace_op;

typedef struct headrace_op_kernel {
  const char *op;
  const char *device; /* "cpu" or "cuda". */
  const char *types;  /* Like "T = float32". A type attribute that it leaves out may be anything. */
  const char *symbol; /* By which a compiled model calls `function`. */
  headrace_kernel_function function;
} headrace_op_kernel;

/* `function` must be exported under its own name: not static, and in C++, extern "C". */
#define HEADRACE_KERNEL(op, device, types, function) {op, device, types, #function, function}

typedef struct headrace_plugin_info {
  int64_t version; /* HEADRACE_PLUGIN_VERSION. It is first in every version. */
  int64_t op_count;
  const headrace_op *ops;
  int64_t kernel_count;
  const headrace_op_kernel *kernels;
} headrace_plugin_info;

#ifdef __cplusplus
#define HEADRACE_PLUGIN_LINKAGE extern "C"
#else
#define HEADRACE_PLUGIN_LINKAGE
#endif

/* Exports an array of ops and one of kernels. The symbol is weak, so that an application can link
 * several plugins. */
#define HEADRACE_PLUGIN(ops, kernels)                                                              \
  HEADRACE_PLUGIN_LINKAGE __attribute__((weak, visibility("default")))                             \
  const headrace_plugin_info headrace_plugin = {HEADRACE_PLUGIN_VERSION,                           \
                                                sizeof(ops) / sizeof((ops)[0]), ops,               \
                                                sizeof(kernels) / sizeof((kernels)[0]), kernels}

#ifdef __cplusplus
}
#endif

#endif
