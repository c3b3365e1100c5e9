// RUN: headrace-opt %s --cse --dfg-dce | FileCheck %s --check-prefix=SIMPLE
// RUN: headrace-opt %s --cse --dfg-dce --dfg-to-linalg --plan-memory | FileCheck %s --check-prefix=PLAN
// RUN: headrace-opt %s --cse --dfg-dce --dfg-to-linalg --plan-memory --host-to-llvm | FileCheck %s --check-prefix=LLVM
// RUN: not headrace-opt %s --plugin-select-kernels 2>&1 | FileCheck %s --check-prefix=SELECT

// SIMPLE-COUNT-1: plugin.call "Split"
// SIMPLE-NOT:     plugin.call

// The kernel writes a result straight into the caller's buffer, and an unused one into the workspace.
// PLAN-LABEL: func @main
// PLAN-SAME:    (%[[N:.+]]: index {{.*}}, %{{.+}}: tensor<?xi8>
// PLAN-DAG:     %[[SPARE:.+]] = host.workspace
// PLAN-DAG:     %[[OUT:.+]] = host.output 0
// PLAN:         plugin.launch "split"(%{{.+}}) into(%[[OUT]], %[[SPARE]]) sizes(%[[N]], %[[N]], %c3)
// PLAN-SAME:      types = ["uint8", "float32", "int32"]

// LLVM: host.faults = [{{.*}}"node '{{[ab]}}': kernel 'split' failed", "node '{{[ab]}}': too long"]
// LLVM: llvm.func @split(!llvm.ptr) -> i32
// LLVM: llvm.call @split(

// A symbol in the file is not taken on trust.
// SELECT: node 'a' (Split): no plugin that has this op is loaded
func.func @main(%x: tensor<?xui8> {dfg.symbols = ["n"]}) -> tensor<?xf32> {
  %n = dfg.dim %x[0] : tensor<?xui8>
  %a:2 = plugin.call "Split"(%x) sizes(%n) with {k = 2} {symbol = "split", errors = ["too long"]}
      : (tensor<?xui8>) -> (tensor<?xf32>, tensor<3xi32>) loc("a")
  %b:2 = plugin.call "Split"(%x) sizes(%n) with {k = 2} {symbol = "split", errors = ["too long"]}
      : (tensor<?xui8>) -> (tensor<?xf32>, tensor<3xi32>) loc("b")
  %unused = plugin.call "Other"(%x) with {} : (tensor<?xui8>) -> tensor<f32>
  %y = dfg.sized %b#0 sizes(%n) : tensor<?xf32> to tensor<?xf32>
  return %y : tensor<?xf32>
}
