#include "headrace-c/runtime.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <memory>
#include <string>
#include <thread>
#include <vector>

namespace {

using Context = std::unique_ptr<headrace_context, decltype(&headrace_context_destroy)>;

Context makeContext(int threads) {
  headrace_context *context = nullptr;
  EXPECT_EQ(headrace_context_create(threads, &context), HEADRACE_OK);
  return {context, headrace_context_destroy};
}

/// Launches `body` as a compiled model launches a kernel.
template <typename Body>
void launch(const Context &context, int64_t count, const Body &body) {
  headrace_tasks tasks = [](const void *arguments, int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task)
      (*static_cast<const Body *>(arguments))(task);
  };
  if (context->parallel_for)
    context->parallel_for(context.get(), tasks, &body, count);
  else
    tasks(&body, 0, count);
}

bool runsEachTaskOnce(const Context &context, int64_t count) {
  std::vector<std::atomic<int>> runs(count);
  launch(context, count, [&](int64_t task) { ++runs.at(task); });
  return std::ranges::all_of(runs, [](const std::atomic<int> &times) { return times == 1; });
}

/// Two tasks that wait for each other only finish if a worker takes one of them.
bool usesAWorker(const Context &context) {
  std::atomic<int> started = 0, met = 0;
  auto giveUp = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  launch(context, 2, [&](int64_t) {
    ++started;
    while (started < 2 && std::chrono::steady_clock::now() < giveUp)
      std::this_thread::yield();
    met += started == 2 ? 1 : 0;
  });
  return met == 2;
}

TEST(Context, StatesItsSizeVersionAndThreads) {
  Context context = makeContext(3);
  EXPECT_EQ(context->size, sizeof(headrace_context));
  EXPECT_EQ(context->abi_version, uint32_t{HEADRACE_ABI_VERSION});
  EXPECT_EQ(headrace_context_threads(context.get()), 3);
}

TEST(Context, ZeroThreadsMeansEveryProcessor) {
  EXPECT_GE(headrace_context_threads(makeContext(0).get()), 1);
}

TEST(Context, NullIsOneThreadAndCanBeDestroyed) {
  EXPECT_EQ(headrace_context_threads(nullptr), 1);
  headrace_context_set_seed(nullptr, 1);
  headrace_context_destroy(nullptr);
}

TEST(Context, RefusesBadThreadCounts) {
  for (int threads : {-1, HEADRACE_MAX_THREADS + 1}) {
    headrace_context stale{};
    headrace_context *context = &stale;
    EXPECT_EQ(headrace_context_create(threads, &context), HEADRACE_INVALID_ARGUMENT);
    EXPECT_EQ(context, nullptr);
    EXPECT_NE(std::string(headrace_last_error()).find(std::to_string(threads)), std::string::npos);
  }
}

TEST(Context, RefusesANullResultPointer) {
  EXPECT_EQ(headrace_context_create(1, nullptr), HEADRACE_INVALID_ARGUMENT);
}

TEST(Context, LastErrorBelongsToItsThread) {
  headrace_context_create(1, nullptr);
  std::thread([] { EXPECT_STREQ(headrace_last_error(), ""); }).join();
  EXPECT_STRNE(headrace_last_error(), "");
}

TEST(Context, RandomRunsCountFromTheSeed) {
  Context context = makeContext(1);
  auto next = [&] { return context->next_random_run(context.get()); };
  EXPECT_EQ(next(), 0U);
  EXPECT_EQ(next(), 1U);
  headrace_context_set_seed(context.get(), 77);
  EXPECT_EQ(next(), 77U);
  EXPECT_EQ(next(), 78U);
}

TEST(Context, ACopySharesTheRuntime) {
  Context context = makeContext(2);
  headrace_context copy = *context;
  void *block = copy.allocate(&copy, 100);
  copy.release(&copy, block);
  EXPECT_EQ(context->allocate(context.get(), 100), block);
  context->release(context.get(), block);
}

TEST(ThreadPool, RunsEachTaskOnce) {
  for (int threads : {1, 2, 3, 8}) {
    Context context = makeContext(threads);
    for (int64_t count : {0, 1, 2, 3, 5, 7, 8, 9, 63, 64, 65, 1000, 100003})
      EXPECT_TRUE(runsEachTaskOnce(context, count)) << count << " on " << threads << " threads";
  }
}

TEST(ThreadPool, KeepsBackToBackKernelsApart) {
  Context context = makeContext(3);
  for (int kernel = 0; kernel < 3000; ++kernel)
    ASSERT_TRUE(runsEachTaskOnce(context, kernel % 23)) << "kernel " << kernel;
}

TEST(ThreadPool, ServesConcurrentCallers) {
  Context context = makeContext(3);
  std::vector<std::thread> callers(4);
  for (std::thread &caller : callers)
    caller = std::thread([&] {
      for (int count = 0; count < 300; ++count)
        ASSERT_TRUE(runsEachTaskOnce(context, count));
    });
  for (std::thread &caller : callers)
    caller.join();
}

TEST(ThreadPool, ATaskMayLaunchAKernel) {
  Context context = makeContext(2);
  launch(context, 8, [&](int64_t) { EXPECT_TRUE(runsEachTaskOnce(context, 50)); });
}

TEST(ThreadPool, WakesSleepingWorkers) {
  Context context = makeContext(2);
  for (int round = 0; round < 3; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    ASSERT_TRUE(usesAWorker(context));
  }
}

TEST(Allocator, BlocksAreAlignedAndDisjoint) {
  Context context = makeContext(1);
  std::vector<size_t> sizes{0, 1, 63, 64, 65, 4097, size_t{3} << 20};
  std::vector<char *> blocks;
  for (size_t size : sizes) {
    auto *block = static_cast<char *>(context->allocate(context.get(), size));
    ASSERT_NE(block, nullptr);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(block) % HEADRACE_ALIGNMENT, 0U);
    std::memset(block, static_cast<int>(blocks.size()), size);
    blocks.push_back(block);
  }
  for (size_t i = 0; i < sizes.size(); ++i) {
    EXPECT_EQ(std::count(blocks[i], blocks[i] + sizes[i], static_cast<char>(i)),
              static_cast<ptrdiff_t>(sizes[i]));
    context->release(context.get(), blocks[i]);
  }
}

TEST(Allocator, ReusesTheSmallestBlockThatFits) {
  Context context = makeContext(1);
  void *small = context->allocate(context.get(), 1000);
  void *large = context->allocate(context.get(), 100000);
  context->release(context.get(), small);
  context->release(context.get(), large);
  EXPECT_EQ(context->allocate(context.get(), 900), small);
  EXPECT_EQ(context->allocate(context.get(), 900), large);
  context->release(context.get(), small);
  context->release(context.get(), large);
}

TEST(Allocator, AnImpossibleSizeGivesNull) {
  Context context = makeContext(1);
  EXPECT_EQ(context->allocate(context.get(), SIZE_MAX), nullptr);
  context->release(context.get(), nullptr);
}

} // namespace
