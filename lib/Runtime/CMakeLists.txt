add_library(HeadraceRuntimeObjects OBJECT
  BlockCache.cpp Cluster.cpp ClusterCalls.cpp Context.cpp Cuda.cpp DeviceRun.cpp Gpu.cpp Mpi.cpp
  Program.cpp RingReduction.cpp Scheduler.cpp Session.cpp ThreadPool.cpp Variable.cpp)
target_include_directories(HeadraceRuntimeObjects PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(HeadraceRuntimeObjects PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

add_library(HeadraceRuntime STATIC)
add_library(HeadraceRuntimeShared SHARED)
foreach(library HeadraceRuntime HeadraceRuntimeShared)
  target_link_libraries(${library} PUBLIC $<BUILD_INTERFACE:HeadraceRuntimeObjects>)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME headrace_runtime)
endforeach()
