// Checks the ranks, tags and buffers of point-to-point calls.
#pragma once

#include <optional>

#include "api/progress.hpp"
#include "api/type_handle.hpp"
#include "base/check.hpp"
#include "comm/communicator.hpp"

namespace weft::api {

// For a communicator or a window. Returns false for MPI_PROC_NULL.
[[gnu::always_inline]] inline bool is_process(const auto& comm, int rank, const char* name) {
  if (static_cast<unsigned>(rank) < static_cast<unsigned>(comm.size())) [[likely]]
    return true;
  if (rank != MPI_PROC_NULL)
    fail(ErrorClass::rank, "{} is {}, but the ranks are 0 to {}", name, rank, comm.size() - 1);
  return false;
}

// False for an invalid rank, MPI_PROC_NULL, and any rank of a revoked communicator.
[[gnu::always_inline]] inline bool is_addressable(const Communicator& comm, int rank) {
  return static_cast<unsigned>(rank) < static_cast<unsigned>(comm.get_addressable_size());
}

// For MPI_PROC_NULL, which has no request that could find the error.
inline std::nullopt_t require_unrevoked(const Communicator& comm) {
  if (comm.get_addressable_size() == 0) fail(ErrorClass::revoked, "comm has been revoked");
  return std::nullopt;
}

template <class Address>
[[gnu::always_inline]] inline Address mark_revoked(Address address) {
  address.is_revoked = true;
  return address;
}

// Every int that is not negative is a tag.
[[gnu::always_inline]] inline int checked_tag(int tag, const char* name = "tag") {
  if (tag < 0) [[unlikely]]
    fail(ErrorClass::tag, "{} is {}, which is negative", name, tag);
  return tag;
}

[[gnu::always_inline]] inline int checked_receive_tag(int tag) {
  return tag == MPI_ANY_TAG ? any_tag : checked_tag(tag);
}

// These two return nullopt for MPI_PROC_NULL.
[[gnu::always_inline]] inline std::optional<SendAddress> get_send_address(const Communicator& comm, int dest,
                                                                          int tag) {
  checked_tag(tag);
  if (is_addressable(comm, dest)) [[likely]]
    return comm.to(dest, tag);
  if (!is_process(comm, dest, "dest")) return require_unrevoked(comm);
  return mark_revoked(comm.to(dest, tag));
}

[[gnu::always_inline]] inline std::optional<ReceiveSpec> get_receive_spec(const Communicator& comm,
                                                                          int source, int tag) {
  tag = checked_receive_tag(tag);
  if (source == MPI_ANY_SOURCE) return comm.from(any_source, tag);
  if (is_addressable(comm, source)) [[likely]]
    return comm.from(source, tag);
  if (!is_process(comm, source, "source")) return require_unrevoked(comm);
  return mark_revoked(comm.from(source, tag));
}

[[gnu::cold, gnu::noinline]] inline void report_in_place(const char* name) {
  report_tolerated("{}: {} is MPI_IN_PLACE", get_progress().call_name, name);
}

// The buffer of a message to or from `rank`. MPI_IN_PLACE is tolerated with MPI_PROC_NULL, which ignores it.
[[gnu::always_inline]] inline Buffer make_message_buffer(const void* address, Count count,
                                                         const Datatype& type, int rank,
                                                         const char* name = "buf") {
  if (address == MPI_IN_PLACE && rank == MPI_PROC_NULL) [[unlikely]] {
    report_in_place(name);
    count = 0;
  }
  return make_buffer(address, count, type, name);
}

}  // namespace weft::api
