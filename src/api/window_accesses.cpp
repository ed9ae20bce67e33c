// Puts, gets, accumulates and atomics. The request-based forms have one more argument, and share the bodies.
#include "api/addressing.hpp"
#include "api/entry.hpp"
#include "api/request.hpp"
#include "api/type_handle.hpp"
#include "device/copy.hpp"
#include "rma/window.hpp"

namespace weft::api {
namespace {

[[gnu::always_inline]] inline bool is_target(const Window& win, int rank) {
  return is_process(win, rank, "target_rank");
}

// `operation` is null if it is locally complete.
[[gnu::always_inline]] inline void return_if_requested(const Ref<Request>& /*operation*/, Window&) {}

[[gnu::always_inline]] inline void return_if_requested(const Ref<Request>& operation, Window& win,
                                                       HandleSlot<Request> request) {
  rma::acquire_fence();
  if (operation) return return_request(request, operation, &win);
  auto* completed = new (primary_progress->get_pool()) InstantRequest(primary_progress.value);
  completed->active = true;  // a new request is done, and this one has no error to raise on a scope
  request.set(completed);
}

[[gnu::always_inline]] inline void Put(const void* origin_addr, Count origin_count,
                                       const Datatype& origin_type, int rank, Count disp, Count count,
                                       const Datatype& type, Window& win, auto... request) {
  const Buffer origin = make_buffer(origin_addr, origin_count, origin_type, "origin_addr");
  return_if_requested(is_target(win, rank) ? win.put(origin, {rank, disp, count, type}) : nullptr, win,
                      request...);
}

[[gnu::always_inline]] inline void Get(void* origin_addr, Count origin_count, const Datatype& origin_type,
                                       int rank, Count disp, Count count, const Datatype& type, Window& win,
                                       auto... request) {
  const Buffer origin = make_buffer(origin_addr, origin_count, origin_type, "origin_addr");
  return_if_requested(is_target(win, rank) ? win.get(origin, {rank, disp, count, type}) : nullptr, win,
                      request...);
}

[[gnu::always_inline]] inline void Accumulate(const void* origin_addr, Count origin_count,
                                              const Datatype& origin_type, int rank, Count disp, Count count,
                                              const Datatype& type, const Operation& op, Window& win,
                                              auto... request) {
  const Buffer origin = make_buffer(origin_addr, origin_count, origin_type, "origin_addr");
  return_if_requested(
      is_target(win, rank) ? win.accumulate(origin, nullptr, {rank, disp, count, type}, op) : nullptr, win,
      request...);
}

void Get_accumulate(const void* origin_addr, LazyCount origin_count, Lazy<const Datatype> origin_type,
                    void* result_addr, Count result_count, const Datatype& result_type, int rank, Count disp,
                    Count count, const Datatype& type, const Operation& op, Window& win, auto... request) {
  const Buffer origin = op.get_operator() == Operator::no_op
                            ? Buffer()
                            : make_buffer(origin_addr, origin_count.get(), origin_type.get(), "origin_addr");
  const Buffer result = make_buffer(result_addr, result_count, result_type, "result_addr");
  return_if_requested(
      is_target(win, rank) ? win.accumulate(origin, &result, {rank, disp, count, type}, op) : nullptr, win,
      request...);
}

// Returns false if both buffers are in host memory.
[[gnu::cold, gnu::noinline]] bool try_fetch_and_op_on_device(const void* origin_addr, void* result_addr,
                                                             const Datatype& type, int rank, Count disp,
                                                             const Operation& op, Window& win) {
  const Buffer origin =
      op.get_operator() == Operator::no_op ? Buffer() : make_buffer(origin_addr, 1, type, "origin_addr");
  const Buffer result = make_buffer(result_addr, 1, type, "result_addr");
  if (!device::is_on_device(origin) && !device::is_on_device(result)) return false;
  win.accumulate(origin, &result, {rank, disp, 1, type}, op);
  return true;
}

[[gnu::always_inline]] inline void Fetch_and_op(const void* origin_addr, void* result_addr,
                                                const Datatype& type, int rank, Count disp,
                                                const Operation& op, Window& win) {
  if (!is_target(win, rank)) return;
  if (op.get_operator() != Operator::no_op) make_unclassified_buffer(origin_addr, 1, type, "origin_addr");
  make_unclassified_buffer(result_addr, 1, type, "result_addr");
  if (device::may_be_in_use() &&
      try_fetch_and_op_on_device(origin_addr, result_addr, type, rank, disp, op, win))
    return;
  win.fetch_and_op(origin_addr, result_addr, {rank, disp, 1, type}, op);
}

void Compare_and_swap(const void* origin_addr, const void* compare_addr, void* result_addr,
                      const Datatype& type, int rank, Count disp, Window& win) {
  if (!is_target(win, rank)) return;
  const Buffer origin = make_buffer(origin_addr, 1, type, "origin_addr"),
               expected = make_buffer(compare_addr, 1, type, "compare_addr"),
               result = make_buffer(result_addr, 1, type, "result_addr");
  if (device::is_on_device(origin) || device::is_on_device(expected) || device::is_on_device(result))
      [[unlikely]]
    return win.compare_and_swap(origin, expected, result, {rank, disp, 1, type});
  win.compare_and_swap(origin_addr, compare_addr, result_addr, {rank, disp, 1, type});
}

}  // namespace
}  // namespace weft::api

#include "entries/window_accesses.inc"
