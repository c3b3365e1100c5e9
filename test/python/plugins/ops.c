/* Ops that use each part of the C interface between them. */
#include <headrace-c/plugin.h>
#include <stdio.h>

#ifndef COPIES
#define COPIES 2
#endif

#define EACH(i, tensor) for (int64_t i = 0; i < (tensor).count; ++i)
#define IN(type, i) ((const type *)call->inputs[i].data)
#define OUT(type, i) ((type *)call->outputs[i].data)
#define ATTRIBUTE(name) headrace_find_attribute(call->attributes, name)

#define ZERO_OUT(name, type)                                                                       \
  int name(const headrace_kernel_call *call) {                                                     \
    int64_t kept = ATTRIBUTE("preserve_index")->ints[0];                                           \
    if (kept < 0 || kept >= call->inputs[0].count)                                                 \
      return kept < 0 ? 99 : 1;                                                                    \
    EACH(i, call->inputs[0]) OUT(type, 0)[i] = i == kept ? IN(type, 0)[i] : 0;                     \
    return 0;                                                                                      \
  }
ZERO_OUT(zero_out_i32, int32_t)
ZERO_OUT(zero_out_f32, float)

/* A product, its count of positive elements, and a difference. */
static const char *mix_shape(headrace_shape_call *call) {
  const headrace_argument *a = &call->inputs[0], *b = &call->inputs[1];
  if (a->rank != b->rank)
    return "the ranks differ";
  for (int64_t axis = 0; axis < a->rank; ++axis)
    call->expect_equal(call, a->shape[axis], b->shape[axis], "the sizes differ");
  call->set_output(call, 0, a->rank, a->shape);
  call->set_output(call, 1, 0, NULL);
  call->set_output(call, 2, a->rank, a->shape);
  return NULL;
}

int mix(const headrace_kernel_call *call) {
  *OUT(int64_t, 1) = 0;
  EACH(i, call->inputs[0]) {
    OUT(double, 0)[i] = IN(double, 0)[i] * IN(double, 1)[i];
    *OUT(int64_t, 1) += OUT(double, 0)[i] > 0;
    OUT(double, 2)[i] = IN(double, 0)[i] - IN(double, 1)[i];
  }
  return 0;
}

int mix_grad(const headrace_kernel_call *call) {
  EACH(i, call->inputs[0]) {
    OUT(double, 0)[i] = IN(double, 1)[i] * IN(double, 3)[i] - IN(double, 0)[i];
    OUT(double, 1)[i] = IN(double, 1)[i] * IN(double, 2)[i] + IN(double, 0)[i];
  }
  return 0;
}

/* The exponential's gradient reads the output, and has a gradient of its own. */
int exponential(const headrace_kernel_call *call) {
  EACH(i, call->inputs[0]) OUT(double, 0)[i] = __builtin_exp(IN(double, 0)[i]);
  return 0;
}

int exponential_grad(const headrace_kernel_call *call) {
  EACH(i, call->inputs[0]) OUT(double, 0)[i] = IN(double, 0)[i] * IN(double, 1)[i];
  return 0;
}

int exponential_grad_grad(const headrace_kernel_call *call) {
  EACH(i, call->inputs[0]) {
    OUT(double, 0)[i] = IN(double, 1)[i] * IN(double, 2)[i];
    OUT(double, 1)[i] = IN(double, 0)[i] * IN(double, 2)[i];
  }
  return 0;
}

/* Each sum of `window` neighbours, `stride` apart, at most `limit` of them. */
static const char *windows_shape(headrace_shape_call *call) {
  int64_t length = call->inputs[0].count, window = ATTRIBUTE("window")->ints[0];
  call->expect_at_most(call, window, length, "the window is longer than the input");
  int64_t steps =
      call->divide(call, call->subtract(call, length, window), ATTRIBUTE("stride")->ints[0]);
  int64_t limit = call->maximum(call, call->read_size(call, 1, 0), 0);
  int64_t shape[] = {call->minimum(call, call->add(call, steps, 1), limit)};
  call->set_output(call, 0, 1, shape);
  return NULL;
}

int windows(const headrace_kernel_call *call) {
  EACH(i, call->outputs[0]) {
    OUT(float, 0)[i] = 0;
    for (int64_t k = 0; k < ATTRIBUTE("window")->ints[0]; ++k)
      OUT(float, 0)[i] += IN(float, 0)[i * ATTRIBUTE("stride")->ints[0] + k];
  }
  return 0;
}

static const char *repeat_shape(headrace_shape_call *call) {
  int64_t length = call->multiply(call, call->inputs[0].count, COPIES);
  call->set_output(call, 0, 1, &length);
  return NULL;
}

/* It takes each size for a number, so it needs them all at compile time. */
static const char *naive_repeat_shape(headrace_shape_call *call) {
  int64_t length = (int64_t)((uint64_t)call->inputs[0].count * COPIES);
  call->set_output(call, 0, 1, &length);
  return NULL;
}

/* For any type of four bytes. The GPU's code has a kernel of this name too. */
int copy(const headrace_kernel_call *call) {
  EACH(i, call->outputs[0]) OUT(uint32_t, 0)[i] = IN(uint32_t, 0)[i % call->inputs[0].count];
  return 0;
}

/* So does the CPU's. */
int map_0(const headrace_kernel_call *call) { return copy(call); }

/* Scales each tensor of a list by its own factor. */
static const char *scale_shape(headrace_shape_call *call) {
  if (ATTRIBUTE("factors")->count != call->input_count)
    return "expected a factor for each tensor";
  for (int64_t i = 0; i < call->input_count; ++i)
    call->set_output(call, i, call->inputs[i].rank, call->inputs[i].shape);
  return NULL;
}

int scale_each(const headrace_kernel_call *call) {
  for (int64_t n = 0; n < call->input_count; ++n)
    EACH(i, call->inputs[n]) OUT(float, n)[i] = IN(float, n)[i] * ATTRIBUTE("factors")->floats[n];
  return 0;
}

/* Writes what a kernel is told, as text. */
static const char *describe_shape(headrace_shape_call *call) {
  call->set_output(call, 0, 1, (int64_t[]){256});
  return NULL;
}

int describe(const headrace_kernel_call *call) {
  const headrace_argument *x = call->inputs;
  const headrace_attribute *ints = ATTRIBUTE("ints"), *text = ATTRIBUTE("text");
  memset(call->outputs[0].data, ' ', 256);
  int length = snprintf(
      call->outputs[0].data, 256, "%s %s rank %d count %d; %d %g %s/%d %s; %d ints end in %d; %d",
      x->element_type, ATTRIBUTE("T")->text, (int)x->rank, (int)x->count,
      (int)ATTRIBUTE("in")->ints[0], ATTRIBUTE("rate")->floats[0], text->text, (int)text->count,
      ATTRIBUTE("dtype")->text, (int)ints->count,
      ints->count ? (int)ints->ints[ints->count - 1] : 0, ATTRIBUTE("other") == NULL);
  OUT(char, 0)[length] = ' ';
  return 0;
}

static const char *forget_output(headrace_shape_call *call) { return call ? NULL : "no call"; }

static const headrace_op ops[] = {
    {"ZeroOut", "to_zero: T", "zeroed: T", "T: {int32, float32, float64}, preserve_index: int = 0",
     .errors = {"preserve_index is out of range"}},
    {"Mix", "a: float64, b: float64", "product: float64, positive: int64, difference: float64",
     .shape = mix_shape, .gradient = "MixGrad"},
    {"MixGrad", "grad_difference: float64, grad_product: float64, b: float64, a: float64",
     "grad_b: float64, grad_a: float64"},
    {"Exponential", "x: T", "y: T", "T: type", .gradient = "ExponentialGrad"},
    {"ExponentialGrad", "y: T, grad_y: T", "grad_x: T", "T: type",
     .gradient = "ExponentialGradGrad"},
    {"ExponentialGradGrad", "y: T, grad_y: T, grad_grad_x: T", "grad_y: T, grad_grad_y: T",
     "T: type"},
    {"Windows", "x: float32, limit: int32", "sums: float32", "window: int, stride: int = 1",
     .shape = windows_shape},
    {"Repeat", "x: T", "y: T", "T: {float32, int32}", .shape = repeat_shape},
    {"NaiveRepeat", "x: float32", "y: float32", .shape = naive_repeat_shape},
    {"com.example.Repeat", "x: T", "y: T", "T: {float32}", .shape = repeat_shape},
    {"ScaleEach", "xs: N*float32", "ys: N*float32", "N: int, factors: list(float)",
     .shape = scale_shape, .gradient = "ScaleEachGrad"},
    {"ScaleEachGrad", "grad_ys: N*float32", "grad_xs: N*float32", "N: int, factors: list(float)",
     .shape = scale_shape},
    {"Describe", "x: T", "description: uint8",
     "T: type, in: bool = true, rate: float = 2, text: string = \"a, {b}\", dtype: type = int8, "
     "ints: list(int) = [3, -4]",
     .shape = describe_shape},
    {"Shapeless", "x: float32", "y: float32", .shape = forget_output},
};

static const headrace_op_kernel kernels[] = {
    HEADRACE_KERNEL("ZeroOut", "cpu", "T = int32", zero_out_i32),
    HEADRACE_KERNEL("ZeroOut", "cpu", "T = float32", zero_out_f32),
    HEADRACE_KERNEL("Mix", "cpu", NULL, mix),
    HEADRACE_KERNEL("MixGrad", "cpu", NULL, mix_grad),
    HEADRACE_KERNEL("Exponential", "cpu", "T = float64", exponential),
    HEADRACE_KERNEL("ExponentialGrad", "cpu", "T = float64", exponential_grad),
    HEADRACE_KERNEL("ExponentialGradGrad", "cpu", "T = float64", exponential_grad_grad),
    HEADRACE_KERNEL("Windows", "cpu", NULL, windows),
    HEADRACE_KERNEL("Repeat", "cpu", NULL, map_0),
    HEADRACE_KERNEL("NaiveRepeat", "cpu", NULL, copy),
    HEADRACE_KERNEL("com.example.Repeat", "cpu", NULL, copy),
    HEADRACE_KERNEL("ScaleEach", "cpu", NULL, scale_each),
    HEADRACE_KERNEL("ScaleEachGrad", "cpu", NULL, scale_each),
    HEADRACE_KERNEL("Describe", "cpu", NULL, describe),
    HEADRACE_KERNEL("Shapeless", "cpu", NULL, copy),
};

HEADRACE_PLUGIN(ops, kernels);
