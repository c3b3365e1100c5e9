/* What a model for a GPU and the runtime agree on. Applications need none of it. Every struct here
 * only ever grows at its end. */
#ifndef HEADRACE_C_DEVICE_H
#define HEADRACE_C_DEVICE_H

#include "headrace-c/abi.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Each kernel's last parameter is scratch memory, through which its blocks add up their results. It
 * starts with counters, which a kernel finds and leaves at zero. */
#define HEADRACE_SCRATCH_BYTES (17 << 20)
#define HEADRACE_SCRATCH_COUNTER_BYTES 4096

typedef struct headrace_kernel {
  const char *name;
  int64_t threads;
  int64_t shared_bytes;
  int64_t words; /* Its parameters, without the scratch memory. */
} headrace_kernel;

typedef struct headrace_cubin {
  int64_t capability; /* Such as 90, for sm_90. */
  const void *image;
} headrace_cubin;

struct headrace_program {
  /* Equal programs, with equal weights, have equal keys. */
  const char *key;
  const char *ptx;
  int64_t cubin_count;
  const headrace_cubin *const *cubins; /* The newest chip first. */
  int64_t kernel_count;
  const headrace_kernel *const *kernels;
};

typedef int (*headrace_invoke)(const headrace_context *context, const int64_t *symbols,
                               void *const *buffers);

struct headrace_device {
  /* Brings the inputs to the device, calls `body`, waits for the device and brings back the
   * outputs. `body` gets a context whose memory is the device's, and which the functions below
   * take. */
  int (*run)(const headrace_context *context, const headrace_model *model, int64_t entry,
             headrace_invoke body, const int64_t *symbols, void *const *buffers);

  /* A failure of these two is reported by the next `read`, or by `run`. */
  void (*launch)(const headrace_context *context, int64_t kernel, int64_t blocks, int64_t splits,
                 const void *words);
  /* The device's copy of the program's constant `number`, which is made on first use. */
  void *(*constant)(const headrace_context *context, int64_t number, const void *data,
                    int64_t bytes);

  /* Waits for the kernels launched so far, and copies from the device. */
  int (*read)(const headrace_context *context, void *to, const void *from, int64_t bytes);

  /* Since version 3. Starts the kernels launched so far, and gives their CUstream, for a plugin to
   * add its own. */
  int (*get_stream)(const headrace_context *context, void **stream);
};

#ifdef __cplusplus
}
#endif

#endif
