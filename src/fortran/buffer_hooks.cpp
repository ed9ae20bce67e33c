// This file is part of libmpi, in the ABIs in which a Fortran handle is an id.
#include "fortran/buffer_hooks.hpp"

#include <cstdlib>
#include <memory>
#include <vector>

#include "api/entry.hpp"
#include "api/request.hpp"
#include "api/type_handle.hpp"
#include "message/composite_request.hpp"

namespace weft::fortran {
namespace {

using namespace api;

class StagedRequest final : public CompositeRequest {
 public:
  StagedRequest(Request& inner, std::unique_ptr<Staging> staging)
      : CompositeRequest(inner.get_progress()), staging_(std::move(staging)) {
    persistent = inner.persistent;
    active = inner.active;
    add(&inner);
    if (!active) return;
    reopen();
    if (inner.is_done()) finish();
  }

 private:
  void begin() override {
    staging_->copy_in();
    CompositeRequest::begin();
  }
  void finish() override {
    staging_->copy_out();
    CompositeRequest::finish();
  }

  std::unique_ptr<Staging> staging_;
};

struct DeferredBlock {
  bool is_in_use() const {
    // A persistent request can be restarted until it is freed.
    if (request) return !request->is_done() || (request->persistent && request->handle != 0);
    const auto id = static_cast<Id>(read.handle);
    return Registry<Kind::win>::find(id) != nullptr || Registry<Kind::file>::find(id) != nullptr;
  }

  PendingRead read;
  Ref<Request> request;  // null for an operation that a synchronization call completes
  ContextPin pin = request ? ContextPin(request->get_progress()) : ContextPin();
};

NoDestructor<std::vector<DeferredBlock>> deferred_blocks;
constexpr std::size_t min_amortized_scan = 64;

template <class Predicate>
void free_blocks(Predicate is_completed) {
  std::erase_if(deferred_blocks.value, [&](const DeferredBlock& block) {
    if (block.is_in_use() && !is_completed(block.read)) return false;
    std::free(block.read.buffer);
    return true;
  });
}

}  // namespace

bool MPIR_Fortran_defer_free(PendingRead read) {
  bool is_deferred = false;
  enter<Requires::nothing>("the deallocation of a Fortran buffer", {}, [&] {
    DeferredBlock block{read, Ref<Request>(find_object<Request>(abi::to_handle<MPI_Request>(read.handle)))};
    if (!block.is_in_use()) return;
    // Scanning only before the vector grows keeps the amortized cost constant.
    if (deferred_blocks->size() < min_amortized_scan ||
        deferred_blocks->size() == deferred_blocks->capacity())
      free_blocks([](const PendingRead&) { return false; });
    deferred_blocks->push_back(std::move(block));
    is_deferred = true;
  });
  return is_deferred;
}

bool MPIR_Fortran_free_deferred(int handle, int target) {
  bool has_blocks = true;
  enter<Requires::nothing>("the deallocation of a Fortran buffer", {}, [&] {
    free_blocks([&](const PendingRead& read) {
      return read.handle == handle && (target == all_targets || target == read.target);
    });
    has_blocks = !deferred_blocks->empty();
  });
  return has_blocks;
}

MPI_Datatype MPIR_Fortran_get_element_type(MPI_Datatype type) {
  MPI_Datatype element_type = MPI_DATATYPE_NULL;
  enter<Requires::nothing>("a Fortran kind check", {}, [&] {
    const TypeHandle* handle = find_object<TypeHandle>(type);
    if (handle == nullptr) return;
    const Description* description = &handle->type->get_description();
    while (description->oldtype != nullptr) description = &description->oldtype->get_description();
    if (description->combiner != Combiner::named) return;
    if (const TypeHandle* element = find_predefined_handle(description->named))
      element_type = get_handle<TypeHandle>(*element);
  });
  return element_type;
}

int MPIR_Fortran_reject_datatype(const char* call, HandleKind kind, int scope, const char* message) {
  return enter<Requires::nothing>(call, {static_cast<Kind>(kind), static_cast<Id>(scope)},
                                  [&] { fail(ErrorClass::type, "{}", message); });
}

int MPIR_Fortran_stage_request(int* request, Staging* staging) {
  std::unique_ptr<Staging> owned(staging);
  return enter<Requires::initialization>("a call with an array section", {}, [&] {
    auto handle = abi::to_handle<MPI_Request>(*request);
    const HandleSlot<Request> slot(&handle, "request");
    Request& inner = slot.get();
    const Ref<Request> outer = make<StagedRequest>(inner, std::move(owned));
    slot.release(inner);
    return_request(slot, outer, inner.scope.get());
    *request = abi::to_fortran_number(handle);
  });
}

int MPIR_Fortran_reject_buffer(const char* call, HandleKind kind, int scope, const char* name,
                               const char* reason) {
  static_assert(static_cast<Kind>(HandleKind::session) == Kind::session,
                "the first four are in the same order");
  return enter<Requires::nothing>(call, {static_cast<Kind>(kind), static_cast<Id>(scope)}, [&] {
    fail(ErrorClass::buffer, "{} is an array section {}", name, reason);
  });
}

}  // namespace weft::fortran
