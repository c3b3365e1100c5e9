/* Runs the model on the numbers of the command line. */
#include "model.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_LENGTH = 64 };

int main(int argc, char **argv) {
  float signal[MAX_LENGTH], result[MAX_LENGTH];
  int length = argc - 1;
  if (length > MAX_LENGTH)
    return fprintf(stderr, "give at most %d numbers\n", MAX_LENGTH), 1;
  for (int i = 0; i < length; ++i)
    signal[i] = strtof(argv[i + 1], NULL);
  int status = model_run(NULL, length, signal, result);
  if (status != 0)
    return fprintf(stderr, "%s\n", model_error(status)), 1;
  for (int i = 0; i < length; ++i)
    printf("%.4f\n", result[i]);
  return 0;
}
