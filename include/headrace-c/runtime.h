/* The runtime library: contexts, with a thread pool and an allocator that reuses its blocks, and
 * sessions, which hold the values of variables. */
#ifndef HEADRACE_C_RUNTIME_H
#define HEADRACE_C_RUNTIME_H

#include "headrace-c/abi.h"

#ifdef __cplusplus
extern "C" {
#endif

#define HEADRACE_MAX_THREADS 1024

/* Makes a context that runs kernels and tasks on `threads` threads, the calling one included. Zero
 * means one for each processor that the process may use. The caller owns `*out_context`, which is
 * null after a failure.
 *
 * Any number of models and threads may use one context at once. A kernel that finds the pool busy
 * starts on its calling thread alone. */
headrace_status headrace_context_create(int threads, headrace_context **out_context);

/* The same, with separate limits on the threads that split one kernel, and on those that run
 * independent tasks. One pool serves both, and has as many threads as the higher limit. Zero task
 * threads means as many as for kernels. */
headrace_status headrace_context_create_with_limits(int kernel_threads, int task_threads,
                                                    headrace_context **out_context);

/* As headrace_context_create, for models that were compiled with `--device cuda`, on GPU number
 * `gpu`. It opens the CUDA driver, and returns HEADRACE_NO_DEVICE if that or the GPU is missing.
 *
 * Each input and output of such a model may be in the host's memory or in the GPU's. A run returns
 * when its outputs are complete. */
headrace_status headrace_context_create_cuda(int gpu, int threads, headrace_context **out_context);

/* Stops the threads and frees the memory. No run may be using the context. Accepts null. */
void headrace_context_destroy(headrace_context *context);

/* This and the next take a context that the functions above have made, a copy of one, or null. */
int headrace_context_threads(const headrace_context *context);

/* Sets the number that the next run's random ops start from. It is zero in a new context, so a
 * program draws the same numbers each time unless it sets another. */
void headrace_context_set_seed(headrace_context *context, uint64_t seed);

/* Zero if there is no driver, and then headrace_last_error says why. */
int headrace_cuda_device_count(void);

/* The functions on a context's GPU. Without one they give null, zero or HEADRACE_NO_DEVICE. */
const char *headrace_device_name(const headrace_context *context);
/* Such as 90, for sm_90. */
int headrace_device_capability(const headrace_context *context);
/* The block lasts until it is released, or until the context and its sessions are destroyed. */
headrace_status headrace_device_allocate(const headrace_context *context, size_t bytes,
                                         void **out_block);
void headrace_device_release(const headrace_context *context, void *block);
/* Either side may be on the host or on the GPU. It returns when the copy is done. */
headrace_status headrace_device_copy(const headrace_context *context, void *to, const void *from,
                                     size_t bytes);
/* Frees the kernels and weights that the model's first run put on the GPU. A later run loads them
 * again. */
void headrace_device_unload(const headrace_context *context, const headrace_model *model);

/* Owns variables, and shares nothing with other sessions but threads and scratch memory.
 *
 * The functions below may be called from any threads, also during runs. A run or a call that writes
 * a variable must not overlap in time with another that uses it. */
typedef struct headrace_session headrace_session;

/* Makes a session, and adds `model` unless that is null. Runs use the threads and the allocator of
 * `base`, which must outlive the session; if it is null, they use the calling thread. The caller
 * owns `*out_session`, which is null after a failure. */
headrace_status headrace_session_create(const headrace_model *model, const headrace_context *base,
                                        headrace_session **out_session);

/* No run may be using the session. Accepts null. */
void headrace_session_destroy(headrace_session *session);

/* The context to pass to the functions of the session's models. The session owns it. */
const headrace_context *headrace_session_context(const headrace_session *session);

/* Lets `model` run in the session. Models share the variables that have the same name, which must
 * agree in type and shape. A variable with no value takes the model's initial value, if it has one.
 * A failure, or adding a model again, changes nothing. */
headrace_status headrace_session_add_model(headrace_session *session, const headrace_model *model);

/* Call this before unloading a model that the session outlives. Its variables keep their values. */
headrace_status headrace_session_remove_model(headrace_session *session,
                                              const headrace_model *model);

/* Declares a variable as a model would, so that it can be set before that model is added. `info` is
 * not used after the call. */
headrace_status headrace_session_add_variable(headrace_session *session,
                                              const headrace_variable_info *info);

/* Variables are numbered in the order in which they were added. A description lasts as long as the
 * session and has no `initial_value`. It is null if there is no such variable. */
int64_t headrace_session_variable_count(const headrace_session *session);
const headrace_variable_info *headrace_session_variable(const headrace_session *session,
                                                        int64_t index);
const headrace_variable_info *headrace_session_find(const headrace_session *session,
                                                    const char *name);

/* These copy a whole value, so `bytes` must be its `byte_size`. Reading returns
 * HEADRACE_UNINITIALIZED if the variable has no value. */
headrace_status headrace_session_read(const headrace_session *session, const char *name,
                                      void *buffer, size_t bytes);
headrace_status headrace_session_set(headrace_session *session, const char *name, const void *value,
                                     size_t bytes);

/* Gives each variable its initial value from the session's models, or else no value. */
headrace_status headrace_session_reset(headrace_session *session);

/* As headrace_context_set_seed. Each session counts its own runs, from zero. */
void headrace_session_set_seed(headrace_session *session, uint64_t seed);

/* Describes this thread's latest failure. Valid until the thread's next call into the runtime. */
const char *headrace_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
