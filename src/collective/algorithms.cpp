#include "collective/algorithms.hpp"

#include "collective/node/device_vote.hpp"
#include "collective/node/shm_setup.hpp"
#include "collective/selection.hpp"
#include "device/classify.hpp"
#include "device/copy.hpp"
#include "device/device_reduction.hpp"

namespace weft {
namespace {

Schedule prepare_shm_buffer(Collective& c) {
  co_await c.wait_until_queue_head();
  if (should_create_shm_buffer(c)) co_await create_shm_buffer(c);
}

template <class... Arguments>
[[gnu::always_inline]] inline bool needs_messages(const Collective& c, const Arguments&... arguments) {
  return device::may_be_in_use() &&
         ((c.get_device_context() != nullptr) || ... || has_large_device_block(c, arguments));
}

Count get_result_size(const Collective& /*c*/, Count size, int /*option*/) { return size; }
Count get_result_size(const Collective& c, Count /*size*/, const Partition& partition) {
  return partition.get_size(c.get_rank());
}

// These two run a phase of a reduction on the device in the shared buffer, until the ranks vote.
template <auto select, class... Arguments>
Schedule select_on_host(Collective& c, ShmCollectiveBuffer* shm, Arguments... arguments) {
  const Collective::DeviceScope scope(c, nullptr);
  ((arguments = classify_argument(c, arguments)), ...);
  co_await select(c, shm, arguments...);
}

template <auto select, class Option>
Schedule select_on_host(Collective& c, ShmCollectiveBuffer* shm, Operands operands, Option option) {
  const Collective::DeviceScope scope(c, nullptr);
  const Count result_size = operands.out != nullptr ? get_result_size(c, operands.size, option) : 0;
  const PackedBuffer input(c, device::classify_run(operands.in, operands.size)),
      output(c, device::classify_run(operands.out, result_size));
  input.pack();
  operands.in = input.data();
  operands.out = output.data();
  co_await select(c, shm, operands, option);
  output.unpack();
}

template <auto select, class... Arguments>
Schedule dispatch_slow(Collective& c, Arguments... arguments) {
  bool uses_messages = needs_messages(c, arguments...);
  ShmCollectiveBuffer* shm = nullptr;
  {
    const Collective::DeviceScope scope(c, nullptr);
    if (!c.is_queue_head() || !c.get_queue().shm_buffer) co_await prepare_shm_buffer(c);
    shm = c.get_queue().shm_buffer.get();
    if (sizeof...(Arguments) > 0 && shm != nullptr && (uses_messages || shm->is_voting()))
      co_await exchange_votes(c, *shm, uses_messages);
  }
  if (!uses_messages && c.get_device_context() != nullptr)
    co_return co_await select_on_host<select>(c, shm, arguments...);
  co_await select(c, uses_messages ? nullptr : shm, arguments...);
}

// Calls a function of the selection table with the ranks' shared buffer, which is null on all of them or on
// none. With a buffer, the arguments stay valid until the schedule ends.
template <auto select, class... Arguments>
[[gnu::always_inline]] inline Schedule dispatch(Collective& c, const Arguments&... arguments) {
  if (c.get_layout() != NodeLayout::single_node) return select(c, nullptr, arguments...);
  ShmCollectiveBuffer* shm = c.get_queue().shm_buffer.get();
  if (shm != nullptr && c.is_blocking() && c.is_queue_head() && !shm->is_voting() &&
      !needs_messages(c, arguments...)) [[likely]]
    return select(c, shm, arguments...);
  return dispatch_slow<select>(c, arguments...);
}

// In these two, `out` is null on a rank that gets no result.
bool are_contiguous(const Buffer& in, const Buffer* out) {
  return in.is_contiguous() && (out == nullptr || out->is_contiguous());
}

Operands get_operands(const Buffer& in, const Buffer* out, const Reduction& reduction) {
  return {in.get_first_byte(), out != nullptr ? out->get_first_byte() : nullptr, in.size(), reduction};
}

// Returns null unless the operands are to be combined on the device.
device::DeviceContext* find_reducing_context(const Collective& c, const Buffer& in,
                                             const Reduction& reduction) {
  if (!device::is_on_device(in) || !device::DeviceReduction::find(reduction, in.get_type())) return nullptr;
  if (c.size() > 1 && in.size() < TuningProfile::Device::min_reduce_size) return nullptr;
  return &device::get_context(in.get_first_byte());
}

// On the device, a run of bytes needs no copy.
Buffer unwrap_run(const Collective& c, const Buffer& buffer) {
  return c.get_device_context() != nullptr && device::is_device_run(buffer)
             ? Buffer::bytes(buffer.get_first_byte(), buffer.size())
             : buffer;
}

// In place, a reduce-scatter's result would overwrite the operands of other blocks.
template <class Parameter, class Option>
Schedule run_on_packed_copies(Schedule (*algorithm)(Collective&, const Operands&, Parameter), Collective& c,
                              Buffer in, Buffer out, Reduction reduction, Option option) {
  const Collective::DeviceScope scope(c, find_reducing_context(c, in, reduction));
  // A collective retains only the types of its buffers.
  if (c.get_device_context() != nullptr) reduction = {reduction.get_operation(), in.get_type(), nullptr};
  const bool overlaps = std::is_same_v<Option, Partition> && in.get_address() == out.get_address();
  const PackedBuffer input(c, unwrap_run(c, in)), output(c, unwrap_run(c, out), overlaps);
  input.pack();
  const Operands operands{input.data(), output.data(), in.size(), reduction};
  co_await algorithm(c, operands, option);
  output.unpack();
}

// `out` is empty on a rank that gets no result.
template <class Option>
Schedule run_on_noncontiguous(Schedule (*algorithm)(Collective&, const Operands&, Option), Collective& c,
                              Buffer in, Buffer out, Reduction reduction, Option option) {
  const Operands operands{nullptr, nullptr, in.size(), reduction, &in, out.size() > 0 ? &out : nullptr};
  if (device::is_on_device(in) || device::is_on_device(out))
    co_return co_await run_on_packed_copies(algorithm, c, in, out, reduction, option);
  co_await algorithm(c, operands, option);
}

Schedule scan(Collective& c, const Buffer& in, const Buffer* out, const Reduction& reduction,
              bool is_inclusive) {
  if (in.size() == 0) return {};
  if (!are_contiguous(in, out))
    return run_on_noncontiguous(scan_packed, c, in, out != nullptr ? *out : Buffer(), reduction,
                                is_inclusive);
  return dispatch<select_scan>(c, get_operands(in, out, reduction), is_inclusive);
}

Schedule run_reduce_scatter(Collective& c, Buffer in, Buffer out, Array<Count> offsets, Reduction reduction) {
  const Partition partition(offsets);
  if (device::is_on_device(in) || device::is_on_device(out)) [[unlikely]]
    co_return co_await run_on_packed_copies(reduce_scatter_packed, c, in, out, reduction, partition);
  Operands operands{in.get_first_byte(), out.size() > 0 ? out.get_first_byte() : nullptr, in.size(),
                    reduction};
  if (!in.is_contiguous()) operands.typed_in = &in;
  if (out.size() > 0 && (!out.is_contiguous() || in.get_address() == out.get_address()))
    operands.typed_out = &out;
  co_await reduce_scatter_packed(c, operands, partition);
}

}  // namespace

Schedule barrier(Collective& c) { return dispatch<select_barrier>(c); }

Schedule broadcast(Collective& c, const Buffer& data, int root) {
  return dispatch<select_broadcast>(c, data, root);
}

Schedule gather(Collective& c, const Buffer& local, const BlockList& all, int root) {
  return dispatch<select_gather>(c, local, all, root);
}

Schedule gatherv(Collective& c, const Buffer& local, const BlockList& all, int root) {
  return dispatch<select_gatherv>(c, local, all, root);
}

Schedule scatter(Collective& c, const BlockList& all, const Buffer& local, int root) {
  return dispatch<select_scatter>(c, all, BlockList::create_repeated(local), root);
}

Schedule scatterv(Collective& c, const BlockList& all, const Buffer& local, int root) {
  return dispatch<select_scatterv>(c, all, BlockList::create_repeated(local), root);
}

Schedule allgather(Collective& c, const Buffer& all) {
  const BlockList blocks = BlockList::create_regular(all.slice(0, all.count() / c.size()));
  return allgatherv(c, blocks[c.get_rank()], blocks);
}

Schedule allgatherv(Collective& c, const Buffer& local, const BlockList& all) {
  return dispatch<select_allgather>(c, local, all);
}

Schedule alltoall(Collective& c, const BlockList& send_blocks, const BlockList& receive_blocks) {
  return dispatch<select_alltoall>(c, send_blocks, receive_blocks, false);
}

Schedule alltoall_in_place(Collective& c, const BlockList& all) {
  return dispatch<select_alltoall>(c, all, all, true);
}

Schedule reduce(Collective& c, const Buffer& in, const Buffer& out, const Reduction& reduction, int root) {
  if (in.size() == 0) return {};
  const Buffer* result = root == all_ranks || root == c.get_rank() ? &out : nullptr;
  if (are_contiguous(in, result))
    return dispatch<select_reduce>(c, get_operands(in, result, reduction), root);
  return run_on_noncontiguous(reduce_packed, c, in, result != nullptr ? out : Buffer(), reduction, root);
}

Schedule allreduce(Collective& c, const Buffer& in, const Buffer& out, const Reduction& reduction) {
  return reduce(c, in, out, reduction, all_ranks);
}

Schedule allreduce_value(Collective& c, Count& value, Operator operator_kind) {
  return allreduce(c, Buffer::of(value), Buffer::of(value), {operator_kind, PredefinedType::int64});
}

Schedule scan(Collective& c, const Buffer& in, const Buffer& out, const Reduction& reduction) {
  return scan(c, in, &out, reduction, true);
}

Schedule exscan(Collective& c, const Buffer& in, const Buffer& out, const Reduction& reduction) {
  return scan(c, in, c.get_rank() > 0 ? &out : nullptr, reduction, false);
}

Schedule reduce_scatter(Collective& c, const Buffer& in, const Buffer& out, const BlockList& blocks,
                        const Reduction& reduction) {
  if (in.size() == 0) return {};
  return run_reduce_scatter(c, in, out, blocks.compute_packed_offsets(c.size()), reduction);
}

Schedule reduce_packed(Collective& c, const Operands& operands, int root) {
  return dispatch<select_reduce>(c, operands, root);
}

Schedule scan_packed(Collective& c, const Operands& operands, bool is_inclusive) {
  return dispatch<select_scan>(c, operands, is_inclusive);
}

Schedule reduce_scatter_packed(Collective& c, const Operands& operands, const Partition& partition) {
  return dispatch<select_reduce_scatter>(c, operands, partition);
}

}  // namespace weft
