// The symbols that an object exports. Header.cpp declares them, and headrace-c/abi.h gives the
// layout of the descriptor.
#include "MachineCode.h"
#include "ObjectBuilder.h"
#include "headrace-c/abi.h"

namespace headrace {

namespace {

class Exporter {
public:
  Exporter(llvm::Module &module, StringRef name)
      : module(module), name(name), ir(module.getContext()) {}

  void addRun(const Signature &signature, llvm::Function *invoke) {
    size_t buffers = signature.inputs.size() + signature.outputs.size() +
                     llvm::count_if(signature.outputs, std::mem_fn(&TensorInfo::isAllocated));
    SmallVector<llvm::Type *> parameters{ir.getPtrTy()};
    parameters.append(signature.symbols.size(), ir.getInt64Ty());
    parameters.append(buffers, ir.getPtrTy());
    SmallVector<llvm::Value *> arguments =
        begin(signature.infix + "_run", ir.getInt32Ty(), parameters);
    llvm::Value *symbols = pack(ArrayRef(arguments).slice(1, signature.symbols.size()));
    ir.CreateRet(ir.CreateCall(
        invoke, {arguments[0], symbols, pack(ArrayRef(arguments).take_back(buffers))}));
    leaveUnoptimizedIfLong(ir.GetInsertBlock()->getParent());
  }

  /// `_workspace_size`, and `_output_shapes` if the caller needs it to size the outputs.
  void addMeasures(const Signature &signature, llvm::Function *measure) {
    SmallVector<RankedTensorType> measured;
    int64_t words = 1;
    for (const TensorInfo &output : signature.outputs) {
      if (!output.isAllocated && !output.type.hasStaticShape()) {
        measured.push_back(output.type);
        words += static_cast<int64_t>(output.type.getNumDynamicDims());
      }
    }
    llvm::Value *sizes = nullptr;
    auto beginMeasured = [&](StringRef suffix, size_t results) {
      SmallVector<llvm::Type *> parameters(signature.symbols.size(), ir.getInt64Ty());
      parameters.append(results, ir.getPtrTy());
      SmallVector<llvm::Value *> arguments =
          begin(signature.infix + suffix, ir.getInt32Ty(), parameters);
      sizes = ir.CreateAlloca(ir.getInt64Ty(), ir.getInt64(words));
      llvm::Value *status =
          ir.CreateCall(measure, {pack(ArrayRef(arguments).drop_back(results)), sizes});
      llvm::BasicBlock *failed = addBlock(), *succeeded = addBlock();
      ir.CreateCondBr(ir.CreateIsNull(status), succeeded, failed);
      ir.SetInsertPoint(failed);
      ir.CreateRet(status);
      ir.SetInsertPoint(succeeded);
      return llvm::to_vector(ArrayRef(arguments).take_back(results));
    };
    uint64_t next = 0;
    auto readNext = [&] { return ir.CreateLoad(ir.getInt64Ty(), getWord(sizes, next++)); };

    llvm::Value *bytes = beginMeasured("_workspace_size", 1).front();
    llvm::Value *size = readNext();
    llvm::Value *narrowed = ir.CreateTrunc(size, ir.getIntPtrTy(module.getDataLayout()));
    ir.CreateStore(narrowed, bytes);
    llvm::Value *fits = ir.CreateICmpEQ(ir.CreateSExt(narrowed, size->getType()), size);
    ir.CreateRet(
        ir.CreateSelect(fits, ir.getInt32(HEADRACE_OK), ir.getInt32(HEADRACE_OUT_OF_MEMORY)));
    if (measured.empty())
      return;
    for (auto [type, shape] :
         llvm::zip(measured, beginMeasured("_output_shapes", measured.size()))) {
      for (auto [axis, size] : llvm::enumerate(type.getShape())) {
        llvm::Value *value = ir.getInt64(size);
        ir.CreateStore(ShapedType::isDynamic(size) ? readNext() : value, getWord(shape, axis));
      }
    }
    ir.CreateRet(ir.getInt32(HEADRACE_OK));
  }

  llvm::Function *addError(ArrayRef<std::string> faults) {
    SmallVector<llvm::Constant *> messages(HEADRACE_FIRST_FAULT + faults.size() + 1,
                                           text("unknown status"));
    messages[HEADRACE_OK] = text("no error");
    messages[HEADRACE_OUT_OF_MEMORY] = text("out of memory");
    messages[HEADRACE_INVALID_CONTEXT] = text("the context's size or abi_version is not valid");
    messages[HEADRACE_INVALID_WORKSPACE] =
        text("the context's workspace is too small or not aligned to 64 bytes");
    messages[HEADRACE_UNSUPPORTED_CPU] =
        text("this processor lacks instructions that the model was compiled for; see --cpu");
    messages[HEADRACE_CANCELLED] = text("the run was cancelled");
    messages[HEADRACE_NO_SESSION] =
        text("the model has variables, so it needs the context of a session that it was added to");
    messages[HEADRACE_NO_DEVICE] =
        text("the model is for a GPU, so it needs a context from headrace_context_create_cuda");
    messages[HEADRACE_DEVICE_ERROR] =
        text("the GPU or its driver failed; headrace_last_error says how");
    for (auto [i, fault] : llvm::enumerate(faults))
      messages[HEADRACE_FIRST_FAULT + i] = text(fault);
    llvm::Value *status = begin("_error", ir.getPtrTy(), ir.getInt32Ty()).front();
    llvm::Value *index =
        ir.CreateBinaryIntrinsic(llvm::Intrinsic::umin, status, ir.getInt32(messages.size() - 1));
    ir.CreateRet(
        ir.CreateLoad(ir.getPtrTy(), ir.CreateGEP(ir.getPtrTy(), record(messages), index)));
    return ir.GetInsertBlock()->getParent();
  }

  llvm::Constant *describeEntry(const Signature &signature, llvm::Function *invoke,
                                llvm::Function *measure) {
    auto describeAll = [&](ArrayRef<TensorInfo> tensors) {
      return record(
          llvm::map_to_vector(tensors, [&](const TensorInfo &tensor) { return describe(tensor); }));
    };
    auto symbols =
        llvm::map_to_vector(signature.symbols, [&](StringRef symbol) { return text(symbol); });
    return record({text(signature.name), invoke, measure, ir.getInt64(symbols.size()),
                   record(symbols), ir.getInt64(signature.inputs.size()),
                   describeAll(signature.inputs), ir.getInt64(signature.outputs.size()),
                   describeAll(signature.outputs)});
  }

  llvm::Constant *describeVariable(const TensorInfo &variable, llvm::Constant *initialValue) {
    Type element = variable.type.getElementType();
    return record({text(variable.name), text(dfg::getTypeName(element)),
                   ir.getInt64(variable.type.getRank()), describeShape(variable),
                   ir.getInt64(variable.type.getNumElements() * dfg::getByteWidth(element)),
                   initialValue});
  }

  llvm::Constant *describeProgram(const std::optional<DeviceCode> &code) {
    if (!code)
      return llvm::ConstantPointerNull::get(ir.getPtrTy());
    SmallVector<llvm::Constant *> cubins, kernels;
    for (const auto &[capability, image] : code->cubins) {
      llvm::GlobalVariable *bytes = ir.CreateGlobalString(image->getBuffer(), "cubin.", 0, &module);
      bytes->setAlignment(llvm::Align(HEADRACE_ALIGNMENT));
      cubins.push_back(record({ir.getInt64(capability), bytes}));
    }
    for (auto kernel : code->kernels.getAsRange<DictionaryAttr>()) {
      auto number = [&](StringRef key) {
        return ir.getInt64(kernel.getAs<IntegerAttr>(key).getInt());
      };
      kernels.push_back(record({text(kernel.getAs<StringAttr>("name")), number("threads"),
                                number("shared_bytes"), number("words")}));
    }
    return record({text(code->key), text(code->ptx), ir.getInt64(cubins.size()), record(cubins),
                   ir.getInt64(kernels.size()), record(kernels)});
  }

  llvm::GlobalVariable *addDescriptor(llvm::Function *error, ArrayRef<llvm::Constant *> entries,
                                      ArrayRef<llvm::Constant *> variables,
                                      llvm::Constant *program) {
    SmallVector<llvm::Constant *> fields{ir.getInt64(HEADRACE_ABI_VERSION),
                                         error,
                                         ir.getInt64(entries.size()),
                                         record(entries),
                                         ir.getInt64(variables.size()),
                                         record(variables),
                                         program};
    // The code uses a copy, for which another library's symbol of the same name cannot stand in.
    if (llvm::GlobalVariable *used = module.getNamedGlobal("headrace.model")) {
      used->replaceAllUsesWith(record(fields));
      used->eraseFromParent();
    }
    llvm::GlobalVariable *model = record(fields);
    model->setName(name + "_model");
    model->setLinkage(llvm::GlobalValue::ExternalLinkage);
    model->setDSOLocal(false);
    return model;
  }

private:
  llvm::BasicBlock *addBlock() {
    return llvm::BasicBlock::Create(module.getContext(), "", ir.GetInsertBlock()->getParent());
  }

  SmallVector<llvm::Value *> begin(const Twine &suffix, llvm::Type *result,
                                   ArrayRef<llvm::Type *> parameters) {
    auto *function =
        llvm::Function::Create(llvm::FunctionType::get(result, parameters, false),
                               llvm::GlobalValue::ExternalLinkage, name + suffix, module);
    ir.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", function));
    return llvm::to_vector_of<llvm::Value *>(llvm::make_pointer_range(function->args()));
  }

  llvm::Value *getWord(llvm::Value *array, uint64_t position) {
    return ir.CreateConstGEP1_64(ir.getInt64Ty(), array, position);
  }

  /// A C array of sizes, or of pointers.
  llvm::Value *pack(ArrayRef<llvm::Value *> values) {
    llvm::Value *array = ir.CreateAlloca(ir.getInt64Ty(), ir.getInt64(values.size() + 1));
    for (auto [i, value] : llvm::enumerate(values))
      ir.CreateStore(value, ir.CreateConstGEP1_64(value->getType(), array, i));
    return array;
  }

  llvm::Constant *text(StringRef contents) {
    return ir.CreateGlobalString(contents, "text.", 0, &module);
  }

  /// A struct or an array, laid out as the target's C compiler would.
  llvm::GlobalVariable *record(ArrayRef<llvm::Constant *> fields) {
    llvm::Constant *value = llvm::ConstantStruct::getAnon(module.getContext(), fields);
    auto *global = new llvm::GlobalVariable(module, value->getType(), /*isConstant=*/true,
                                            llvm::GlobalValue::PrivateLinkage, value, "record.");
    global->setAlignment(llvm::Align(8));
    return global;
  }

  llvm::Constant *describeShape(const TensorInfo &tensor) {
    SmallVector<llvm::Constant *> shape;
    const auto *symbol = tensor.symbols.begin();
    for (int64_t size : tensor.type.getShape()) {
      if (ShapedType::isDynamic(size))
        size = tensor.symbols.empty() ? HEADRACE_DYNAMIC_SIZE
                                      : HEADRACE_SYMBOLIC_SIZE(static_cast<int64_t>(*symbol++));
      shape.push_back(ir.getInt64(size));
    }
    return record(shape);
  }

  llvm::Constant *describe(const TensorInfo &tensor) {
    return record({text(tensor.name), text(dfg::getTypeName(tensor.type.getElementType())),
                   ir.getInt64(tensor.type.getRank()), describeShape(tensor),
                   ir.getInt64(tensor.isAllocated ? 1 : 0), text(tensor.alias)});
  }

  llvm::Module &module;
  StringRef name;
  llvm::IRBuilder<> ir;
};

} // namespace

void addExports(llvm::Module &module, const Compiled &compiled, const ObjectParts &parts,
                const CompileOptions &options) {
  Exporter exporter(module, options.name);
  SmallVector<llvm::Constant *> entries, variables;
  for (auto [signature, variants] : llvm::zip(compiled.entries, parts.variants)) {
    llvm::Function *invoke = addDispatcher(module, variants, &Variant::invoke);
    llvm::Function *measure = addDispatcher(module, variants, &Variant::measure);
    exporter.addRun(signature, invoke);
    exporter.addMeasures(signature, measure);
    entries.push_back(exporter.describeEntry(signature, invoke, measure));
  }
  for (auto [variable, initialValue] : llvm::zip(compiled.variables, parts.initialValues))
    variables.push_back(exporter.describeVariable(variable, initialValue));
  llvm::GlobalVariable *model =
      exporter.addDescriptor(exporter.addError(parts.faults), entries, variables,
                             exporter.describeProgram(parts.deviceCode));
  if (options.isDefaultModel && options.name != "headrace_default")
    llvm::GlobalAlias::create("headrace_default_model", model);
}

} // namespace headrace
