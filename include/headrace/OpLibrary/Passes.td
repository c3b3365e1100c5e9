include "mlir/Pass/PassBase.td"

def Expand : Pass<"dfg-expand", "::mlir::ModuleOp"> {
  let summary = "Turns a pruned graph into a function of core ops";
  let description = [{
    Visits the nodes in dependency order and calls each one's op library entry. Feeds become
    arguments, fetches become results, and a node's name becomes the location of its ops. Shapes are
    inferred, and shape arithmetic is folded, on the way.

    Calls are inlined, and so is the branch that a constant predicate takes; the other is not looked
    at. A variable that has an initial value and that no graph writes becomes a constant. Reads that
    no edge orders come before writes.

    A node's error counts only if a fetch depends on the node. All the ops that the library lacks are
    reported in one message.
  }];
  let dependentDialects = ["::headrace::plugin::PluginDialect", "::mlir::func::FuncDialect"];
}

def Differentiate : Pass<"dfg-differentiate", "::mlir::func::FuncOp"> {
  let summary = "Replaces each `dfg.gradient` by the core ops that compute it";
  let description = [{
    Works in reverse mode, on scheduled ops. The result can be differentiated again. A loop is made
    to keep, in lists, the values that its backward loop needs, and a branch to yield them; nothing
    with an effect runs twice. Each `dfg.track` is removed.
  }];
}

def SelectPluginKernels : Pass<"plugin-select-kernels", "::mlir::func::FuncOp"> {
  let summary = "Gives each `plugin.call` the kernel for its types and the device";
  let description = [{
    The kernel is the first that fits among those of the op's plugin, which must be loaded. It is an
    error if there is none.
  }];
  let options = [Option<"device", "device", "std::string", [{"cpu"}], "cpu or cuda">];
}
