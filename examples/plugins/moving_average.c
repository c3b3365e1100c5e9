/* An exponential moving average along the last dimension:
 *
 *   y[i] = decay * y[i - 1] + (1 - decay) * x[i]
 *
 * It is linear, so its gradient is the same recurrence from the other end. */
#include <headrace-c/plugin.h>

#include <math.h>

enum { NOT_FINITE = 1 };

static float get_decay(const headrace_attribute *attributes) {
  return headrace_find_attribute(attributes, "decay")->floats[0];
}

static const char *same_shape(headrace_shape_call *call) {
  const headrace_argument *x = &call->inputs[0];
  float decay = get_decay(call->attributes);
  if (x->rank == 0)
    return "the input must have a dimension to average along";
  if (!(decay >= 0 && decay < 1))
    return "decay must be in [0, 1)";
  call->set_output(call, 0, x->rank, x->shape);
  return NULL;
}

typedef struct job {
  const float *from;
  float *to;
  int64_t length;
  float decay;
  int is_reversed;
} job;

static void average_rows(const void *arguments, int64_t begin, int64_t end) {
  const job *rows = arguments;
  for (int64_t row = begin; row < end; ++row) {
    float average = 0;
    for (int64_t step = 0; step < rows->length; ++step) {
      int64_t i = row * rows->length + (rows->is_reversed ? rows->length - 1 - step : step);
      rows->to[i] = average = rows->decay * average + (1 - rows->decay) * rows->from[i];
    }
  }
}

static int average(const headrace_kernel_call *call, int is_reversed) {
  const headrace_argument *x = &call->inputs[0];
  job rows = {x->data, call->outputs[0].data, x->shape[x->rank - 1], get_decay(call->attributes),
              is_reversed};
  if (x->count > 0)
    headrace_parallel_for(call, average_rows, &rows, x->count / rows.length);
  return 0;
}

int moving_average_f32(const headrace_kernel_call *call) {
  const float *x = call->inputs[0].data;
  /* One such element would spoil the rest of its row. */
  for (int64_t i = 0; i < call->inputs[0].count; ++i)
    if (!isfinite(x[i]))
      return NOT_FINITE;
  return average(call, 0);
}

int moving_average_grad_f32(const headrace_kernel_call *call) { return average(call, 1); }

static const headrace_op ops[] = {
    {
        .name = "MovingAverage",
        .inputs = "x: T",
        .outputs = "y: T",
        .attributes = "T: type, decay: float = 0.9",
        .shape = same_shape,
        .gradient = "MovingAverageGrad",
        .errors = {[NOT_FINITE - 1] = "the input has a NaN or an infinity"},
    },
    {
        .name = "MovingAverageGrad",
        .inputs = "grad_y: T",
        .outputs = "grad_x: T",
        .attributes = "T: type, decay: float",
        .shape = same_shape,
    },
};

static const headrace_op_kernel kernels[] = {
    HEADRACE_KERNEL("MovingAverage", "cpu", "T = float32", moving_average_f32),
    HEADRACE_KERNEL("MovingAverageGrad", "cpu", "T = float32", moving_average_grad_f32),
};

HEADRACE_PLUGIN(ops, kernels);
