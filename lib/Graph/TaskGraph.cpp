#include "TaskGraph.h"

#include "Run.h"
#include "headrace/Codegen/TaskTable.h"
#include "llvm/Support/SaveAndRestore.h"

namespace headrace::graph {

bool runTaskGraph(const headrace_context &base, ArrayRef<std::vector<int32_t>> after,
                  function_ref<bool(int64_t)> runTask, Host &host) {
  if (!base.run_graph)
    return llvm::all_of(llvm::seq(std::ssize(after)), runTask);
  codegen::TaskTable table(llvm::to_vector_of<ArrayRef<int32_t>>(after));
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
             &context, std::ssize(after), table.tasks.data(), table.successors.data(),
             [](void *frame, int64_t task) {
               return (*static_cast<decltype(body) *>(frame))(task);
             },
             &body, &stop) == HEADRACE_OK;
}

} // namespace headrace::graph
