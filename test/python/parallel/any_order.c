/* Runs a model of one input and one output with its tasks in many of the orders that they allow,
 * and compares each with their own order. Prints the number of tasks. */
#include "headrace-c/runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const headrace_model model_model;

enum { kRows = 3, kWidth = 48, kOutputs = 5, kRuns = 3, kMaxTasks = 1000 };
static int64_t taskCount;

static int runShuffled(const headrace_context *context, int64_t count,
                       const headrace_task_info *tasks, const int32_t *successors,
                       headrace_graph_task run, void *frame, int32_t *stop) {
  int32_t pending[kMaxTasks], ready[kMaxTasks], readyCount = 0;
  taskCount = count;
  for (int32_t task = 0; task < count; ++task)
    if ((pending[task] = tasks[task].predecessor_count) == 0)
      ready[readyCount++] = task;
  while (readyCount > 0) {
    int32_t *chosen = &ready[rand() % readyCount], task = *chosen;
    *chosen = ready[--readyCount];
    int status = run(frame, task);
    if (status != 0)
      return status;
    for (int32_t i = 0; i < tasks[task].successor_count; ++i) {
      int32_t next = successors[tasks[task].first_successor + i];
      if (--pending[next] == 0)
        ready[readyCount++] = next;
    }
  }
  return 0;
}

static void runSession(int shuffles, float *outputs) {
  headrace_session *session;
  if (headrace_session_create(&model_model, NULL, &session) != HEADRACE_OK)
    exit(2);
  headrace_context context = *headrace_session_context(session);
  context.run_graph = shuffles ? runShuffled : NULL;
  float input[kRows * kWidth];
  for (int i = 0; i < kRows * kWidth; ++i)
    input[i] = (float)(i * 37 % 23) / 10 - 1;
  int64_t rows = kRows;
  void *buffers[] = {input, outputs};
  for (int run = 0; run < kRuns; ++run)
    if (model_model.entries[0]->invoke(&context, &rows, buffers) != HEADRACE_OK)
      exit(3);
  headrace_session_destroy(session);
}

int main(void) {
  float expected[kOutputs * kRows * kWidth], actual[kOutputs * kRows * kWidth];
  runSession(0, expected);
  for (int round = 0; round < 200; ++round) {
    runSession(1, actual);
    if (memcmp(expected, actual, sizeof actual) != 0)
      return fprintf(stderr, "round %d differs\n", round), 1;
  }
  printf("%d\n", (int)taskCount);
}
