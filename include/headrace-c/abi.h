/* What a compiled model and its host agree on. Every struct here only ever grows at its end. */
#ifndef HEADRACE_C_ABI_H
#define HEADRACE_C_ABI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HEADRACE_ABI_VERSION 3

/* Blocks from `allocate`, and a caller's workspace, start at a multiple of this. */
#define HEADRACE_ALIGNMENT 64

/* What a model's functions return. A model numbers its own faults from HEADRACE_FIRST_FAULT. */
typedef enum headrace_status {
  HEADRACE_OK = 0,
  HEADRACE_OUT_OF_MEMORY = 1,
  HEADRACE_INVALID_CONTEXT = 2,
  HEADRACE_INVALID_WORKSPACE = 3,
  HEADRACE_UNSUPPORTED_CPU = 4,
  HEADRACE_CANCELLED = 5,
  HEADRACE_INVALID_ARGUMENT = 6,
  HEADRACE_NO_SESSION = 7,
  HEADRACE_UNINITIALIZED = 8,
  HEADRACE_NO_DEVICE = 9,
  HEADRACE_DEVICE_ERROR = 10,
  HEADRACE_CLUSTER_ERROR = 11,
  HEADRACE_FIRST_FAULT = 32
} headrace_status;

#ifndef HEADRACE_CONTEXT_DECLARED
#define HEADRACE_CONTEXT_DECLARED
typedef struct headrace_context headrace_context;
#endif

typedef struct headrace_model headrace_model;
/* See device.h. */
typedef struct headrace_device headrace_device;
typedef struct headrace_program headrace_program;

/* A variable's storage. `data` is always allocated, and aligned like a block. */
typedef struct headrace_variable {
  void *data;
  int64_t is_initialized;
} headrace_variable;

/* Runs tasks `begin` to `end - 1` of a kernel. */
typedef void (*headrace_tasks)(const void *arguments, int64_t begin, int64_t end);

/* Runs one task of a model's graph, and returns a status. */
typedef int (*headrace_graph_task)(void *frame, int64_t task);

/* A task's place in its graph. The tasks that wait for it are `successor_count` entries of the
 * graph's list, from `first_successor` on. They all have higher numbers. */
typedef struct headrace_task_info {
  int32_t predecessor_count;
  int32_t first_successor;
  int32_t successor_count;
} headrace_task_info;

/* A dense, row-major tensor that passes between a model and `call_host`. */
typedef struct headrace_tensor {
  const char *element_type; /* As NumPy spells it, such as "float32". */
  int64_t rank;
  const int64_t *shape;
  const void *data;
} headrace_tensor;

/* A model's only way to the outside. Any function may be null, and a null context is one whose
 * functions all are. A copy of a context, with some fields changed, is a context too. Set its
 * `size` again, since a later runtime's contexts may be larger than this struct. With
 * `run_graph`, one run may call `parallel_for`, `allocate`, `release`, `is_cancelled`, `trace` and
 * `call_host` from several threads at once. */
struct headrace_context {
  uint32_t size;        /* sizeof(headrace_context) */
  uint32_t abi_version; /* HEADRACE_ABI_VERSION */
  void *runtime;        /* Belongs to whoever made the context. */
  void *user_data;      /* Belongs to the application. */

  /* Runs each of `count` tasks once, on any threads, and returns when all are done. If null, the
   * calling thread runs them. */
  void (*parallel_for)(const headrace_context *context, headrace_tasks tasks, const void *arguments,
                       int64_t count);

  /* Set both or neither. If null, the C library's heap is used. */
  void *(*allocate)(const headrace_context *context, size_t bytes);
  void (*release)(const headrace_context *context, void *block);

  /* If not null, the model uses this instead of allocating a workspace. Calls that overlap in time
   * need one each. */
  void *workspace;
  size_t workspace_size;

  /* Asked at the start of a run and of each loop iteration. Non-zero ends the run. */
  int (*is_cancelled)(const headrace_context *context);

  /* Asked once by each run that draws random numbers. Equal answers give equal numbers. If null,
   * the answer is zero. */
  uint64_t (*next_random_run)(const headrace_context *context);

  /* Called on the launching thread before (`done` is 0) and after (1) each kernel. `nodes` is a
   * static string that names the kernel and its source nodes. */
  void (*trace)(const headrace_context *context, int64_t launch, const char *nodes, int done);

  /* Asked once by each run that uses variables. Returns the storage for each of `model->variables`,
   * or null if it has none. `model` may be a copy of the exported descriptor. */
  headrace_variable *const *(*variables)(const headrace_context *context,
                                         const headrace_model *model);
  void *session; /* Belongs to whoever set `variables`. */

  /* Runs a node, such as a PyFunc, that the application implements and knows by `target`. The model
   * gives each output's element type and rank. The function sets its shape and data, which must
   * last until the same thread's next call in this run, or until the run ends. Non-zero, or no
   * function, is a fault. Targets that start with "headrace." belong to the runtime; see cluster.h.
   */
  int (*call_host)(const headrace_context *context, const char *target, int64_t input_count,
                   const headrace_tensor *inputs, int64_t output_count, headrace_tensor *outputs);

  /* Since version 2. The GPU, if the context is from headrace_context_create_cuda. */
  const headrace_device *device;

  /* Since version 3. Runs each of `count` tasks once its predecessors are done, on any threads.
   * After a failure it sets `*stop`, which ends the tasks' loops, starts no more tasks, and returns
   * that status when the others have ended. If null, the calling thread runs them in order. */
  int (*run_graph)(const headrace_context *context, int64_t count, const headrace_task_info *tasks,
                   const int32_t *successors, headrace_graph_task run, void *frame, int32_t *stop);
};

/* A size that the entry point's `measure` gives, or that an allocated output comes with. */
#define HEADRACE_DYNAMIC_SIZE (-1)
/* An input's size that is the entry point's symbolic dimension number `index`. */
#define HEADRACE_SYMBOLIC_SIZE(index) (-2 - (index))

typedef struct headrace_tensor_info {
  const char *name;
  const char *element_type; /* As NumPy spells it, such as "float32". */
  int64_t rank;
  const int64_t *shape;
  int64_t is_allocated; /* For an output: its shape depends on the data. */
  const char *alias;    /* The tensor of a signature's key, or the key of a tensor; else empty. */
} headrace_tensor_info;

typedef struct headrace_variable_info {
  const char *name;
  const char *element_type;
  int64_t rank;
  const int64_t *shape;
  int64_t byte_size;
  const void *initial_value; /* Null if it starts with no value. */
} headrace_variable_info;

typedef struct headrace_entry_info {
  const char *name; /* The signature's key, or "run". */

  /* `buffers` holds the inputs, then the outputs. An allocated output takes two entries: where to
   * store its address, and where to store its `rank` sizes. */
  int (*invoke)(const headrace_context *context, const int64_t *symbols, void *const *buffers);
  /* Stores the workspace's size in `sizes[0]`, then each HEADRACE_DYNAMIC_SIZE of the outputs that
   * are not allocated. */
  int (*measure)(const int64_t *symbols, int64_t *sizes);

  int64_t symbol_count;
  const char *const *symbols;
  int64_t input_count;
  const headrace_tensor_info *const *inputs;
  int64_t output_count;
  const headrace_tensor_info *const *outputs;
} headrace_entry_info;

/* A model named `kws` exports this as `kws_model`. A shared library also exports it as
 * `headrace_default_model`. */
struct headrace_model {
  int64_t abi_version;
  const char *(*error)(int status);
  int64_t entry_count;
  const headrace_entry_info *const *entries;
  int64_t variable_count;
  const headrace_variable_info *const *variables;
  /* Since version 2. The kernels of a model for a GPU, and otherwise null. */
  const headrace_program *program;
};

#ifdef __cplusplus
}
#endif

#endif
