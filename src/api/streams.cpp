// Streams and their communicators. The enqueue calls are beside their ordinary forms.
#include "api/streams.hpp"

#include <array>
#include <bit>
#include <charconv>

#include "api/communicators.hpp"
#include "api/entry.hpp"
#include "device/classify.hpp"

namespace weft::api {

StreamQueue& get_stream_queue(const Communicator& comm) {
  if (!comm.stream_queue)
    fail(ErrorClass::comm, "comm has no GPU stream: create it with MPIX_Stream_comm_create");
  return *comm.stream_queue;
}

#ifdef MPIX_STREAM_NULL
namespace {

struct StreamHandle {
  device::Accelerator* accelerator = nullptr;  // null for a stream without a type
  void* cuda_stream = nullptr;
};
constinit NoDestructor<IdTable<StreamHandle, std::uint32_t, 30>> stream_handles;

StreamHandle& get_stream_handle(MPIX_Stream stream) {
  StreamHandle* found = stream_handles->find(stream);
  if (found == nullptr) fail(ErrorClass::arg, "stream is {:#x}, which is not a valid stream", stream);
  return *found;
}

void* parse_cuda_stream(std::string_view digits) {
  std::array<unsigned char, sizeof(void*)> bytes{};
  bool is_valid = digits.size() == 2 * bytes.size();
  for (size_t i = 0; is_valid && i < bytes.size(); ++i)
    is_valid = std::from_chars(&digits[2 * i], &digits[2 * i] + 2, bytes[i], 16).ptr == &digits[2 * i] + 2;
  if (!is_valid)
    fail(ErrorClass::info_value, "the info key 'value' is '{}', not a cudaStream_t from MPIX_Info_set_hex",
         digits);
  return std::bit_cast<void*>(bytes);
}

void Stream_create(const Info* info, MPIX_Stream* stream) {
  require_non_null(stream, "stream");
  const HintReader hints(info);
  auto handle = std::make_unique<StreamHandle>();
  if (const auto type = hints.get_string("type")) {
    if (*type != "cudaStream_t")
      fail(ErrorClass::info_value, "the info key 'type' is '{}', but only 'cudaStream_t' is supported",
           *type);
    handle->cuda_stream = parse_cuda_stream(hints.get_string("value").value_or(""));
    if (!device::cuda_driver_watch.is_loaded())
      fail(ErrorClass::other, "info names a CUDA stream, but the process has not loaded the CUDA driver");
    handle->accelerator = &device::load_accelerator("info", "names a CUDA stream");
  }
  *stream = static_cast<MPIX_Stream>(stream_handles->insert(handle.get()));
  std::ignore = handle.release();
}

void Stream_free(MPIX_Stream* stream) {
  delete &get_stream_handle(*require_non_null(stream, "stream"));
  stream_handles->erase(std::exchange(*stream, MPIX_STREAM_NULL));
}

void Stream_comm_create(Communicator& comm, MPIX_Stream stream, HandleSlot<Communicator> newcomm) {
  const StreamHandle handle = stream != MPIX_STREAM_NULL ? get_stream_handle(stream) : StreamHandle();
  const Ref<Communicator> created = inherit_from(comm, comm.clone(), nullptr);
  if (handle.accelerator != nullptr)
    created->stream_queue =
        make<StreamQueue>(created->get_progress(), *handle.accelerator, handle.cuda_stream);
  newcomm.set(created);
}

}  // namespace
#endif
}  // namespace weft::api

#include "entries/streams.inc"
