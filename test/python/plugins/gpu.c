/* An op with a kernel for the GPU alone, which it launches through the CUDA driver. */
#include <cuda.h>
#include <headrace-c/plugin.h>

static const char ptx[] = ".version 7.8\n.target sm_80\n.address_size 64\n"
                          ".visible .entry add_index(.param .u64 from, .param .u64 to) {\n"
                          "  .reg .b32 %i, %v;\n"
                          "  .reg .b64 %offset, %from, %to;\n"
                          "  ld.param.b64 %from, [from];\n"
                          "  ld.param.b64 %to, [to];\n"
                          "  mov.u32 %i, %ctaid.x;\n"
                          "  mul.wide.u32 %offset, %i, 4;\n"
                          "  add.s64 %from, %from, %offset;\n"
                          "  add.s64 %to, %to, %offset;\n"
                          "  ld.global.b32 %v, [%from];\n"
                          "  add.s32 %v, %v, %i;\n"
                          "  st.global.b32 [%to], %v;\n"
                          "  ret;\n"
                          "}\n";

/* Each process that loads this runs it on one thread and in one CUDA context. */
static CUfunction function;

int add_index_cuda(const headrace_kernel_call *call) {
  CUmodule module;
  if (!function && (cuModuleLoadData(&module, ptx) != CUDA_SUCCESS ||
                    cuModuleGetFunction(&function, module, "add_index") != CUDA_SUCCESS))
    return 1;
  void *from = call->inputs[0].data, *to = call->outputs[0].data, *parameters[] = {&from, &to};
  if (!call->stream)
    return 3;
  return cuLaunchKernel(function, (unsigned)call->inputs[0].count, 1, 1, 1, 1, 1, 0, call->stream,
                        parameters, NULL) == CUDA_SUCCESS
             ? 0
             : 2;
}

/* The GPU's code has a kernel of this name too. */
int copy(const headrace_kernel_call *call) {
  return cuMemcpyAsync((CUdeviceptr)call->outputs[0].data, (CUdeviceptr)call->inputs[0].data,
                       call->inputs[0].count * sizeof(int32_t), call->stream) != CUDA_SUCCESS;
}

static const headrace_op ops[] = {
    {"AddIndex", "x: int32", "y: int32", .errors = {"cannot load the PTX", "cannot launch"}},
    {"Duplicate", "x: int32", "y: int32"},
};
static const headrace_op_kernel kernels[] = {
    HEADRACE_KERNEL("AddIndex", "cuda", NULL, add_index_cuda),
    HEADRACE_KERNEL("Duplicate", "cuda", NULL, copy),
};
HEADRACE_PLUGIN(ops, kernels);
