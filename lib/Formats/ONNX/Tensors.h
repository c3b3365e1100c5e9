#ifndef HEADRACE_LIB_FORMATS_ONNX_TENSORS_H
#define HEADRACE_LIB_FORMATS_ONNX_TENSORS_H

#include "headrace/Dialect/DFG/IR/DFG.h"
#include "headrace_onnx.pb.h"

namespace headrace::onnx {

/// External data is looked for beside `modelPath`. A type that core ops lack keeps no values.
Expected<ElementsAttr> importTensor(const Tensor &tensor, StringRef modelPath,
                                    MLIRContext *context);

} // namespace headrace::onnx

#endif
