/* Several processes as the ranks of one job, which Open MPI's `mpirun` starts. The runtime opens
 * MPI when one of these functions first needs it. A process that runs alone is rank 0 of 1, and
 * never does. Any thread may call them. */
#ifndef HEADRACE_C_CLUSTER_H
#define HEADRACE_C_CLUSTER_H

#include "headrace-c/abi.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The first call waits for all the ranks. The process leaves the job when it exits. */
headrace_status headrace_cluster_join(int *out_rank, int *out_size);

/* A model's calls of the runtime have targets that start with this. The rest is one of:
 *
 *   all_reduce KIND, broadcast ROOT, all_gather    tensor -> ticket, and does not wait
 *   wait                                           ticket -> tensor
 *   send CHANNEL DEVICE, receive CHANNEL DEVICE    between the parts of a session's step */
#define HEADRACE_RUNTIME_TARGET "headrace."

/* Runs a model's collectives. It is the `call_host` of a new context, and an application that sets
 * its own passes it the targets above. headrace_last_error describes a failure. */
int headrace_cluster_call(const headrace_context *context, const char *target, int64_t input_count,
                          const headrace_tensor *inputs, int64_t output_count,
                          headrace_tensor *outputs);

/* The messages of sessions that span ranks. Those from one rank to another arrive in order.
 *
 * Sending copies the head and the body as one message, and does not wait. Polling asks `take` for
 * memory for the next message from `rank`, if one has come, and fails if none ever will. */
headrace_status headrace_cluster_send(int rank, const void *head, size_t head_bytes,
                                      const void *body, size_t body_bytes);
headrace_status headrace_cluster_poll(int rank, void *(*take)(void *user_data, size_t bytes),
                                      void *user_data);

#ifdef __cplusplus
}
#endif

#endif
