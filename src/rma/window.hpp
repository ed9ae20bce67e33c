// A window: memory that the ranks of a group expose to one-sided operations.
//
// WindowMemory is the memory, EpochState decides when an operation may begin and completes it, and a
// TargetAccess for each target moves the data. Window checks the arguments of an operation, and connects the
// three.
#pragma once

#include "comm/communicator.hpp"
#include "rma/epoch_state.hpp"

namespace weft {

namespace api {
struct WindowAttributes;
}

class Window final : public ErrorScope {
 public:
  // The target arguments of an operation.
  struct TargetSpec {
    int rank;
    Count displacement, count;
    const Datatype& type;
  };

  // One rank's part of the window.
  struct Region {
    Byte* base;
    Count size, disp_unit;
    MemoryKind kind = MemoryKind::host;
  };

  // These two are collective. Only a created window has a base in `region`. Nothing may be used after
  // close(), even if it throws.
  static Ref<Window> create(Communicator& comm, rma::Flavor flavor, Region region, const Info* info);
  void close();

  int size() const { return size_; }
  const Group& get_group() const { return comm_->get_group(); }
  rma::WindowMemory& get_memory() const { return *memory_; }
  rma::EpochState& get_epochs() { return epochs_; }

  // Empty if this process does not map it. `no_process` stands for the first rank whose size is not 0.
  Region get_mapped_region(int rank) const;

  // Each returns a request for the local completion, or null if the operation is locally complete.
  [[gnu::always_inline]] Ref<Request> put(const Buffer& origin, const TargetSpec& spec) {
    const FastTarget target =
        origin.get_type().is_dense() ? try_resolve_fast(spec, origin.size()) : FastTarget();
    if (target.access == nullptr) [[unlikely]]
      return put_slow(origin.get_address(), origin.count(), origin.get_type(), TargetSpec(spec));
    return target.access->put_fast(target.address, origin.get_first_byte(), origin.size());
  }
  [[gnu::always_inline]] Ref<Request> get(const Buffer& origin, const TargetSpec& spec) {
    const FastTarget target =
        origin.get_type().is_dense() ? try_resolve_fast(spec, origin.size()) : FastTarget();
    if (target.access == nullptr) [[unlikely]]
      return get_slow(origin.get_address(), origin.count(), origin.get_type(), TargetSpec(spec));
    Ref<Request> request = target.access->get_fast(target.address, origin.get_first_byte(), origin.size());
    if (!request) epochs_.poll_periodically();
    return request;
  }
  Ref<Request> accumulate(const Buffer& origin, const Buffer* result, const TargetSpec& spec,
                          const Operation& operation);

  // In these two, the target and each buffer is one element.
  [[gnu::always_inline]] void fetch_and_op(const void* origin, void* result, const TargetSpec& spec,
                                           const Operation& operation) {
    const rma::AccumulateOp op = rma::select_accumulate_op(operation, spec.count, spec.type);
    const FastTarget target =
        op.is_single_element(spec.type) ? try_resolve_fast(spec, spec.type.size()) : FastTarget();
    if (target.access == nullptr) [[unlikely]]
      return fetch_and_op_slow(origin, result, TargetSpec(spec), operation);
    const Count lower_bound = spec.type.get_layout().true_lb;
    target.access->accumulate_fast(target.address, op, add_offset(origin, lower_bound),
                                   add_offset(result, lower_bound));
    epochs_.poll_periodically();
  }
  void compare_and_swap(const void* origin, const void* expected, void* result, const TargetSpec& spec);
  // For buffers of which some are in device memory. It waits for the result.
  void compare_and_swap(const Buffer& origin, const Buffer& expected, const Buffer& result,
                        const TargetSpec& spec);

  std::string name;
  Attributes attributes;
  Ref<Info> hints;
  Ref<api::WindowAttributes> predefined_attributes;

 private:
  struct FastTarget {
    rma::TargetAccess* access = nullptr;
    Byte* address = nullptr;
  };

  Window(Ref<Communicator> comm, rma::Flavor flavor, Byte* base);

  // Succeeds if the target buffer is exactly `size` contiguous bytes within the window, the access has a fast
  // path for them, and the epoch admits the operation without a wait.
  [[gnu::always_inline]] FastTarget try_resolve_fast(const TargetSpec& spec, Count size) {
    rma::TargetState* target = targets_.find_cached(spec.rank);
    if (target == nullptr || !spec.type.is_dense()) [[unlikely]]
      return {};
    rma::TargetAccess& access = target->access;
    Count target_size = 0, offset = 0;
    const Count lower_bound = spec.type.get_layout().true_lb;
    if (__builtin_mul_overflow(spec.count, spec.type.size(), &target_size) || target_size != size ||
        __builtin_mul_overflow(spec.displacement, access.get_disp_unit(), &offset) ||
        (offset | lower_bound) < 0 || offset > access.size() || access.size() - offset - size < lower_bound)
        [[unlikely]] {
      return {};
    }
    if (!access.has_fast_path(size) || !epochs_.try_admit_fast(*target)) [[unlikely]]
      return {};
    return {&access, add_offset(access.get_base(), offset + lower_bound)};
  }
  Buffer resolve_target(const TargetSpec& spec, rma::TargetState& target);

  // These take the origin in parts, so that it stays in registers on the fast path.
  Ref<Request> put_slow(const Byte* address, Count count, const Datatype& type, const TargetSpec& spec);
  Ref<Request> get_slow(const Byte* address, Count count, const Datatype& type, const TargetSpec& spec);
  void fetch_and_op_slow(const void* origin, void* result, const TargetSpec& spec,
                         const Operation& operation);

  Ref<Communicator> comm_;  // a private duplicate
  int size_;
  Ref<rma::WindowMemory> memory_;
  rma::TargetTable targets_;
  rma::EpochState epochs_;
};

}  // namespace weft
