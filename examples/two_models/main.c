// Calls a stateless model and one with a variable, on one pool of threads.
#include "classifier.h"
#include "denoiser.h"
#include "headrace-c/runtime.h"

#include <stdio.h>

static int fail(const char *message) {
  fprintf(stderr, "error: %s\n", message);
  return 1;
}

int main(void) {
  headrace_context *context;
  headrace_session *session;
  if (headrace_context_create(0, &context) != HEADRACE_OK ||
      headrace_session_create(&denoiser_model, context, &session) != HEADRACE_OK)
    return fail(headrace_last_error());

  // Two legs that join at the top.
  uint8_t image[28][28] = {{0}};
  for (int row = 0; row < 28; ++row)
    for (int column = 9; column < 19; ++column)
      image[row][column] = row < 8 || column < 13 || column > 14 ? 200 : 0;
  int32_t label;
  int status = classifier_run(context, &image[0][0], &label);
  if (status != HEADRACE_OK)
    return fail(classifier_error(status));
  printf("class %d\n", label);

  float noisy[4] = {0.1f, 0.5f, 0.4f, 0.9f}, cleaned[4];
  status = denoiser_run(headrace_session_context(session), 4, noisy, cleaned);
  if (status != HEADRACE_OK)
    return fail(denoiser_error(status));
  printf("last sample %.2f\n", cleaned[3]);

  headrace_session_destroy(session);
  headrace_context_destroy(context);
  return 0;
}
