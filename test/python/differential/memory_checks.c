/* Runs a compiled library where a mistake with memory shows.
 *
 *   memory_checks guards|threads|sessions COUNT LIBRARY FOLDER
 *
 * FOLDER has a file of raw elements for each input, under its name. A symbolic size is named by a
 * letter and its value. Every run must give the bytes of a plain one. */
#include "headrace-c/runtime.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kMaxTensors = 512, kMaxRank = 32, kCallers = 8 };
typedef enum { kOnHeap, kBeforeGuard, kAfterGuard } Place;

static const headrace_model *model;
static const headrace_entry_info *entry;
static int64_t symbols[kMaxTensors], measured[kMaxTensors * kMaxRank];
static char *inputs[kMaxTensors];
static uint64_t expected;
static long count;

static void require(int condition, const char *what) {
  if (condition)
    return;
  fprintf(stderr, "%s\n", what);
  _exit(1);
}

/* A guarded block is never unmapped, so that no later one can hide a use after its release. */
static void *obtain(size_t bytes, Place place) {
  if (place == kOnHeap)
    return malloc(bytes + 1);
  size_t page = (size_t)sysconf(_SC_PAGESIZE), span = (bytes + page - 1) / page * page;
  char *start = mmap(NULL, span + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(start != MAP_FAILED && mprotect(start + page, span, PROT_READ | PROT_WRITE) == 0, "mmap");
  /* No result may depend on what the memory held. */
  memset(start + page, 0xFF, span);
  return start + page + (place == kBeforeGuard ? span - bytes : 0);
}

static void *allocateGuarded(const headrace_context *context, size_t bytes) {
  return obtain(bytes, *(const Place *)context->user_data);
}

static void keepBlock(const headrace_context *context, void *block) {}

/* `open` has the sizes that the shape leaves to `measure` or to the run. */
static size_t countBytes(const headrace_tensor_info *info, const int64_t **open) {
  const char *bits = strpbrk(info->element_type, "123456789");
  size_t bytes = bits ? strtoul(bits, NULL, 10) / 8 : 1;
  for (int64_t axis = 0; axis < info->rank; ++axis) {
    int64_t size = info->shape[axis];
    if (info->is_allocated || size == HEADRACE_DYNAMIC_SIZE)
      size = *(*open)++;
    bytes *= size >= 0 ? size : symbols[HEADRACE_SYMBOLIC_SIZE(size)];
  }
  return bytes;
}

/* Runs once in a new session, and returns a hash of the outputs. */
static uint64_t run(const headrace_context *base, Place place) {
  headrace_session *session;
  require(headrace_session_create(model, base, &session) == HEADRACE_OK, "no session");
  headrace_context context = *headrace_session_context(session);
  if (place != kOnHeap) {
    context.user_data = &place;
    context.allocate = allocateGuarded;
    context.release = keepBlock;
  }
  void *buffers[3 * kMaxTensors], *outputs[kMaxTensors], **next = buffers;
  int64_t shapes[kMaxTensors][kMaxRank];
  size_t sizes[kMaxTensors];
  for (int64_t i = 0; i < entry->input_count; ++i) {
    size_t bytes = countBytes(entry->inputs[i], NULL);
    *next++ = memcpy(obtain(bytes, place), inputs[i], bytes);
  }
  const int64_t *open = measured + 1;
  for (int64_t i = 0; i < entry->output_count; ++i) {
    if (entry->outputs[i]->is_allocated) {
      *next++ = &outputs[i];
      *next++ = shapes[i];
    } else {
      *next++ = outputs[i] = obtain(sizes[i] = countBytes(entry->outputs[i], &open), place);
    }
  }
  int status = entry->invoke(&context, symbols, buffers);
  require(status == HEADRACE_OK, model->error(status));

  uint64_t hash = 0;
  for (int64_t i = 0; i < entry->output_count; ++i) {
    const int64_t *shape = shapes[i];
    int isAllocated = entry->outputs[i]->is_allocated != 0;
    size_t bytes = isAllocated ? countBytes(entry->outputs[i], &shape) : sizes[i];
    for (size_t at = 0; at < bytes; ++at)
      hash = (hash + ((unsigned char *)outputs[i])[at] + 1) * 0x100000001B3;
    if (isAllocated)
      context.release(&context, outputs[i]);
    else if (place == kOnHeap)
      free(outputs[i]);
  }
  for (int64_t i = 0; i < entry->input_count; ++i) {
    require(memcmp(buffers[i], inputs[i], countBytes(entry->inputs[i], NULL)) == 0,
            "input changed");
    if (place == kOnHeap)
      free(buffers[i]);
  }
  headrace_session_destroy(session);
  return hash;
}

static void *callRepeatedly(void *context) {
  for (long i = 0; i < count; ++i)
    require(run(context, kOnHeap) == expected, "a result differs among threads");
  return NULL;
}

static long countResidentKilobytes(void) {
  long size = 0, resident = 0;
  FILE *file = fopen("/proc/self/statm", "r");
  require(file && fscanf(file, "%ld %ld", &size, &resident) == 2, "no /proc/self/statm");
  fclose(file);
  return resident * (sysconf(_SC_PAGESIZE) / 1024);
}

/* Prints how much the process has grown in the second of two rounds. */
static void checkThreads(headrace_context *context) {
  long sizes[2];
  for (int round = 0; round < 2; ++round) {
    pthread_t callers[kCallers];
    for (int i = 0; i < kCallers; ++i)
      require(pthread_create(&callers[i], NULL, callRepeatedly, context) == 0, "no thread");
    for (int i = 0; i < kCallers; ++i)
      pthread_join(callers[i], NULL);
    sizes[round] = countResidentKilobytes();
  }
  printf("%ld\n", sizes[1] - sizes[0]);
}

static void load(const char *library, const char *folder) {
  void *code = dlopen(library, RTLD_NOW);
  require(code && (model = dlsym(code, "headrace_default_model")), "no model");
  entry = model->entries[0];
  require(entry->input_count < kMaxTensors && entry->output_count < kMaxTensors,
          "too many tensors");
  for (int64_t i = 0; i < entry->symbol_count; ++i)
    symbols[i] = strtol(entry->symbols[i] + 1, NULL, 10);
  require(entry->measure(symbols, measured) == HEADRACE_OK && chdir(folder) == 0, "no sizes");
  for (int64_t i = 0; i < entry->input_count; ++i) {
    size_t bytes = countBytes(entry->inputs[i], NULL);
    FILE *file = fopen(entry->inputs[i]->name, "rb");
    require(file && fread(inputs[i] = malloc(bytes + 1), 1, bytes + 1, file) == bytes, "no input");
    fclose(file);
  }
}

int main(int argc, char **argv) {
  require(argc == 5, "usage: memory_checks guards|threads|sessions COUNT LIBRARY FOLDER");
  count = strtol(argv[2], NULL, 10);
  load(argv[3], argv[4]);
  expected = run(NULL, kOnHeap);
  for (long i = 0; i < (strcmp(argv[1], "sessions") == 0 ? count : 1); ++i) {
    headrace_context *context;
    require(headrace_context_create(3, &context) == HEADRACE_OK, "no context");
    if (strcmp(argv[1], "guards") == 0)
      require(run(context, kBeforeGuard) == expected && run(context, kAfterGuard) == expected,
              "a result depends on where the memory is, or on what it held");
    else if (strcmp(argv[1], "threads") == 0)
      checkThreads(context);
    else
      require(run(context, kOnHeap) == expected, "a result differs among sessions");
    headrace_context_destroy(context);
  }
}
