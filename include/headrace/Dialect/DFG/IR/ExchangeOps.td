#ifndef HEADRACE_DFG_EXCHANGE_OPS
#define HEADRACE_DFG_EXCHANGE_OPS

include "headrace/Dialect/DFG/IR/DFGBase.td"

// A result that has a dynamic size may be used by a `dfg.sized` alone.

// Every rank must run the same collectives in the same order, so none is merged, moved or removed.
class Dfg_CollectiveOp<string mnemonic, list<Trait> traits = []>
    : Dfg_Op<mnemonic, traits # [MemoryEffects<[MemRead, MemWrite]>]>;

def Dfg_AllReduceOp : Dfg_CollectiveOp<"all_reduce", [AllTypesMatch<["input", "result"]>]> {
  let summary = "Combines the tensors of all ranks, element by element";
  let description = [{
    `kind` is `add`, `mul`, `min` or `max`, and the elements have 32 or 64 bits.

    ```mlir
    %sum = dfg.all_reduce add %x : tensor<4xf32>
    ```
  }];
  let arguments = (ins Dfg_BinaryKind:$kind, Dfg_Tensor:$input);
  let results = (outs Dfg_Tensor:$result);
  let assemblyFormat = "$kind $input attr-dict `:` type($input)";
}

def Dfg_RankBroadcastOp
    : Dfg_CollectiveOp<"rank_broadcast", [AllTypesMatch<["input", "result"]>]> {
  let summary = "Gives every rank the tensor of rank `root`";
  let arguments = (ins Dfg_Tensor:$input, I64Attr:$root);
  let results = (outs Dfg_Tensor:$result);
  let assemblyFormat = "$input `from` $root attr-dict `:` type($input)";
}

def Dfg_AllGatherOp : Dfg_CollectiveOp<"all_gather", [AllElementTypesMatch<["input", "result"]>]> {
  let summary = "Joins the tensors of all ranks along the first dimension";
  let description = [{ The ranks may differ in that dimension's size. `rows` is their total. }];
  let arguments = (ins Non0RankedTensorOf<[Dfg_Element]>:$input);
  let results = (outs Non0RankedTensorOf<[Dfg_Element]>:$result, Index:$rows);
  let assemblyFormat = "$input attr-dict `:` type($input) `to` type($result)";
}

def Dfg_SendOp : Dfg_Op<"send", [MemoryEffects<[MemWrite]>]> {
  let summary = "Passes a tensor to another device, and does not wait for it";
  let description = [{
    The tensors of one channel arrive in order.

    ```mlir
    dfg.send %x to "/task:0/device:GPU:0" channel 3 : tensor<4xf32>
    ```
  }];
  let arguments = (ins Dfg_Tensor:$input, StrAttr:$device, I64Attr:$channel);
  let assemblyFormat = "$input `to` $device `channel` $channel attr-dict `:` type($input)";
}

def Dfg_ReceiveOp : Dfg_Op<"receive", [MemoryEffects<[MemRead]>]> {
  let summary = "Waits for the next tensor that another device sends on a channel";
  let description = [{ The run ends unless the tensor's dynamic sizes are `sizes`. }];
  let arguments = (ins StrAttr:$device, I64Attr:$channel, Variadic<Index>:$sizes);
  let results = (outs Dfg_Tensor:$result);
  let assemblyFormat = [{
    `from` $device `channel` $channel (`sizes` `(` $sizes^ `)`)? attr-dict `:` type($result)
  }];
}

#endif
