// Holds limiter/cuda_abi.h to NVIDIA's own headers, and the double to both.
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cstddef>
#include <fstream>
#include <map>
#include <regex>
#include <set>
#include <type_traits>

#include "limiter/cuda_abi.h"
#include "tests/built/built.h"
#include "tests/fakes/abi.h"

#if __has_include(<cudaTypedefs.h>)
#define __CUDA_API_VERSION_INTERNAL  // So that they declare every version, each under its own name.
#include <cudaTypedefs.h>
#endif

namespace bulkhead {

TEST(CudaDouble, ExportsEveryFunctionThatBulkheadCalls) {
  void* library = dlopen(built::File("fakes/libcuda.so.1").c_str(), RTLD_NOW);
  ASSERT_NE(library, nullptr) << dlerror();
#define BULKHEAD_EXPECT_EXPORTED(symbol, ...) \
  EXPECT_NE(dlsym(library, #symbol), nullptr) << #symbol;
  BULKHEAD_CUDA_FUNCTIONS(BULKHEAD_EXPECT_EXPORTED)
}

#if CUDA_VERSION < 13000

TEST(CudaAbi, MatchesTheRealHeader) {
  GTEST_SKIP() << "needs cuda.h from CUDA 13 or later; give CMake its folder as CUDA_INCLUDE_DIR";
}

#else

BULKHEAD_STANDS_FOR(cuda::Status, CUresult);
BULKHEAD_STANDS_FOR(cuda::Context, CUcontext);
BULKHEAD_STANDS_FOR(cuda::Stream, CUstream);
BULKHEAD_STANDS_FOR(cuda::Event, CUevent);
BULKHEAD_STANDS_FOR(cuda::Module, CUmodule);
BULKHEAD_STANDS_FOR(cuda::Function, CUfunction);
BULKHEAD_STANDS_FOR(cuda::Array, CUarray);
BULKHEAD_STANDS_FOR(cuda::Array, CUmipmappedArray);
BULKHEAD_STANDS_FOR(cuda::Pool, CUmemoryPool);
BULKHEAD_STANDS_FOR(cuda::Graph, CUgraph);
BULKHEAD_STANDS_FOR(cuda::GraphNode, CUgraphNode);
BULKHEAD_STANDS_FOR(cuda::Executable, CUgraphExec);
BULKHEAD_STANDS_FOR(cuda::Attribute, CUdevice_attribute);
BULKHEAD_STANDS_FOR(cuda::PoolAttribute, CUmemPool_attribute);
BULKHEAD_STANDS_FOR(cuda::GraphAttribute, CUgraphMem_attribute);
BULKHEAD_STANDS_FOR(cuda::CaptureMode, CUstreamCaptureMode);
BULKHEAD_STANDS_FOR(cuda::Capture, CUstreamCaptureStatus);
BULKHEAD_STANDS_FOR(cuda::Lookup, CUdriverProcAddressQueryResult);
BULKHEAD_STANDS_FOR(cuda::MemoryKind, CUmemAllocationType);
BULKHEAD_STANDS_FOR(cuda::Location, CUmemLocation);
BULKHEAD_STANDS_FOR(cuda::Uuid, CUuuid);
BULKHEAD_STANDS_FOR(cuda::FlatShape, CUDA_ARRAY_DESCRIPTOR);
BULKHEAD_STANDS_FOR(cuda::Shape, CUDA_ARRAY3D_DESCRIPTOR);
BULKHEAD_STANDS_FOR(cuda::PhysicalProperties, CUmemAllocationProp);
BULKHEAD_STANDS_FOR(cuda::PoolProperties, CUmemPoolProps);
BULKHEAD_STANDS_FOR(cuda::AllocationNode, CUDA_MEM_ALLOC_NODE_PARAMS);
BULKHEAD_STANDS_FOR(cuda::NodeParameters, CUgraphNodeParams);
BULKHEAD_STANDS_FOR(cuda::LaunchConfig, CUlaunchConfig);
// These are only passed on.
BULKHEAD_PASSES_FOR(void, CUexecAffinityParam);
BULKHEAD_PASSES_FOR(void, CUctxCreateParams);
BULKHEAD_PASSES_FOR(void, CUgraphEdgeData);

TEST(CudaAbi, FunctionsHaveTheRealSignatures){
#define BULKHEAD_EXPECT_SIGNATURE(symbol, since, ...) \
  EXPECT_TRUE((std::is_same_v<OursT<decltype(symbol)>, cuda::Status(__VA_ARGS__)>)) << #symbol;
    BULKHEAD_CUDA_FUNCTIONS(BULKHEAD_EXPECT_SIGNATURE)}

#define BULKHEAD_FIELD(ours, field, theirs, their_field) \
  {#ours "::" #field, offsetof(cuda::ours, field), offsetof(theirs, their_field)}

TEST(CudaAbi, FieldsLieWhereTheRealOnesDo) {
  ExpectAll({
      BULKHEAD_FIELD(FlatShape, height, CUDA_ARRAY_DESCRIPTOR, Height),
      BULKHEAD_FIELD(FlatShape, format, CUDA_ARRAY_DESCRIPTOR, Format),
      BULKHEAD_FIELD(FlatShape, channels, CUDA_ARRAY_DESCRIPTOR, NumChannels),
      BULKHEAD_FIELD(Shape, depth, CUDA_ARRAY3D_DESCRIPTOR, Depth),
      BULKHEAD_FIELD(Shape, format, CUDA_ARRAY3D_DESCRIPTOR, Format),
      BULKHEAD_FIELD(Shape, channels, CUDA_ARRAY3D_DESCRIPTOR, NumChannels),
      BULKHEAD_FIELD(Shape, flags, CUDA_ARRAY3D_DESCRIPTOR, Flags),
      BULKHEAD_FIELD(Location, id, CUmemLocation, id),
      BULKHEAD_FIELD(PhysicalProperties, location, CUmemAllocationProp, location),
      BULKHEAD_FIELD(PoolProperties, location, CUmemPoolProps, location),
      BULKHEAD_FIELD(AllocationNode, bytes, CUDA_MEM_ALLOC_NODE_PARAMS, bytesize),
      BULKHEAD_FIELD(AllocationNode, bytes, CUDA_MEM_ALLOC_NODE_PARAMS_v2, bytesize),
      BULKHEAD_FIELD(AllocationNode, address, CUDA_MEM_ALLOC_NODE_PARAMS, dptr),
      BULKHEAD_FIELD(NodeParameters, allocation, CUgraphNodeParams, alloc),
      BULKHEAD_FIELD(LaunchConfig, stream, CUlaunchConfig, hStream),
  });
}

#define BULKHEAD_VALUE(ours, theirs) \
  {#ours, static_cast<unsigned long long>(cuda::ours), static_cast<unsigned long long>(theirs)}

TEST(CudaAbi, ConstantsHaveTheRealValues) {
  ExpectAll({
      BULKHEAD_VALUE(Status::kInvalidValue, CUDA_ERROR_INVALID_VALUE),
      BULKHEAD_VALUE(Status::kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY),
      BULKHEAD_VALUE(Status::kNotInitialized, CUDA_ERROR_NOT_INITIALIZED),
      BULKHEAD_VALUE(Status::kNoDevice, CUDA_ERROR_NO_DEVICE),
      BULKHEAD_VALUE(Status::kInvalidDevice, CUDA_ERROR_INVALID_DEVICE),
      BULKHEAD_VALUE(Status::kInvalidContext, CUDA_ERROR_INVALID_CONTEXT),
      BULKHEAD_VALUE(Status::kIllegalState, CUDA_ERROR_ILLEGAL_STATE),
      BULKHEAD_VALUE(Status::kNotFound, CUDA_ERROR_NOT_FOUND),
      BULKHEAD_VALUE(Status::kNotReady, CUDA_ERROR_NOT_READY),
      BULKHEAD_VALUE(Status::kIllegalAddress, CUDA_ERROR_ILLEGAL_ADDRESS),
      BULKHEAD_VALUE(Status::kNotPermitted, CUDA_ERROR_NOT_PERMITTED),
      BULKHEAD_VALUE(Status::kNotSupported, CUDA_ERROR_NOT_SUPPORTED),
      BULKHEAD_VALUE(Status::kMpsConnectionFailed, CUDA_ERROR_MPS_CONNECTION_FAILED),
      BULKHEAD_VALUE(Status::kMpsServerNotReady, CUDA_ERROR_MPS_SERVER_NOT_READY),
      BULKHEAD_VALUE(Status::kMpsClientTerminated, CUDA_ERROR_MPS_CLIENT_TERMINATED),
      BULKHEAD_VALUE(Status::kCaptureUnsupported, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED),
      BULKHEAD_VALUE(Status::kCaptureInvalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED),
      BULKHEAD_VALUE(Attribute::kProcessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      BULKHEAD_VALUE(Attribute::kThreadsPerProcessor,
                     CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
      BULKHEAD_VALUE(Attribute::kMpsEnabled, CU_DEVICE_ATTRIBUTE_MPS_ENABLED),
      BULKHEAD_VALUE(PoolAttribute::kReserved, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT),
      BULKHEAD_VALUE(PoolAttribute::kUsed, CU_MEMPOOL_ATTR_USED_MEM_CURRENT),
      BULKHEAD_VALUE(GraphAttribute::kUsed, CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT),
      BULKHEAD_VALUE(GraphAttribute::kReserved, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT),
      BULKHEAD_VALUE(CaptureMode::kGlobal, CU_STREAM_CAPTURE_MODE_GLOBAL),
      BULKHEAD_VALUE(CaptureMode::kRelaxed, CU_STREAM_CAPTURE_MODE_RELAXED),
      BULKHEAD_VALUE(Capture::kActive, CU_STREAM_CAPTURE_STATUS_ACTIVE),
      BULKHEAD_VALUE(Capture::kInvalidated, CU_STREAM_CAPTURE_STATUS_INVALIDATED),
      BULKHEAD_VALUE(Lookup::kUnknownSymbol, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND),
      BULKHEAD_VALUE(Lookup::kVersionTooLow, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT),
      BULKHEAD_VALUE(Place::kDevice, CU_MEM_LOCATION_TYPE_DEVICE),
      BULKHEAD_VALUE(Place::kHostNuma, CU_MEM_LOCATION_TYPE_HOST_NUMA),
      BULKHEAD_VALUE(kLegacyStream, reinterpret_cast<std::uintptr_t>(CU_STREAM_LEGACY)),
      BULKHEAD_VALUE(kPerThreadStream, reinterpret_cast<std::uintptr_t>(CU_STREAM_PER_THREAD)),
      BULKHEAD_VALUE(kLookUpPerThread, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM),
      BULKHEAD_VALUE(MemoryKind::kPinned, CU_MEM_ALLOCATION_TYPE_PINNED),
      BULKHEAD_VALUE(MemoryKind::kManaged, CU_MEM_ALLOCATION_TYPE_MANAGED),
      BULKHEAD_VALUE(Place::kNone, CU_MEM_LOCATION_TYPE_NONE),
      BULKHEAD_VALUE(kAttachGlobal, CU_MEM_ATTACH_GLOBAL),
      BULKHEAD_VALUE(kEventWithoutTiming, CU_EVENT_DISABLE_TIMING),
      BULKHEAD_VALUE(kNonBlockingStream, CU_STREAM_NON_BLOCKING),
      BULKHEAD_VALUE(kAllocationNode, CU_GRAPH_NODE_TYPE_MEM_ALLOC),
      BULKHEAD_VALUE(kFloatFormat, CU_AD_FORMAT_FLOAT),
      BULKHEAD_VALUE(kLayeredArray, CUDA_ARRAY3D_LAYERED),
      BULKHEAD_VALUE(kCubemapArray, CUDA_ARRAY3D_CUBEMAP),
      BULKHEAD_VALUE(kSparseArray, CUDA_ARRAY3D_SPARSE),
      BULKHEAD_VALUE(kDeferredArray, CUDA_ARRAY3D_DEFERRED_MAPPING),
  });
}

// Each version of a function has a type there, named for the CUDA that brought it.
TEST(CudaAbi, FunctionsCameWithTheVersionsStatedAndNoLaterOneIsUnhooked) {
  std::map<std::string, std::set<int> > theirs;
  std::ifstream header(BULKHEAD_CUDA_TYPEDEFS);
  const std::regex type(R"(\*PFN_(cu[A-Za-z0-9]+)_v(\d+)(_ptsz)?\))");
  std::smatch match;
  for (std::string line; std::getline(header, line);) {
    if (std::regex_search(line, match, type))
      theirs[match.str(1) + match.str(3)].insert(std::stoi(match[2]));
  }
  const auto family = [](const std::string& symbol) {
    return symbol.substr(0, symbol.find('_')) + (symbol.ends_with("_ptsz") ? "_ptsz" : "");
  };
#define BULKHEAD_EXPECT_SINCE(symbol, since, ...) \
  EXPECT_TRUE(theirs[family(#symbol)].contains(since)) << #symbol;
  BULKHEAD_CUDA_FUNCTIONS(BULKHEAD_EXPECT_SINCE)

  std::map<std::string, int> newest;
#define BULKHEAD_NOTE(symbol, since, ...) newest[family(#symbol)] = since;
  BULKHEAD_CUDA_HOOKED(BULKHEAD_NOTE)
  for (const auto& [name, since] : newest) {
    EXPECT_EQ(since, *theirs[name].rbegin()) << name;
    EXPECT_EQ(theirs.contains(name + "_ptsz"), newest.contains(name + "_ptsz")) << name;
  }
}

#endif

}  // namespace bulkhead
