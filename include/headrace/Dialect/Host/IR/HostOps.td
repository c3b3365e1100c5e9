include "mlir/Dialect/Arith/IR/ArithBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Host_Dialect : Dialect {
  let name = "host";
  let cppNamespace = "::headrace::host";
  let summary = "The program that calls the kernels";
  let description = [{
    The host program passes destinations: an op that computes a tensor takes the tensor that it
    overwrites. After `plan-memory`, every tensor is just the address of its row-major elements.
    Branches and loops are `scf.if` and `scf.while`.
  }];
}

class Host_Op<string mnemonic, list<Trait> traits = []> : Op<Host_Dialect, mnemonic, traits>;

def Host_Routine : NativeOpTrait<"Routine"> {
  let cppNamespace = "::headrace::host";
}

def Host_Flat : 1DTensorOf<[AnyType]>;
defvar Host_Combiner = DefaultValuedAttr<AtomicRMWKindAttr, "::mlir::arith::AtomicRMWKind::assign">;

class Host_RoutineOp<string mnemonic>
    : Host_Op<mnemonic, [Pure, Host_Routine, AllTypesMatch<["dest", "result"]>]> {
  let results = (outs Host_Flat:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

def Host_ScatterOp : Host_RoutineOp<"scatter"> {
  let summary = "The routine of a `dfg.scatter`";
  let description = [{
    `dest` holds `[batches, planes, rows, width]`, `indices` holds `[batches, picks]`, and `updates`
    holds `[batches, planes, picks, width]`.
  }];
  let arguments = (ins Host_Flat:$dest, 1DTensorOf<[I32, I64]>:$indices, Host_Flat:$updates,
                       Index:$batches, Index:$planes, Index:$rows, Index:$picks, Index:$width,
                       Host_Combiner:$combiner);
}

def Host_ScanOp : Host_RoutineOp<"scan"> {
  let summary = "The routine of a `dfg.scan`";
  let description = [{
    Both tensors hold `[planes, length, width]`. An exclusive scan starts with the element `first`.
  }];
  let arguments = (ins Host_Flat:$dest, Host_Flat:$input, Index:$planes, Index:$length,
                       Index:$width, Host_Combiner:$combiner,
                       OptionalAttr<TypedAttrInterface>:$first, UnitAttr:$reverse);
}

def Host_TopKOp : Host_RoutineOp<"top_k"> {
  let summary = "The routine of a `dfg.top_k`";
  let description = [{ `dest` holds `[rows, k]`, and `keys` holds `[rows, length]`. }];
  let arguments = (ins 1DTensorOf<[I64]>:$dest, 1DTensorOf<[I32, I64]>:$keys, Index:$rows,
                       Index:$length, Index:$k);
}

def Host_SuppressOp : Host_RoutineOp<"suppress"> {
  let summary = "The routine of a `dfg.suppress`";
  let description = [{
    `dest` holds the scores as `[batches, length]`, and `boxes` holds `[batches, 4, length]`.
  }];
  let arguments = (ins 1DTensorOf<[F32]>:$dest, 1DTensorOf<[F32]>:$boxes, Index:$batches,
                       Index:$length, 1DTensorOf<[I64]>:$limit, 1DTensorOf<[F32]>:$threshold,
                       Optional<1DTensorOf<[F32]>>:$decay);
}

def Host_LaunchOp : Host_Op<"launch", [AllTypesMatch<["dest", "result"]>]> {
  let summary = "Runs a kernel";
  let description = [{ The kernel's parameters are the `arguments`, then `dest`. }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, AnyRankedTensor:$dest,
                       Variadic<AnyType>:$arguments);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $kernel `(` $arguments `)` `into` $dest attr-dict `:` functional-type($arguments, $dest)
  }];
}

def Host_CopyOp : Host_Op<"copy", [AllTypesMatch<["dest", "result"]>]> {
  let summary = "Copies the first bytes of a tensor";
  let arguments = (ins AnyRankedTensor:$source, AnyRankedTensor:$dest, Index:$bytes);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $source `into` $dest `bytes` $bytes attr-dict `:` type($source) `to` type($dest)
  }];
}

def Host_ViewOp : Host_Op<"view", [Pure]> {
  let summary = "The same memory with another shape";
  let description = [{ `sizes` holds the result's dynamic sizes. }];
  let arguments = (ins AnyRankedTensor:$source, Variadic<Index>:$sizes);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $source (`sizes` `(` $sizes^ `)`)? attr-dict `:` type($source) `to` type($result)
  }];
}

def Host_DrawOp : Host_Op<"draw"> {
  let summary = "The number of a `dfg.random_draw`";
  let results = (outs I64:$result);
  let assemblyFormat = "attr-dict";
}

def Host_CallOp : Host_Op<"call"> {
  let summary = "Calls the context's `call_host`";
  let description = [{
    Among the operands and the results, each tensor is followed by all its sizes. `types` names the
    element type of each tensor. The results are the callee's memory, which lasts until the task's next
    call.
  }];
  let arguments = (ins StrAttr:$target, StrArrayAttr:$types, Variadic<AnyType>:$arguments);
  let results = (outs Variadic<AnyType>:$results);
  let assemblyFormat = [{
    $target `(` $arguments `)` `types` $types attr-dict `:` functional-type($arguments, $results)
  }];
}

def Host_TaskOp : Host_Op<"task", [HasParent<"::mlir::func::FuncOp">]> {
  let summary = "Starts a task, which holds the ops up to the next task or the join";
  let description = [{
    Tasks are numbered from zero. Each may start once the ops before the first task, and the earlier
    tasks that `after` lists, are done.
  }];
  let arguments = (ins I32Attr:$number, DenseI32ArrayAttr:$after);
  let assemblyFormat = "$number `after` $after attr-dict";
}

def Host_JoinOp : Host_Op<"join", [HasParent<"::mlir::func::FuncOp">]> {
  let summary = "Waits for all the tasks";
  let assemblyFormat = "attr-dict";
}

def Host_VariableOp : Host_Op<"variable", [MemoryEffects<[MemRead]>]> {
  let summary = "The value of a variable, and after `plan-memory` its memory";
  let arguments = (ins StrAttr:$variable);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "$variable attr-dict `:` type($result)";
}

def Host_AssignOp : Host_Op<"assign"> {
  let summary = "Gives a variable a value";
  let description = [{
    After `plan-memory` the value is in the variable's memory already, and this only marks the
    variable as initialized.
  }];
  let arguments = (ins StrAttr:$variable, AnyStaticShapeTensor:$value);
  let assemblyFormat = "$variable `=` $value attr-dict `:` type($value)";
}

def Host_IsInitializedOp : Host_Op<"is_initialized", [MemoryEffects<[MemRead]>]> {
  let summary = "Whether a variable has a value";
  let arguments = (ins StrAttr:$variable);
  let results = (outs I1:$result);
  let assemblyFormat = "$variable attr-dict";
}

def Host_ReserveOp : Host_Op<"reserve"> {
  let summary = "Obtains the workspace, which lasts until the function returns";
  let description = [{
    What precedes it depends on the symbolic dimensions alone, so it can also run by itself to
    measure a call. `output_sizes` holds the dynamic sizes of the results that the caller supplies.
  }];
  let arguments = (ins Index:$bytes, Variadic<Index>:$output_sizes);
  let assemblyFormat = "$bytes (`outputs` `(` $output_sizes^ `)`)? attr-dict";
}

def Host_WorkspaceOp : Host_Op<"workspace"> {
  let summary = "The memory at a byte offset of the workspace";
  let arguments = (ins Index:$offset);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "`at` $offset attr-dict `:` type($result)";
}

def Host_OutputOp : Host_Op<"output"> {
  let summary = "The caller's buffer for one of the function's results";
  let arguments = (ins I64Attr:$position);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$position attr-dict `:` type($result)";
}

def Host_HeapOp : Host_Op<"heap"> {
  let summary = "Memory from the context's allocator";
  let description = [{
    A slot holds one block, which is replaced when it is too small and released when the function
    returns.
  }];
  let arguments = (ins I64Attr:$slot, Index:$bytes);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$slot `bytes` $bytes attr-dict `:` type($result)";
}

def Host_SwapOp : Host_Op<"swap", [AllTypesMatch<["source", "result"]>]> {
  let summary = "Moves a tensor to another slot by exchanging the slots' blocks";
  let description = [{
    The result is `source`, which the slot of `dest` now holds. This is how a value whose size
    changes leaves a branch or an iteration without a copy.
  }];
  let arguments = (ins AnyRankedTensor:$source, AnyRankedTensor:$dest, I64Attr:$source_slot,
                       I64Attr:$dest_slot);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $source `in` $source_slot `with` $dest `in` $dest_slot attr-dict `:` type($source) `,` type($dest)
  }];
}

def Host_GiveOp : Host_Op<"give"> {
  let summary = "Hands a slot's block to the caller as a result whose shape depends on the data";
  let arguments = (ins I64Attr:$slot, I64Attr:$position, Variadic<Index>:$shape);
  let assemblyFormat = "$slot `as` $position `shape` `(` $shape `)` attr-dict";
}
