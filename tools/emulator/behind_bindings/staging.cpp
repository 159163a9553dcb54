// Plays a GPU framework around the real bindings: moves a call's arrays from host memory to the
// emulator's device and back, and gives XLA's CUDA handler the stream and device that it asks for.
#include <emulator.h>

#include <string>
#include <vector>

#include "call.h"
#include "xla/ffi/api/c_api.h"

namespace {

// Not device 0, so that a kernel which forgets to select its device is caught.
constexpr int kDevice = 1;

enum Role { kInput, kResult, kScratch };

struct Staged {
  void *host, *device;
  size_t bytes;
  int role;
};
thread_local std::vector<Staged> staged;
bool misaligned = false;
XLA_FFI_Handler* cuda_handler = nullptr;

size_t element_bytes(XLA_FFI_DataType dtype) {
  if (dtype == XLA_FFI_DataType_U8 || dtype == XLA_FFI_DataType_PRED) return 1;
  if (dtype == XLA_FFI_DataType_F16 || dtype == XLA_FFI_DataType_BF16) return 2;
  return dtype == XLA_FFI_DataType_F64 || dtype == XLA_FFI_DataType_S64 ? 8 : 4;
}

}  // namespace

void xgnn::count_run(std::string_view, std::string_view) {}

#pragma GCC visibility push(default)
extern "C" {

// Summed over the calls: the scratch memory that they were given, and how far into it they wrote.
size_t emulated_scratch_given = 0, emulated_scratch_used = 0;

int emulated_device() { return kDevice; }

// Whether arrays start one element past a 16-byte boundary, as a slice may.
void emulated_misalign(bool on) { misaligned = on; }

void* emulated_stage(void* host, size_t count, size_t element, int role) {
  void* device = emulator_allocate(kDevice, count * element, misaligned ? element : 0);
  if (role == kInput) emulator_upload(device, host, count * element);
  staged.push_back({host, device, count * element, role});
  return device;
}

// Copies the results back if the call succeeded, and returns the emulator's fault or null.
const char* emulated_finish(bool succeeded) {
  for (const Staged& array : staged) {
    if (array.role == kResult && succeeded)
      emulator_download(array.host, array.device, array.bytes);
    if (array.role == kScratch) {
      emulated_scratch_given += array.bytes;
      emulated_scratch_used += emulator_reach(array.device, array.bytes);
    }
    emulator_free(array.device);
  }
  staged.clear();
  return emulator_take_fault();
}

void emulated_wrap(XLA_FFI_Handler* handler) { cuda_handler = handler; }

XLA_FFI_Error* emulated_handler(XLA_FFI_CallFrame* original) {
  if (original->extension_start) return cuda_handler(original);  // XLA is asking for metadata

  XLA_FFI_Api api = *original->api;
  api.XLA_FFI_Stream_Get = [](XLA_FFI_Stream_Get_Args* args) -> XLA_FFI_Error* {
    args->stream = emulator_stream(kDevice);
    return nullptr;
  };
  api.XLA_FFI_DeviceOrdinal_Get = [](XLA_FFI_DeviceOrdinal_Get_Args* args) -> XLA_FFI_Error* {
    args->device_ordinal = kDevice;
    return nullptr;
  };

  const int64_t inputs = original->args.size, all = inputs + original->rets.size;
  std::vector<XLA_FFI_Buffer> buffers(all);
  std::vector<void*> pointers(all);
  for (int64_t i = 0; i < all; ++i) {
    XLA_FFI_Buffer& buffer = buffers[i] = *static_cast<XLA_FFI_Buffer*>(
        i < inputs ? original->args.args[i] : original->rets.rets[i - inputs]);
    size_t count = 1;
    for (int64_t axis = 0; axis < buffer.rank; ++axis) count *= buffer.dims[axis];
    const Role role = i < inputs ? kInput : i + 1 < all ? kResult : kScratch;
    buffer.data = emulated_stage(buffer.data, count, element_bytes(buffer.dtype), role);
    pointers[i] = &buffer;
  }
  XLA_FFI_CallFrame frame = *original;
  frame.api = &api;
  frame.args.args = pointers.data();
  frame.rets.rets = pointers.data() + inputs;

  XLA_FFI_Error* error = cuda_handler(&frame);
  const char* fault = emulated_finish(!error);
  if (!fault) return error;
  const std::string message = std::string("emulator: ") + fault;
  XLA_FFI_Error_Create_Args args{XLA_FFI_Error_Create_Args_STRUCT_SIZE, nullptr, message.c_str(),
                                 XLA_FFI_Error_Code_INTERNAL};
  return api.XLA_FFI_Error_Create(&args);
}
}
#pragma GCC visibility pop
