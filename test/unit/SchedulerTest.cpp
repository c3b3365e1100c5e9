#include "headrace-c/runtime.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <numeric>
#include <random>
#include <set>
#include <thread>
#include <vector>

namespace {

using SharedContext = std::shared_ptr<headrace_context>;

SharedContext withLimits(int kernelThreads, int taskThreads) {
  headrace_context *context = nullptr;
  EXPECT_EQ(headrace_context_create_with_limits(kernelThreads, taskThreads, &context), HEADRACE_OK);
  return {context, headrace_context_destroy};
}

/// For each task, the earlier ones that it waits for.
using Edges = std::vector<std::vector<int32_t>>;

struct Graph {
  int run(const headrace_context &context, std::function<int(int64_t)> body) {
    std::vector<headrace_task_info> tasks;
    std::vector<int32_t> successors;
    for (int32_t task = 0; task < std::ssize(after); ++task) {
      auto first = static_cast<int32_t>(successors.size());
      for (int32_t later = task + 1; later < std::ssize(after); ++later)
        if (std::ranges::count(after[later], task) > 0)
          successors.push_back(later);
      tasks.push_back({static_cast<int32_t>(after[task].size()), first,
                       static_cast<int32_t>(successors.size()) - first});
    }
    return context.run_graph(
        &context, std::ssize(tasks), tasks.data(), successors.data(),
        [](void *frame, int64_t task) { return (*static_cast<decltype(body) *>(frame))(task); },
        &body, &stop);
  }

  bool isStopped() { return std::atomic_ref(stop) != 0; }

  Edges after;
  int32_t stop = 0;
};

Graph makeRandomGraph(int32_t count, std::mt19937 &random) {
  Edges after(count);
  for (int32_t task = 1; task < count; ++task) {
    std::set<int32_t> chosen;
    for (size_t tries = random() % 4; tries > 0; --tries)
      chosen.insert(static_cast<int32_t>(random() % task));
    after[task].assign(chosen.begin(), chosen.end());
  }
  return {after};
}

bool awaitCondition(const std::function<bool()> &holds) {
  auto giveUp = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!holds() && std::chrono::steady_clock::now() < giveUp)
    std::this_thread::yield();
  return holds();
}

int64_t sumInParallel(const headrace_context &context, int64_t count) {
  std::vector<int64_t> terms(count);
  context.parallel_for(
      &context,
      [](const void *memory, int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i)
          static_cast<int64_t *>(const_cast<void *>(memory))[i] += i;
      },
      terms.data(), count);
  return std::accumulate(terms.begin(), terms.end(), int64_t{0});
}

/// The depths are plain memory, so ThreadSanitizer also checks that each edge orders it.
void expectOrderedRun(const headrace_context &context, Graph graph) {
  std::vector<int> depths(graph.after.size()), expected(graph.after.size());
  auto visit = [&](std::vector<int> &into, int64_t task) {
    for (int32_t earlier : graph.after[task])
      into[task] = std::max(into[task], into[earlier]);
    ++into[task];
  };
  for (int64_t task = 0; task < std::ssize(expected); ++task)
    visit(expected, task);
  EXPECT_EQ(graph.run(context,
                      [&](int64_t task) {
                        visit(depths, task);
                        return task % 7 != 0 || sumInParallel(context, 100) == 4950 ? 0 : 1;
                      }),
            HEADRACE_OK);
  EXPECT_EQ(depths, expected);
}

TEST(Scheduler, OneThreadLeavesTheOrderToTheModel) {
  EXPECT_EQ(withLimits(1, 0)->run_graph, nullptr);
  EXPECT_EQ(withLimits(3, 1)->run_graph, nullptr);
}

TEST(Scheduler, RunsEachTaskOnceAfterItsPredecessors) {
  SharedContext context = withLimits(4, 0);
  for (int32_t count : {0, 1, 2, 5, 40, 256, 257, 1000}) {
    std::mt19937 random(count);
    for (int round = 0; round < 5; ++round)
      expectOrderedRun(*context, makeRandomGraph(count, random));
  }
}

TEST(Scheduler, IndependentTasksOverlap) {
  for (int kernelThreads : {1, 2, 3}) {
    std::atomic<int> started = 0;
    EXPECT_EQ(Graph{Edges(3)}.run(*withLimits(kernelThreads, 3),
                                  [&](int64_t) {
                                    ++started;
                                    return awaitCondition([&] { return started == 3; }) ? 0 : 1;
                                  }),
              HEADRACE_OK);
  }
}

TEST(Scheduler, AChainStaysOnTheCallingThread) {
  std::thread::id caller = std::this_thread::get_id();
  Graph chain{{{}, {0}, {1}, {2}}};
  EXPECT_EQ(chain.run(*withLimits(4, 0),
                      [&](int64_t) { return std::this_thread::get_id() == caller ? 0 : 1; }),
            HEADRACE_OK);
}

TEST(Scheduler, TasksAndKernelsShareThePoolsThreads) {
  SharedContext context = withLimits(3, 0);
  struct Census {
    std::mutex mutex;
    std::set<std::thread::id> threads;
  } census;
  auto note = [](const void *given, int64_t, int64_t) {
    auto &seen = *static_cast<Census *>(const_cast<void *>(given));
    std::scoped_lock lock(seen.mutex);
    seen.threads.insert(std::this_thread::get_id());
  };
  Graph{Edges(200)}.run(*context, [&](int64_t) {
    context->parallel_for(context.get(), note, &census, 50);
    return 0;
  });
  EXPECT_LE(census.threads.size(), 3U);
}

TEST(Scheduler, AFailureStopsTheRest) {
  Graph graph{{{}, {}, {0}, {1}}};
  std::atomic<bool> hasStarted = false, hasEnded = false;
  int status = graph.run(*withLimits(2, 0), [&](int64_t task) -> int {
    EXPECT_LT(task, 2);
    if (task == 1)
      return awaitCondition([&] { return hasStarted.load(); }) ? 40 : 1;
    hasStarted = true;
    hasEnded = awaitCondition([&] { return graph.isStopped(); });
    return HEADRACE_CANCELLED;
  });
  EXPECT_EQ(status, 40);
  EXPECT_TRUE(hasEnded);
}

TEST(Scheduler, ReportsTheEarliestOfSeveralFaults) {
  Graph graph{Edges(2)};
  std::atomic<bool> hasStarted = false;
  EXPECT_EQ(graph.run(*withLimits(2, 0),
                      [&](int64_t task) {
                        if (task == 0)
                          hasStarted = true;
                        awaitCondition(
                            [&] { return task == 0 ? graph.isStopped() : hasStarted.load(); });
                        return 40 + static_cast<int>(task);
                      }),
            40);
}

TEST(Scheduler, AWaitingCallerAsksWhetherToCancel) {
  SharedContext base = withLimits(2, 0);
  headrace_context context = *base;
  context.is_cancelled = [](const headrace_context *) { return 1; };
  Graph graph{Edges(2)};
  std::atomic<bool> hasStarted = false;
  EXPECT_EQ(graph.run(context,
                      [&](int64_t task) {
                        if (task == 1)
                          hasStarted = true;
                        awaitCondition(
                            [&] { return task == 0 ? hasStarted.load() : graph.isStopped(); });
                        return 0;
                      }),
            HEADRACE_CANCELLED);
}

TEST(Scheduler, TasksMayRunGraphsThemselves) {
  SharedContext context = withLimits(2, 0);
  std::atomic<int> leaves = 0;
  std::function<int(int)> descend = [&](int depth) {
    leaves += depth == 0 ? 1 : 0;
    return depth == 0 ? 0
                      : Graph{Edges(3)}.run(*context, [&](int64_t) { return descend(depth - 1); });
  };
  EXPECT_EQ(descend(4), HEADRACE_OK);
  EXPECT_EQ(leaves, 81);
}

TEST(Scheduler, ManyCallersShareAContext) {
  SharedContext context = withLimits(2, 3);
  std::vector<std::jthread> callers;
  for (unsigned seed = 0; seed < 4; ++seed)
    callers.emplace_back([&, seed] {
      std::mt19937 random(seed);
      for (int round = 0; round < 50; ++round)
        expectOrderedRun(*context, makeRandomGraph(30, random));
    });
}

} // namespace
