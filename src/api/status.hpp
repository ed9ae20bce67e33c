// Statuses in the user's memory.
#pragma once

#include "api/arguments.hpp"
#include "message/request.hpp"

namespace weft::api {

// Leaves MPI_ERROR alone, which only calls with several statuses set.
inline void store(MPI_Status& target, const Status& status) {
  target.MPI_SOURCE = status.source >= 0            ? status.source
                      : status.source == no_process ? MPI_PROC_NULL
                                                    : MPI_ANY_SOURCE;
  target.MPI_TAG = status.tag == any_tag ? MPI_ANY_TAG : status.tag;
  abi::store(target, status.size, status.cancelled);
}

// A status that the call fills in, unless it is MPI_STATUS_IGNORE.
class StatusSlot {
 public:
  StatusSlot(MPI_Status* pointer, const char* name)
      : pointer_(pointer == MPI_STATUS_IGNORE ? nullptr : require_non_null(pointer, name)) {}

  MPI_Status* get() const { return pointer_; }  // null if ignored
  void set(const Status& status) const {
    if (pointer_ != nullptr) store(*pointer_, status);
  }

  // The status is filled in even if the request fails.
  [[gnu::always_inline]] void wait_for(const Request& request) const {
    request.wait_until_done();
    set(request.get_status());
    request.rethrow_error();
  }

 private:
  MPI_Status* pointer_;
};

}  // namespace weft::api
