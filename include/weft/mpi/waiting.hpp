// Wait, test and query functions for multiple requests.
#pragma once

#include <sched.h>
#include <weft/mpi/request.hpp>

#include <algorithm>
#include <iterator>

namespace weft::mpi {

struct Completion {
  std::size_t index;
  Status status;
};

// A range of requests or of futures.
template <class R>
concept Requests =
    std::ranges::forward_range<R> && std::convertible_to<std::ranges::range_reference_t<R>, Request&>;

namespace detail {

enum class Quantity { one, some };

// The active requests of one call.
class Batch {
 public:
  template <Requests R>
  explicit Batch(R& requests) {
    std::size_t index = 0;
    for (Request& request : requests) {
      if (request.active()) entries_.push_back({&request, index});
      ++index;
    }
  }

  // Completes requests that are done, and runs their continuations. Empty if none is active, or none is done
  // yet. A failure is thrown by a call that completes nothing else, so that no completion goes unreported.
  std::vector<Completion> complete(Quantity quantity, WaitMode mode) {
    while (!entries_.empty() && !poll(quantity, mode) && mode == WaitMode::blocking) sched_yield();
    std::vector<Completion> completions;
    std::vector<std::shared_ptr<Operation>> completed;
    Request* failed = nullptr;
    for (const Entry& entry : entries_) {
      std::shared_ptr<Operation>& operation = entry.request->operation_;
      if (operation ? !operation->done : entry.request->active()) continue;
      if (operation && operation->failure) {
        if (failed == nullptr) failed = entry.request;
        continue;
      }
      completions.push_back({entry.index, operation ? operation->status : entry.status});
      if (operation) completed.push_back(std::move(operation));
      if (quantity == Quantity::one) break;
    }
    if (completions.empty() && failed != nullptr) failed->wait();
    for_all(completed, [](auto& operation) { operation->deliver(); });
    return completions;
  }

  // The fast path for requests that are plain C handles. Returns false if any has an Operation.
  template <Requests R>
  [[gnu::always_inline]] static bool wait_for_handles(R& requests) {
    for (const Request& request : requests)
      if (request.operation_) return false;
    for (Request& request : requests) call(MPI_Wait, &request.native_, MPI_STATUS_IGNORE);
    return true;
  }

  // Continues after exceptions, and rethrows the first at the end.
  template <class Range, class Action>
  static void for_all(Range& range, Action action) {
    std::exception_ptr first;
    for (auto& item : range) {
      try {
        action(item);
      } catch (...) {
        if (!first) first = std::current_exception();
      }
    }
    if (first) std::rethrow_exception(first);
  }

 private:
  struct Entry {
    Request* request;
    std::size_t index;
    Status status{};
  };

  static bool is_error_in_status(int code) {
    return code != MPI_SUCCESS && make_error(code).error_class() == MPI_ERR_IN_STATUS;
  }

  // Whether some request is done. It blocks in MPI only if every pending request has a C handle.
  bool poll(Quantity quantity, WaitMode mode) {
    std::vector<MPI_Request> natives;
    std::vector<Entry*> owners;
    bool found = false;
    for (Entry& entry : entries_) {
      Operation* operation = entry.request->operation_.get();
      if (operation != nullptr && (operation->done || operation->native == MPI_REQUEST_NULL)) {
        found |= operation->poll(entries_.size() == 1 ? mode : WaitMode::nonblocking);
        mode = WaitMode::nonblocking;
      } else if (operation == nullptr || !std::exchange(operation->is_listed, true)) {
        natives.push_back(operation != nullptr ? operation->native : entry.request->native_);
        owners.push_back(&entry);
      }
    }
    for (const Entry* entry : owners)
      if (entry->request->operation_) entry->request->operation_->is_listed = false;
    if (natives.empty() || (found && quantity == Quantity::one)) return found;
    return (quantity == Quantity::one ? complete_one : complete_some)(natives, owners, mode) || found;
  }

  static bool complete_one(std::span<MPI_Request> natives, std::span<Entry*> owners, WaitMode mode) {
    const int size = narrow<int>(std::ssize(natives));
    int index = MPI_UNDEFINED, flag = 0;
    MPI_Status status{};
    const int code = mode == WaitMode::blocking
                         ? try_call(MPI_Waitany, size, natives.data(), &index, &status)
                         : try_call(MPI_Testany, size, natives.data(), &index, &flag, &status);
    if (index == MPI_UNDEFINED) {
      check_error(code);
      return false;
    }
    record(*owners[index], status, code);
    return true;
  }

  static bool complete_some(std::span<MPI_Request> natives, std::span<Entry*> owners, WaitMode mode) {
    std::vector<int> indices(natives.size());
    std::vector<MPI_Status> statuses(natives.size());
    int count = 0;
    const int code =
        try_call(mode == WaitMode::blocking ? MPI_Waitsome : MPI_Testsome, narrow<int>(std::ssize(natives)),
                 natives.data(), &count, indices.data(), statuses.data());
    if (!is_error_in_status(code)) check_error(code);
    for (int i = 0; i < count; ++i)
      record(*owners[indices[i]], statuses[i], code == MPI_SUCCESS ? code : statuses[i].MPI_ERROR);
    return count > 0;
  }

  static void record(Entry& entry, const MPI_Status& status, int code) {
    Request& request = *entry.request;
    request.native_ = MPI_REQUEST_NULL;
    entry.status = Status(status);
    if (!request.operation_ && code == MPI_SUCCESS) return;
    Operation& operation = request.get_operation();
    operation.native = MPI_REQUEST_NULL;
    operation.status = entry.status;
    operation.finish(code);
  }

  std::vector<Entry> entries_;
};

inline std::optional<Completion> get_first(const std::vector<Completion>& completions) {
  return completions.empty() ? std::nullopt : std::optional(completions.front());
}

}  // namespace detail

// These skip inactive requests, and return nothing if all are inactive.
template <Requests R>
std::optional<Completion> wait_any(R&& requests) {
  return detail::get_first(
      detail::Batch(requests).complete(detail::Quantity::one, detail::WaitMode::blocking));
}

template <Requests R>
std::optional<Completion> test_any(R&& requests) {
  return detail::get_first(
      detail::Batch(requests).complete(detail::Quantity::one, detail::WaitMode::nonblocking));
}

template <Requests R>
std::vector<Completion> wait_some(R&& requests) {
  return detail::Batch(requests).complete(detail::Quantity::some, detail::WaitMode::blocking);
}

template <Requests R>
std::vector<Completion> test_some(R&& requests) {
  return detail::Batch(requests).complete(detail::Quantity::some, detail::WaitMode::nonblocking);
}

// Calls `callback(index, status)` as each request completes, until none is active. The callback may start
// more.
template <Requests R, std::invocable<std::size_t, const Status&> Callback>
void wait_each(R&& requests, Callback callback) {
  for (auto completed = wait_some(requests); !completed.empty(); completed = wait_some(requests))
    detail::Batch::for_all(completed, [&](const Completion& one) { callback(one.index, one.status); });
}

template <Requests R>
void wait_all(R&& requests) {
  // Otherwise not one by one, since another rank may be waiting for what any of the continuations does.
  if (!detail::Batch::wait_for_handles(requests)) wait_each(requests, [](std::size_t, const Status&) {});
}

template <std::derived_from<Request>... Each>
void wait_all(Each&... requests) {
  wait_all(std::array<std::reference_wrapper<Request>, sizeof...(Each)>{requests...});
}

// These two leave every request active.
template <Requests R>
bool all_ready(R&& requests) {
  return std::ranges::all_of(requests, [](Request& request) { return request.ready(); });
}

template <Requests R>
std::optional<std::size_t> any_ready(R&& requests) {
  std::size_t index = 0;
  for (Request& request : requests) {
    if (request.active() && request.ready()) return index;
    ++index;
  }
  return std::nullopt;
}

// Completes all of the requests, or none.
template <Requests R>
bool test_all(R&& requests) {
  if (!all_ready(requests)) return false;
  wait_all(requests);
  return true;
}

}  // namespace weft::mpi
