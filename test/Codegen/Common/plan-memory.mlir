// RUN: headrace-opt %s --plan-memory | FileCheck %s --implicit-check-not=host.copy

func.func private @k(tensor<64xf32>, tensor<64xf32>) -> tensor<64xf32>
func.func private @dynamic(index, tensor<?xf32>) -> tensor<?xf32>

// Three tensors of 256 bytes, of which two are alive at a time.
// CHECK-LABEL: @reuses_dead_memory
// CHECK:         %[[BYTES:.+]] = arith.constant 512 : index
// CHECK:         host.reserve %[[BYTES]]
// CHECK-COUNT-3: host.workspace
// CHECK:         %[[OUT:.+]] = host.output 0
// CHECK:         %[[Y:.+]] = host.launch @k(%{{.+}}) into %[[OUT]]
// CHECK-NEXT:    return %[[Y]]
func.func @reuses_dead_memory(%x: tensor<64xf32>) -> tensor<64xf32> {
  %e0 = tensor.empty() : tensor<64xf32>
  %a = host.launch @k(%x) into %e0 : (tensor<64xf32>) -> tensor<64xf32>
  %e1 = tensor.empty() : tensor<64xf32>
  %b = host.launch @k(%a) into %e1 : (tensor<64xf32>) -> tensor<64xf32>
  %e2 = tensor.empty() : tensor<64xf32>
  %c = host.launch @k(%b) into %e2 : (tensor<64xf32>) -> tensor<64xf32>
  %e3 = tensor.empty() : tensor<64xf32>
  %y = host.launch @k(%c) into %e3 : (tensor<64xf32>) -> tensor<64xf32>
  return %y : tensor<64xf32>
}

// CHECK-LABEL: @never_overwrites_an_input
// CHECK-SAME:    (%[[X:.+]]: tensor<64xf32>, %[[DEST:.+]]: tensor<64xf32>)
// CHECK:         %[[OUT:.+]] = host.output 0
// CHECK:         %[[COPY:.+]] = host.copy %[[DEST]] into %[[OUT]]
// CHECK:         host.launch @k(%[[X]]) into %[[COPY]]
func.func @never_overwrites_an_input(%x: tensor<64xf32>, %dest: tensor<64xf32>) -> tensor<64xf32> {
  %y = host.launch @k(%x) into %dest : (tensor<64xf32>) -> tensor<64xf32>
  return %y : tensor<64xf32>
}

// CHECK-LABEL: @updates_in_place
// CHECK:         %[[A:.+]] = host.launch
// CHECK-NEXT:    host.launch @k(%{{.+}}) into %[[A]]
func.func @updates_in_place(%x: tensor<64xf32>) -> tensor<64xf32> {
  %e = tensor.empty() : tensor<64xf32>
  %a = host.launch @k(%x) into %e : (tensor<64xf32>) -> tensor<64xf32>
  %y = host.launch @k(%x) into %a : (tensor<64xf32>) -> tensor<64xf32>
  return %y : tensor<64xf32>
}

// CHECK-LABEL: @copies_repeated_result
// CHECK:         %[[A:.+]] = host.launch
// CHECK:         %[[SECOND:.+]] = host.output 1
// CHECK:         %[[COPY:.+]] = host.copy %[[A]] into %[[SECOND]]
// CHECK:         return %[[A]], %[[COPY]]
func.func @copies_repeated_result(%x: tensor<64xf32>) -> (tensor<64xf32>, tensor<64xf32>) {
  %e = tensor.empty() : tensor<64xf32>
  %a = host.launch @k(%x) into %e : (tensor<64xf32>) -> tensor<64xf32>
  return %a, %a : tensor<64xf32>, tensor<64xf32>
}

// CHECK-LABEL: @caller_supplies_symbolic_result
// CHECK-SAME:    (%[[N:.+]]: index)
// CHECK:         host.reserve %{{.+}} outputs(%[[N]])
// CHECK:         host.output 0
func.func @caller_supplies_symbolic_result(%n: index) -> tensor<?xf32> {
  %e = tensor.empty(%n) : tensor<?xf32>
  %y = host.launch @dynamic(%n) into %e : (index) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// CHECK-LABEL: @allocates_result_that_the_data_sizes
// CHECK:         %[[N:.+]] = arith.index_cast
// CHECK:         host.heap 0
// CHECK:         host.give 0 as 0 shape(%[[N]])
func.func @allocates_result_that_the_data_sizes(%count: tensor<i64>) -> tensor<?xf32> {
  %word = tensor.extract %count[] : tensor<i64>
  %n = arith.index_cast %word : i64 to index
  %e = tensor.empty(%n) : tensor<?xf32>
  %y = host.launch @dynamic(%n) into %e : (index) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

func.func private @step0(tensor<64xi8>, tensor<64xi8>) -> tensor<64xi8>
func.func private @step1(tensor<64xi8>, tensor<128xi8>) -> tensor<128xi8>
func.func private @step2(tensor<128xi8>, tensor<64xi8>) -> tensor<64xi8>
func.func private @step3(tensor<64xi8>, tensor<64xi8>) -> tensor<64xi8>
func.func private @step4(tensor<64xi8>, tensor<128xi8>) -> tensor<128xi8>
func.func private @step5(tensor<128xi8>, tensor<64xi8>) -> tensor<64xi8>

// Neither the order of time nor that of size packs these without a gap.
// CHECK-LABEL: @retries_a_loose_layout
// CHECK:         %[[BYTES:.+]] = arith.constant 192 : index
// CHECK:         host.reserve %[[BYTES]] {live_bytes = 192 : i64}
func.func @retries_a_loose_layout(%t0: tensor<64xi8>) -> tensor<64xi8> {
  %e1 = tensor.empty() : tensor<64xi8>
  %t1 = host.launch @step0(%t0) into %e1 : (tensor<64xi8>) -> tensor<64xi8>
  %e2 = tensor.empty() : tensor<128xi8>
  %t2 = host.launch @step1(%t1) into %e2 : (tensor<64xi8>) -> tensor<128xi8>
  %e3 = tensor.empty() : tensor<64xi8>
  %t3 = host.launch @step2(%t2) into %e3 : (tensor<128xi8>) -> tensor<64xi8>
  %e4 = tensor.empty() : tensor<64xi8>
  %t4 = host.launch @step3(%t3) into %e4 : (tensor<64xi8>) -> tensor<64xi8>
  %e5 = tensor.empty() : tensor<128xi8>
  %t5 = host.launch @step4(%t4) into %e5 : (tensor<64xi8>) -> tensor<128xi8>
  %e6 = tensor.empty() : tensor<64xi8>
  %t6 = host.launch @step5(%t5) into %e6 : (tensor<128xi8>) -> tensor<64xi8>
  return %t6 : tensor<64xi8>
}
