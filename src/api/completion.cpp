// Waiting for requests and testing them. A get-status call is a test that may not change the handles.
#include "api/generalized.hpp"
#include "api/progress.hpp"
#include "api/request.hpp"
#include "api/status.hpp"
#include "message/wait.hpp"

namespace weft::api {
namespace {

constexpr int no_index = -1;

// A call that needs any one request checks its handles only up to the first that is done, since programs
// repeat such a call for each request of an array.
// One that waits for each request in turn only validates them.
enum class Scan { all, any, validate };

// Such a wildcard receive reports an error, but stays active; see Receive::fail_if_unmatchable.
bool is_interrupted(const Request* request) {
  return request != nullptr && request->get_error() != nullptr &&
         request->get_error()->get_error_class() == ErrorClass::proc_failed_pending;
}

// For a request whose result has been collected.
[[gnu::always_inline]] inline void retire_request(MPI_Request& handle, Request& request) {
  request.active = false;
  if (request.persistent) return;
  handle = MPI_REQUEST_NULL;
  RegistryOf<Request>::release(request);
}

// The requests of one call. `Slot` is const in the get-status calls.
template <class Slot>
class RequestArray {
 public:
  [[gnu::always_inline]] RequestArray(Count count, Array<Slot> handles, Scan scan = Scan::all)
      : handles_(handles.first(checked_count(count, "count"))) {
    if (GeneralizedRequest::any_needs_polling()) [[unlikely]]
      has_polled_requests_ = poll_generalized(handles_);
    for (int i = 0; Slot & handle : std::span(handles_)) {
      const int index = i++;
      if (handle == MPI_REQUEST_NULL) continue;
      const Request* request = find_object<Request>(handle);
      if (request == nullptr) [[unlikely]] {
        tolerate_freed_request(handle, handles.get_name());
        if constexpr (!std::is_const_v<Slot>) handle = MPI_REQUEST_NULL;
        continue;
      }
      if (scan == Scan::validate) continue;
      if (!request->active) continue;
      has_active_ = true;
      if (first_done_ != no_index || !request->is_done()) continue;
      first_done_ = index;
      if (scan == Scan::any) return;
    }
  }

  int size() const { return static_cast<int>(handles_.size()); }
  bool has_active() const { return has_active_; }

  // Null for a null handle or an inactive request.
  Request* get_active(int i) const {
    if (handles_[i] == MPI_REQUEST_NULL) return nullptr;
    // Any thread that holds the lock may call this for a waiting one.
    auto* request = const_cast<Request*>(
        static_cast<const Request*>(RegistryOf<Request>::find_unacquired(abi::to_id(handles_[i]))));
    return request != nullptr && request->active ? request : nullptr;
  }

  // The first active request from `start` on that is done, or that is not.
  int find(bool done, int start = 0) const {
    for (int i = start; i < size(); ++i) {
      const Request* request = get_active(i);
      if (request != nullptr && request->is_done() == done) return i;
    }
    return no_index;
  }

  int find_first_done() {
    const std::uint64_t event_count = progress_.get_request_event_count();
    if (std::exchange(seen_event_count_, event_count) != event_count) first_done_ = find(true);
    return first_done_;
  }

  void test_for_any() {
    test_for(progress_, [&] { return find_first_done() != no_index; });
  }

  void wait_for_any() {
    while (has_polled_requests_ && find_first_done() == no_index)
      [[unlikely]] has_polled_requests_ = advance_generalized(handles_, nullptr);
    if (has_active_)
      wait_for_frames(
          progress_, [&] { return find_first_done() != no_index; }, [&] { return describe(); });
  }

  // Returns get_active(i).
  [[gnu::always_inline]] Request* wait_for(int i) {
    Request* request = get_active(i);
    if (request != nullptr && !request->is_done()) block_on(*request);
    return request;
  }

  // Stores the status of a complete or inactive request, and releases it. Returns false if it failed.
  [[gnu::always_inline]] bool collect(int i, Request* request, MPI_Status* status) {
    if (request == nullptr) {
      clear(status);
      return true;
    }
    if (request->generalized || request->get_error() != nullptr) [[unlikely]]
      return collect_slow(i, *request, status);
    if (status != nullptr) store(*status, request->get_status());
    retire(i, *request);
    return true;
  }

  [[gnu::always_inline]] void collect_or_throw(int i, Request* request, MPI_Status* status) {
    if (!collect(i, request, status)) throw std::move(failure_);
  }

  const ErrorCode& get_failure() const { return failure_; }

  static void clear(MPI_Status* status) {
    if (status == nullptr) return;
    store(*status, Status{});
    status->MPI_ERROR = MPI_SUCCESS;
  }

 private:
  [[gnu::noinline]] void block_on(const Request& request) {
    while (has_polled_requests_ && !request.is_done())
      has_polled_requests_ = advance_generalized(handles_, &request);
    wait_for_frames(
        progress_, [&] { return request.is_done(); }, [&] { return describe(); });
  }

  [[gnu::always_inline]] void retire(int i, Request& request) {
    if constexpr (!std::is_const_v<Slot>) retire_request(handles_[i], request);
  }

  [[gnu::noinline]] bool collect_slow(int i, Request& request, MPI_Status* status) {
    if (status != nullptr) store(*status, request.get_status());
    int code = MPI_SUCCESS;
    if (request.generalized) {
      const auto& generalized = static_cast<GeneralizedRequest&>(request);
      const int error_field = status != nullptr ? status->MPI_ERROR : 0;
      code = generalized.query(status);
      if (status != nullptr) status->MPI_ERROR = error_field;
      const int free_code = std::is_const_v<Slot> ? MPI_SUCCESS : generalized.free_state();
      if (free_code != MPI_SUCCESS) code = free_code;
    } else {
      code = create_error_code(*request.get_error());
    }
    failure_ = {code, request.scope};
    if (!is_interrupted(&request)) retire(i, request);
    return code == MPI_SUCCESS;
  }

  WaitReason describe() const {
    constexpr int max_described = 4;
    WaitReason reason;
    int count = 0;
    for (int i = find(false); i != no_index; i = find(false, i + 1)) {
      if (count == max_described) return reason += "; and more";
      if (count++ > 0) reason += "; ";
      reason += get_active(i)->describe();
    }
    return reason;
  }

  ProgressContext& progress_ = get_progress();
  std::span<Slot> handles_;
  bool has_active_ = false;
  bool has_polled_requests_ = false;  // incomplete ones, which only their callbacks can complete
  int first_done_ = no_index;
  std::uint64_t seen_event_count_ = progress_.get_request_event_count();
  ErrorCode failure_{MPI_SUCCESS};
};

// Fills an array of statuses. Their MPI_ERROR fields are set if `always_sets_error`, or if some request
// fails.
class StatusArray {
 public:
  StatusArray(Array<MPI_Status> array, int capacity,
              bool always_sets_error = abi::behaviour.other_array_calls_set_error_field)
      : statuses_(array.get_raw() == MPI_STATUSES_IGNORE ? nullptr : array.first(capacity).data()),
        always_sets_error_(always_sets_error) {}

  template <class Slot>
  [[gnu::always_inline]] void add(RequestArray<Slot>& requests, int i, Request* request) {
    const bool succeeded = requests.collect(i, request, statuses_ != nullptr ? statuses_ + count_ : nullptr);
    if (always_sets_error_ && statuses_ != nullptr) statuses_[count_].MPI_ERROR = MPI_SUCCESS;
    if (!succeeded || failed_request_ != no_index) [[unlikely]]
      record_result(i, succeeded ? ErrorCode{MPI_SUCCESS} : requests.get_failure());
    ++count_;
  }

  int count() const { return count_; }

  void throw_if_any_failed() {
    if (failed_request_ == no_index) return;
    const Error error(ErrorClass::in_status,
                      format_text("request {} failed: {}", failed_request_, first_message_));
    throw ErrorCode{create_error_code(error), first_failure_.scope, first_failure_.code};
  }

 private:
  void record_result(int request, const ErrorCode& result) {
    if (failed_request_ == no_index) {
      failed_request_ = request;
      first_failure_ = result;
      first_message_ = get_error_message(result.code);
      for (int i = 0; statuses_ != nullptr && i < count_; ++i) statuses_[i].MPI_ERROR = MPI_SUCCESS;
    }
    if (statuses_ != nullptr) statuses_[count_].MPI_ERROR = result.code;
  }

  MPI_Status* statuses_;
  bool always_sets_error_;
  int count_ = 0;
  int failed_request_ = no_index;
  ErrorCode first_failure_{MPI_SUCCESS};
  std::string first_message_;
};

template <class Slot>
void collect_any(RequestArray<Slot>& requests, int& indx, int& flag, StatusSlot status) {
  const int found = requests.find_first_done();
  indx = found != no_index ? found : MPI_UNDEFINED;
  flag = found != no_index || !requests.has_active() ? 1 : 0;
  if (found != no_index && is_interrupted(requests.get_active(found))) flag = 0;
  if (found != no_index) return requests.collect_or_throw(found, requests.get_active(found), status.get());
  if (flag != 0) requests.clear(status.get());
}

template <class Slot>
void collect_some(RequestArray<Slot>& requests, int& outcount, std::span<int> indices, StatusArray statuses) {
  for (int i = requests.find(true); i != no_index; i = requests.find(true, i + 1)) {
    indices[statuses.count()] = i;
    statuses.add(requests, i, requests.get_active(i));
  }
  outcount = requests.has_active() ? statuses.count() : MPI_UNDEFINED;
  statuses.throw_if_any_failed();
}

template <class Slot>
void Testany(int count, Array<Slot> handles, int& indx, int& flag, StatusSlot status) {
  RequestArray requests(count, handles, Scan::any);
  requests.test_for_any();
  collect_any(requests, indx, flag, status);
}

template <class Slot>
void Testall(int count, Array<Slot> handles, int& flag, Array<MPI_Status> array_of_statuses) {
  RequestArray requests(count, handles);
  StatusArray statuses(array_of_statuses, count);
  int unfinished = 0;
  // A poll may resume an interrupted request that the search has passed.
  const bool are_done = test_for(get_progress(), [&] {
    bool has_faults = false;
    get_progress().get_driver().for_each_driven(
        [&](const ProgressContext& driven) { has_faults |= driven.has_faults(); });
    return (unfinished = requests.find(false, has_faults ? 0 : unfinished)) == no_index;
  });
  flag = are_done ? 1 : 0;
  for (int i = 0; are_done && i < count; ++i) {
    Request* request = requests.get_active(i);
    if (is_interrupted(request)) flag = 0;
    statuses.add(requests, i, request);
  }
  statuses.throw_if_any_failed();
}

template <class Slot>
void Testsome(int incount, Array<Slot> handles, int& outcount, Array<int> indices,
              Array<MPI_Status> statuses) {
  RequestArray requests(incount, handles);
  if (progress_once(get_progress())) requests.test_for_any();
  collect_some(requests, outcount, indices.first(incount), StatusArray(statuses, incount));
}

void Waitany(int count, Array<MPI_Request> handles, int& indx, StatusSlot status) {
  RequestArray requests(count, handles, Scan::any);
  requests.wait_for_any();
  int flag = 0;
  collect_any(requests, indx, flag, status);
}

void Waitall(int count, Array<MPI_Request> handles, Array<MPI_Status> array_of_statuses) {
  RequestArray requests(count, handles, Scan::validate);
  StatusArray statuses(array_of_statuses, count, abi::behaviour.waitall_sets_error_field);
  for (int i = 0; i < count; ++i) {
    statuses.add(requests, i, requests.wait_for(i));
  }
  statuses.throw_if_any_failed();
}

void Waitsome(int incount, Array<MPI_Request> handles, int& outcount, Array<int> indices,
              Array<MPI_Status> array_of_statuses) {
  RequestArray requests(incount, handles);
  StatusArray statuses(array_of_statuses, incount);
  const std::span<int> index_span = indices.first(incount);
  get_progress().make_progress();  // or a request that is always done first would starve the rest
  requests.wait_for_any();
  collect_some(requests, outcount, index_span, std::move(statuses));
}

[[gnu::noinline]] void wait_slow(MPI_Request& handle, MPI_Status* status) {
  RequestArray requests(1, Array(&handle, "request"), Scan::validate);
  requests.collect_or_throw(0, requests.wait_for(0), status);
}

[[gnu::always_inline]] inline void Wait(HandleSlot<Request> handle, StatusSlot status) {
  Request* request = find_object<Request>(handle.get_raw());
  if (request == nullptr || !request->active || request->generalized) [[unlikely]]
    return wait_slow(handle.get_raw(), status.get());
  request->wait_until_done();
  if (request->get_error() != nullptr) [[unlikely]]
    return wait_slow(handle.get_raw(), status.get());
  status.set(request->get_status());
  retire_request(handle.get_raw(), *request);
}

void Test(HandleSlot<Request> request, int& flag, StatusSlot status) {
  int indx = 0;
  Testany(1, Array(&request.get_raw(), "request"), indx, flag, status);
}

void Request_get_status(const MPI_Request request, int& flag, StatusSlot status) {
  int indx = 0;
  Testany(1, Array(&request, "request"), indx, flag, status);
}

}  // namespace
}  // namespace weft::api

#include "entries/completion.inc"
