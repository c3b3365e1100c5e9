include "mlir/IR/OpBase.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Plugin_Dialect : Dialect {
  let name = "plugin";
  let cppNamespace = "::headrace::plugin";
  let summary = "Calls to the kernels of C plugins";
  let description = [{
    A node whose op comes from a C plugin is a `plugin.call` among the core ops, and a
    `plugin.launch` in the host program.
  }];
}

class Plugin_Op<string mnemonic, list<Trait> traits>
    : Op<Plugin_Dialect, mnemonic, traits # [AttrSizedOperandSegments]> {
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let hasVerifier = 1;
}

def Plugin_CallOp : Plugin_Op<"call", [NoMemoryEffect]> {
  let summary = "An op that a plugin computes";
  let description = [{
    `sizes` holds the dynamic sizes of all the results, which a `dfg.sized` then states. The op may
    fail, so it can be merged or removed, but never runs where it would not have.
    `plugin-select-kernels` sets `symbol` and `errors`.

    ```mlir
    %y = plugin.call "ZeroOut"(%x) with {T = f32} : (tensor<4xf32>) -> tensor<4xf32>
    ```
  }];
  let arguments = (ins StrAttr:$op_type, Variadic<AnyRankedTensor>:$inputs, Variadic<Index>:$sizes,
                       DictionaryAttr:$op_attrs, OptionalAttr<StrAttr>:$symbol,
                       OptionalAttr<StrArrayAttr>:$errors);
  let assemblyFormat = [{
    $op_type `` `(` $inputs `)` (`sizes` `(` $sizes^ `)`)? `with` $op_attrs attr-dict `:`
    functional-type($inputs, $results)
  }];
}

def Plugin_LaunchOp : Plugin_Op<"launch", [DestinationStyleOpInterface]> {
  let summary = "Runs a plugin's kernel, and ends the run if that fails";
  let description = [{
    The kernel is the C function `symbol`, and overwrites `dests`. For the inputs and then the
    destinations, `sizes` holds all the sizes, and `types` names the element type. `errors` says what
    the kernel's statuses mean.
  }];
  let arguments = (ins StrAttr:$symbol, Variadic<AnyRankedTensor>:$inputs,
                       Variadic<AnyRankedTensor>:$dests, Variadic<Index>:$sizes,
                       StrArrayAttr:$types, DictionaryAttr:$op_attrs, StrArrayAttr:$errors);
  let assemblyFormat = [{
    $symbol `` `(` $inputs `)` `into` `(` $dests `)` `sizes` `(` $sizes `)` `with` $op_attrs attr-dict
    `:` `(` type($inputs) `)` `into` `(` type($dests) `)` `->` type($results)
  }];
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() { return getDestsMutable(); }
  }];
}
