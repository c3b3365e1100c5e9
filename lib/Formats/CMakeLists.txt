protobuf_generate_cpp(proto_sources proto_headers
  ONNX/headrace_onnx.proto TensorFlow/headrace_graph.proto TensorFlow/headrace_saved.proto)
add_library(HeadraceProtos STATIC ${proto_sources})
target_include_directories(HeadraceProtos SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(HeadraceProtos PUBLIC protobuf::libprotobuf)
target_compile_options(HeadraceProtos PRIVATE -O1)

headrace_library(HeadraceFormats
  SOURCES
    Drawing/Dot.cpp
    Drawing/Drawing.cpp
    Drawing/Layers.cpp
    Drawing/Summary.cpp
    Drawing/Svg.cpp
    ForeignFiles.cpp
    Limits.cpp
    Literal.cpp
    Npy.cpp
    ONNX/ImportModel.cpp
    ONNX/Tensors.cpp
    ParseMessage.cpp
    Signatures.cpp
    TensorFlow/Attributes.cpp
    TensorFlow/Bundle.cpp
    TensorFlow/Checkpoint.cpp
    TensorFlow/EventFile.cpp
    TensorFlow/ExportGraph.cpp
    TensorFlow/ImportGraph.cpp
    TensorFlow/Library.cpp
    TensorFlow/Restore.cpp
    TensorFlow/SavedModel.cpp
    TensorFlow/Tensors.cpp
    TensorFlow/WriteCheckpoint.cpp
  LINK HeadraceDFGTransforms HeadraceHost HeadraceOpLibrary HeadraceProtos ${LEVELDB_LIBRARY})
target_include_directories(HeadraceFormats SYSTEM PRIVATE ${LEVELDB_INCLUDE_DIR})
headrace_embed(HeadraceFormats TensorFlow/OutputNames.txt)
