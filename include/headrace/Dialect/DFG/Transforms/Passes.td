include "mlir/Pass/PassBase.td"

def Prune : Pass<"dfg-prune", "::mlir::ModuleOp"> {
  let summary = "Keeps the nodes that the fetches need, and cuts the graph at the feeds";
  let description = [{
    Adds a `dfg.feed` for each feed and a `dfg.fetch` for each fetch, then deletes every node that
    no fetch reaches through a tensor or control edge. Any tensor can be fed. A fetch of `^node`
    runs the node for its effect.

    Without `fetches`, they are the nodes that nothing consumes. A needed placeholder that is not
    among the `feeds` becomes one too, unless `feed-placeholders` is off; then it is an error.
  }];
  let options = [
    ListOption<"feeds", "feeds", "std::string", "Tensors to feed, each NAME or NAME=SHAPE">,
    ListOption<"fetches", "fetches", "std::string", "Tensors to fetch">,
    Option<"feedPlaceholders", "feed-placeholders", "bool", "true",
           "Feed the needed placeholders that are not listed">
  ];
}

def RaiseControlFlow : Pass<"dfg-raise-control-flow", "::mlir::ModuleOp"> {
  let summary = "Turns TensorFlow 1's dataflow loops and branches into calls of functions";
  let description = [{
    The `Enter`, `Merge`, `Switch`, `NextIteration` and `Exit` nodes around each `LoopCond` become a
    `While` node, innermost first. Then each group of `Merge` nodes whose inputs lie on the two sides
    of one predicate becomes an `If` node. The nodes in between move to private graphs. Any other
    `Switch` or `Merge` is left to `dfg-expand`, which accepts it if its predicate is constant.
  }];
}

def CommonSubexpressions : Pass<"dfg-cse", "::mlir::func::FuncOp"> {
  let summary = "Merges equal ops";
  let description = [{
    Runs MLIR's own `cse`. That one leaves regions out of an op's hash, and so compares each
    branch with all the others on its condition. This pass first marks each with a hash of what
    it computes.
  }];
}

def Canonicalize : Pass<"dfg-canonicalize", "::mlir::func::FuncOp"> {
  let summary = "Simplifies core ops without changing their results";
  let description = [{
    - Applies the algebraic identities that hold for NaN, infinities and both zeros.
    - Merges chains of reshapes, transposes and broadcasts, and moves reshapes behind elementwise
      ops, where they do not hinder fusion.
    - Absorbs transposes into dots, and zero padding into convolutions.
    - Absorbs constant per-channel scales and shifts, such as a batch norm, into the weights and
      the bias of the convolution or dot before them. This changes rounding.
    - Splits a long reduction into two stages, which threads can share and which round less.
    - Removes control edges that other edges imply, and assertions that hold.
  }];
}

def FoldConstants : Pass<"dfg-fold-constants", "::mlir::func::FuncOp"> {
  let summary = "Evaluates the ops whose operands are constants";
  let description = [{
    A result is kept only if it is within `max-elements` or no larger than the constants that it
    is made from, so folding cannot blow a model up. A broadcast stays a broadcast.
  }];
  let options = [
    Option<"maxElements", "max-elements", "int64_t", "65536",
           "The most elements that a result which grows may have">
  ];
}

def HoistFromLoops : Pass<"dfg-hoist-from-loops", "::mlir::func::FuncOp"> {
  let summary = "Computes before a loop what its iterations need not";
  let description = [{
    Moves out the ops of static shape that no iteration changes. A recurrent layer's product with the
    step's row of a sequence becomes one product with the whole sequence, also if the row is first
    joined to the state. That changes the order of the sum.
  }];
}

def SinkTransposes : Pass<"dfg-sink-transposes", "::mlir::func::FuncOp"> {
  let summary = "Keeps the channels last between the layers of a channels-first model";
  let description = [{
    Convolutions and pools work with the channels last, so in such a model each is followed by a
    transpose that puts them first. This moves that transpose behind elementwise ops, reductions,
    concatenations, pads, slices and gathers, until it meets its inverse before the next layer.
  }];
}

def DeadCodeElimination : Pass<"dfg-dce", "::mlir::func::FuncOp"> {
  let summary = "Deletes the ops that have no effect and whose results nothing uses";
  let description = [{ Also stops branches and loops from carrying values that nothing needs. }];
}

def Schedule : Pass<"dfg-schedule", "::mlir::func::FuncOp"> {
  let summary = "Replaces control edges by the order of the ops";
  let description = [{
    The order of a block already satisfies every edge. This pass makes that order the schedule and
    removes the gates and joins, so that values can fold and fuse across them. Later passes never
    reorder ops with effects, and keep the order of kernels. `cpu-form-tasks` learns from the
    function's `dfg.order` which parts of that order the graph asked for.
  }];
}

def Place : Pass<"dfg-place", "::mlir::ModuleOp"> {
  let summary = "Gives every node of a graph a device";
  let description = [{
    A node that names no device goes with the variable that is its first input, or else with a node
    that it reads, or else with one that reads it. A variable that names none stays on task 0, so
    that every step finds it there. The nodes of a function that name none run where their caller does.

    The module gets `dfg.devices`, which lists the devices in use and makes `dfg-expand` keep them.
  }];
  let options = [
    Option<"tasks", "tasks", "int64_t", "1", "The number of tasks">,
    Option<"cpus", "cpus", "int64_t", "1", "The CPU devices of each task">,
    Option<"gpus", "gpus", "int64_t", "0", "The GPUs of each task">,
    Option<"prefersGpu", "prefer-gpu", "bool", "false", "Put the nodes that name no type on GPU 0">,
    Option<"isSoft", "soft", "bool", "false", "Use another device for one that does not exist">
  ];
}

def Partition : Pass<"dfg-partition", "::mlir::ModuleOp"> {
  let summary = "Splits a function into one for each device, and adds the transfers";
  let description = [{
    The CPU devices of a task share its memory and so one function. Each function takes all the
    arguments, and the first of each task returns the results. Constants and sizes are computed
    wherever they are needed. A branch or a loop that spans devices is repeated on each of them.

    An assignment also waits for what could fail before it on the other devices, and a callback for
    the effects that the graph puts before it.
  }];
  let options = [Option<"tasks", "tasks", "int64_t", "1", "The number of tasks">];
}

def LowerExchanges : Pass<"dfg-lower-exchanges", "::mlir::func::FuncOp"> {
  let summary = "Turns collectives and transfers into calls of the runtime";
  let description = [{
    A collective starts where it stands. The wait for its result, like that for a transfer, comes just
    before the first use, so that the ops between run meanwhile.
  }];
}
