// The test driver must notice the mistakes that a GPU would punish only now and then.
#include <cuda.h>
#include <gtest/gtest.h>

#include <array>
#include <string>

namespace {

struct Outcome {
  std::string error;
  std::array<uint32_t, 64> words{};
};

/// Runs 64 threads. Each has its number in %t, its word of the output at %out, its word of shared
/// memory at %own, and that of the same lane in the other warp at %other.
Outcome run(const std::string &body) {
  std::string ptx = R"(.extern .shared .align 16 .b8 shared[];
      .visible .entry k(.param .u64 p) {
        ld.param.b64 %p, [p]; mov.u32 %t, %tid.x; mul.wide.u32 %own, %t, 4;
        add.s64 %out, %p, %own; xor.b64 %other, %own, 128;)" +
                    body + "}";
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  CUdeviceptr output = 0;
  Outcome outcome;
  void *parameters = &output;
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxPushCurrent(context);
  cuMemAlloc(&output, sizeof outcome.words);
  CUresult result = cuModuleLoadData(&module, ptx.c_str());
  if (result == CUDA_SUCCESS) {
    cuModuleGetFunction(&function, module, "k");
    cuLaunchKernel(function, 1, 1, 1, 64, 1, 1, 256, nullptr, &parameters, nullptr);
    cuMemcpyAsync(reinterpret_cast<CUdeviceptr>(&outcome.words), output, sizeof outcome.words,
                  nullptr);
    result = cuStreamSynchronize(nullptr);
    cuModuleUnload(module);
  }
  if (const char *text = nullptr;
      result != CUDA_SUCCESS && cuGetErrorString(result, &text) == CUDA_SUCCESS)
    outcome.error = text;
  cuCtxPopCurrent(&context);
  cuDevicePrimaryCtxRelease(0);
  return outcome;
}

TEST(CudaSim, ExchangesValuesAcrossABarrierAndAShuffle) {
  Outcome outcome = run(R"(st.shared.b32 [%own], %t; bar.sync 0; ld.shared.b32 %v, [%other];
      shfl.sync.bfly.b32 %w, %v, 1, 31, -1; st.global.b32 [%out], %w;)");
  ASSERT_EQ(outcome.error, "");
  for (uint32_t thread = 0; thread < 64; ++thread)
    EXPECT_EQ(outcome.words[thread], thread ^ 33);
}

TEST(CudaSim, PoisonsNewMemory) { EXPECT_EQ(run("ret;").words[7], UINT32_MAX); }

TEST(CudaSim, ReportsMistakes) {
  const std::string copy = "cp.async.ca.shared.global [%own], [%out], 4; cp.async.commit_group;";
  for (const auto &[body, phrase] : std::initializer_list<std::pair<std::string, std::string>>{
           {"st.global.b32 [%out+4], %t;", "in no block"},
           {"ld.global.v2.b32 {%a, %b}, [%out];", "not aligned"},
           {"st.shared.b32 [%own+4], %t;", "outside the block's 256 bytes"},
           {"ld.shared.b32 %v, [%own];", "holds nothing yet"},
           {"st.shared.b32 [%own], %t; bar.sync 0; ld.shared.b32 %v, [%other]; st.shared.b32 "
            "[%own], %v;",
            "since the last barrier"},
           {copy + "cp.async.wait_group 1; ld.shared.b32 %v, [%own];", "holds nothing yet"},
           {"setp.lt.u32 %q, %t, 32; @%q ret; bar.sync 0;", "wait at a barrier"},
           {"setp.lt.u32 %q, %t, 5; @%q ret; shfl.sync.idx.b32 %w, %t, 1, 31, -1;",
            "wait at different"},
           {"tex.1d.v4.f32.s32 %a, %b;", "does not know"}})
    EXPECT_NE(run(body).error.find(phrase), std::string::npos) << body;
  EXPECT_EQ(run(copy + "cp.async.wait_group 0; ld.shared.b32 %v, [%own];").error, "");
}

} // namespace
