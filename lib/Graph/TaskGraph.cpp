#include "TaskGraph.h"

#include "Run.h"
#include "llvm/Support/SaveAndRestore.h"

namespace headrace::graph {

bool runTaskGraph(const headrace_context &base, ArrayRef<std::vector<int32_t>> after,
                  function_ref<bool(int64_t)> runTask, Host &host) {
  if (!base.run_graph)
    return llvm::all_of(llvm::seq(std::ssize(after)), runTask);
  std::vector<SmallVector<int32_t, 2>> followers(after.size());
  for (auto [task, predecessors] : llvm::enumerate(after))
    for (int32_t predecessor : predecessors)
      followers[predecessor].push_back(static_cast<int32_t>(task));
  std::vector<headrace_task_info> tasks;
  std::vector<int32_t> successors;
  for (auto [predecessors, own] : llvm::zip(after, followers)) {
    tasks.push_back({static_cast<int32_t>(predecessors.size()),
                     static_cast<int32_t>(successors.size()), static_cast<int32_t>(own.size())});
    llvm::append_range(successors, own);
  }

  int32_t stop = 0;
  auto body = [&](int64_t task) -> int {
    llvm::SaveAndRestore stopping(Run::outerStop, &stop);
    return runTask(task) ? HEADRACE_OK : HEADRACE_FIRST_FAULT;
  };
  headrace_context context = base;
  context.user_data = &host;
  context.is_cancelled = [](const headrace_context *self) -> int {
    return static_cast<Host *>(self->user_data)->isInterrupted();
  };
  return base.run_graph(
             &context, std::ssize(tasks), tasks.data(), successors.data(),
             [](void *frame, int64_t task) {
               return (*static_cast<decltype(body) *>(frame))(task);
             },
             &body, &stop) == HEADRACE_OK;
}

} // namespace headrace::graph
