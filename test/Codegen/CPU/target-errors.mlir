// RUN: not headrace-opt %s --cpu-emit-kernels="triple=powerpc64-linux-gnu cpu=generic" 2>&1 | FileCheck %s --check-prefix=TRIPLE
// RUN: not headrace-opt %s --cpu-emit-kernels="triple=aarch64-linux-gnu cpu=x86-64-v3" 2>&1 | FileCheck %s --check-prefix=CPU

// TRIPLE: error: target 'powerpc64-linux-gnu' is not supported
// CPU: error: 'x86-64-v3' is not a processor of target 'aarch64-unknown-linux-gnu'
module {}
