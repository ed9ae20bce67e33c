// The sizes and mechanisms that were chosen by measurement. Formats and hard limits are not here.
#pragma once

#include <cstdint>

#include "base/count.hpp"
#include "base/system.hpp"

namespace weft {

// When the lines are in another core's cache, `rep movsb` is six times slower than vector moves on some
// processors and twice as fast on others, and memcpy does not distinguish them.
enum class CopyMethod : std::uint8_t { memcpy, vector_moves, rep_movsb };

// The data members depend on the processor, and their defaults hold for one that has not been measured. The
// constants are the same on all, so that a fast path can fold them.
struct TuningProfile {
  CopyMethod copy_method = CopyMethod::memcpy;
  bool probes_core_latency = false;  // cores come in clusters: see CoreLatencyProbe
  bool exchanges_buffers = false;    // see BufferExchangePool
  bool has_slow_aliased_kernel_copy = false;

  // The kernel copies with `rep movsb`, which on some processors is several times slower if the page offset
  // of `target` is 1 to 31 bytes above that of `source`. That is where malloc puts large blocks.
  bool is_kernel_copy_slow(std::uintptr_t target, std::uintptr_t source) const {
    const std::uintptr_t distance = (target - source) % 4096;
    return has_slow_aliased_kernel_copy && distance > 0 && distance < 32;
  }

  struct Copy {
    static constexpr Count min_rep_movsb_size = 4 << 10;
    static constexpr Count min_nontemporal_size = 1 << 10;
    static constexpr Count cma_bounce_buffer_size = 96 << 10;  // whole pages, and less than malloc would map
  };

  struct Datatypes {
    // Equal items move without a branch, so they are merged only if that divides their number by at least
    // this.
    static constexpr Count min_merge_ratio = 4;
    static constexpr Count min_vectorized_list_length = 8;  // of a constructor's arrays
    static constexpr Count min_inner_loop_count = 8;        // a shorter inner loop is unrolled into a record
    static constexpr Count min_unrolled_item_count = 8;     // fewer inner loops do not repay planning that
    static constexpr Count max_record_runs = 48;
    static constexpr Count min_shuffle_item_count = 32;  // fewer do not amortize building the table
    static constexpr Count max_shuffled_stride = 32;
    // A list of runs gets a vector kernel if it has enough of them, and their mean size is small enough.
    static constexpr Count min_vectorized_run_count = 16, max_vectorized_mean_run_size = 96;
    // The branch predictor can learn the run sizes of a list of up to this length.
    static constexpr Count max_predictable_runs = 512;
    static constexpr Count max_unbanded_transpose_size = 16 << 10;
    // A strided loop of this many runs exceeds the L2 cache, and prefetches some runs ahead. The hardware
    // follows shorter strides by itself, and longer ones are bound by the TLB.
    static constexpr Count min_prefetched_run_count = 8 << 10, prefetch_distance = 16;
    static constexpr Count min_prefetched_stride = 256, max_prefetched_stride = 2 << 10;
    // A gather prefetches if it has this many runs, over so many bytes that they may not stay in the L3
    // cache.
    static constexpr Count min_prefetched_gather_count = 32 << 10, min_prefetched_gather_span = 8 << 20;
    static constexpr Count gather_prefetch_batch = 64, gather_prefetch_distance = 192;  // in runs
    // Rows at a multiple of this stride share so few sets of the L1 cache that only some stay in it.
    static constexpr Count conflicting_stride = 2 << 10, max_conflicting_row_count = 8;
    // A patch of a transpose stays in the L1 cache, which holds fewer rows at a multiple of the short stride.
    static constexpr Count patch_width = 32, patch_height = 96, short_patch_height = 16,
                           short_patch_stride = 512;
    // Compressing a cache line costs about as much as this many plain moves.
    static constexpr Count moves_per_window = 3, min_compressed_item_count = 8;

    // Bounce buffers: between two noncontiguous types, for external32, and before non-temporal stores.
    static constexpr Count copy_bounce_size = 8 << 10, external32_bounce_size = 16 << 10;
    static constexpr Count nontemporal_bounce_size = 32 << 10;
    static constexpr Count max_bounce_size = 1 << 20;  // for a type that prefers larger chunks
    // A transpose unpacks fastest with this many cache lines of each row at a time, if that is no more than
    // the L2 cache holds beside them.
    static constexpr Count staged_lines_per_row = 8, cached_staging_size = 512 << 10;
  };

  struct Reduce {
    // Noncontiguous data is repacked in batches of this many bytes, which stay in the cache.
    static constexpr Count batch_size = 16 << 10;
    static constexpr Count l1_resident_size = 16 << 10;
    // With AVX-512, a last step on fewer lanes is not masked, and a smaller result is not aligned by a first
    // one.
    static constexpr Count min_masked_lane_count = 4, min_aligned_size = 1 << 10;
  };

  struct Device {
    // Loading the sentinel of a LibraryWatch takes as long as about this many searches without it.
    static constexpr int searches_per_sentinel_load = 2000;
    // Pinned buffers between device memory and the host. A message has two, of a chunk each.
    static constexpr Count min_staging_size = 4 << 10, max_staging_size = 4 << 20,
                           pipeline_chunk_size = 1 << 20;
    // Scratch memory that each context keeps for reuse.
    static constexpr Count max_idle_pinned_size = 64 << 20, max_idle_device_size = 512 << 20;
    // The largest allocation that is exported for a message that covers only a part of it, and the largest
    // message that is copied in order to export it.
    static constexpr Count max_exported_size = 256 << 20;
    // The allocations of each other process that stay mapped.
    static constexpr Count max_import_cache_size = 1 << 30, max_import_count = 256;
    // From these sizes on, a node's collectives send blocks as messages, and reduce on the device.
    static constexpr Count min_collective_message_size = 64 << 10, min_reduce_size = 256 << 10;
    // From this size on, the network reads and writes device memory itself, which needs a registration on
    // each side.
    static constexpr Count min_remote_read_size = 1 << 20;
  };

  struct Shm {
    // Above this, a message gains from being packed and unpacked in overlapping chunks.
    static constexpr Count inject_limit = 2 << 10;
    static constexpr Count efficient_message_size = 32 << 10;
    static constexpr Count chunk_size = 32 << 10;
    static constexpr Count max_chunk_size = 64 << 10;  // for a type that prefers larger chunks
    // A waiting reader prefetches smaller payloads from the ring's own buffer.
    static constexpr Count min_exchanged_payload = 512;
    // Each load of the reader's position is a sample for the CoreLatencyProbe.
    static constexpr Count bytes_between_latency_samples = 256 << 10;
    // A cross-process copy of a shorter run is mostly its system call.
    static constexpr Count min_cma_run_size = 32 << 10;
    // What MPI_Free_mem keeps for reuse, since a page fault costs more than copying the page.
    static constexpr Count max_cached_heap_size = 64 << 20, max_cached_heap_block_count = 32;
    static constexpr int fast_receive_spin_count = 256;  // about two round trips
    static constexpr Count payload_prefetch_distance = 2 << 10;
    // A reader that is running frees cells within this time, and a backlog costs more than the wait.
    static constexpr Nanoseconds full_ring_spin_time = 3 * microsecond;

    // A writer gets a ring for this many of the frames of an epoch, and takes it from one that has sent fewer
    // by the replacement factor.
    static constexpr int min_frames_for_ring = 8, ring_epoch_frame_count = 256, ring_replacement_factor = 2;

    // An endpoint's inbox and rings take at most 640 KiB, or 880 KiB for two ranks, whose collectives need
    // less.
    static constexpr Count max_ring_count = 8;
    static constexpr Count ring_buffer_size = 16 << 10;  // for payloads up to the inject limit
    static constexpr int max_ranks_for_permanent_rings = 4;
    // The factor multiplies the eager limit: a message that fits the ring waits for no peer that is
    // computing.
    static constexpr Count large_ring_buffer_size = 512 << 10, large_ring_eager_factor = 3;
    // A writer is faster if its lines have left the reader's private cache before it wraps around.
    static constexpr Count get_permanent_ring_buffer_size(int rank_count) {
      return rank_count == 2 ? large_ring_buffer_size : 64 << 10;
    }
    static constexpr int get_exchange_buffer_count(int rank_count) { return rank_count == 2 ? 7 : 4; }
    static constexpr int get_inbox_block_count(int rank_count) {
      return rank_count == 2 ? 16 : rank_count == 3 || rank_count == 4 ? 48 : 72;
    }
  };

  struct Fabric {
    // A CTS takes a network round trip. Unless other messages fill that time, the RTS carries data that does,
    // and the eager limit is higher. It is also higher for data that must be packed in any case.
    static constexpr Count rts_payload_size = 60 << 10;
    static constexpr Count idle_eager_factor = 2, packed_eager_factor = 8;
    // The kernel buffers this much for a process that is outside MPI, but does not serve a remote read.
    static constexpr Count tcp_idle_eager_factor = 4;
    static constexpr Count efficient_message_size = 512 << 10;
    // Smaller data is copied faster than it is registered, or than the kernel takes it from a third buffer.
    static constexpr Count min_remote_read_size = 64 << 10, min_remote_run_size = 32 << 10;
    static constexpr Count min_in_place_size = 16 << 10;
    // A provider that emulates remote access over TCP saves a window only the copies.
    static constexpr Count min_tcp_window_transfer_size = 32 << 10;
    static constexpr Count max_posted_transfer_count = 64;  // for each peer
    // A poll that takes this long has moved the data of an emulated remote access.
    static constexpr Nanoseconds min_busy_poll_time = 3 * microsecond;
    // The second bounds the cached registrations' total size, as a multiple of the memory that they are in.
    static constexpr Count max_cached_registration_count = 1024, max_registration_overlap = 4;

    // Polling libfabric may be a system call, which is slower than a message through shared memory. So a rank
    // that uses both polls an idle network only at intervals.
    static constexpr Nanoseconds idle_threshold = 200 * microsecond;
    static constexpr Nanoseconds idle_poll_interval = 10 * microsecond;
    static constexpr int max_consecutive_shm_polls = 16;

    // The payloads of the three sizes of packet buffer. With its headers, a quarter of the TCP size fits one
    // of the kernel's 64 KiB segments, each of which costs microseconds.
    static constexpr Count small_payload_size = 2 << 10, medium_payload_size = 32 << 10;
    static constexpr Count max_payload_size = 256 << 10, max_tcp_payload_size = 255 << 10;
    static constexpr Count cached_small_buffer_count = 256, cached_medium_buffer_count = 64,
                           cached_large_buffer_count = 16;
    static constexpr Count receive_buffer_count = 16;
    static constexpr Count multi_receive_buffer_count = 4, multi_receive_buffer_size = 2 << 20;
    // In a larger job, ofi_rxm shares its receive buffers between connections, which adds latency.
    static constexpr int max_unshared_receive_ranks = 32;

    // With this many packets in flight to a peer, frames share a packet until it is full or the next poll.
    static constexpr Count coalescing_packet_count = 2;
    static constexpr Count max_packets_in_flight = 6;

    // The progress thread flushes queued packets after this delay.
    static constexpr Nanoseconds flush_delay = 500 * microsecond;
    // A stall is normal for a round trip. A rank cannot see whether its peer is in MPI, so the interval
    // bounds the cost of needless requests for progress.
    static constexpr Nanoseconds progress_request_delay = 40 * microsecond;
    static constexpr Nanoseconds min_progress_request_interval = 2 * millisecond;

    // Without a wait descriptor, a sleep lasts a fraction of the time since the last completion.
    static constexpr int idle_time_per_poll_interval = 32;
    static constexpr Nanoseconds min_poll_interval = 50 * microsecond, max_poll_interval = 10 * millisecond;

    // A packet that has not left by then is a handshake with a peer that has stopped answering.
    static constexpr Nanoseconds quiescence_timeout = 100 * millisecond;

    // The failure detector.
    static constexpr Nanoseconds check_interval = 250 * millisecond, min_ping_interval = second;
    static constexpr Count max_pings_per_second = 256;
  };

  struct Protocol {
    // How far a sender may overrun a receiver's budget before it polls for an eager_pause.
    static constexpr Count eager_credit = 256 << 10;
    // The least that a sender may buffer for one receiver, and have in flight to it, in a job of any size.
    static constexpr Count min_sender_budget = 16 << 10;
    // A queue of up to this length is searched faster than it is indexed.
    static constexpr Count max_unindexed_queue_length = 16;
  };

  // Sizes are in bytes, and a block is one rank's share. collective/selection.hpp applies most of these.
  struct Collective {
    // On so few ranks, dividing the data of a broadcast or a scan saves nothing.
    static constexpr int max_few_ranks = 4;
    // Forwarding blocks saves messages, and costs each block several hops.
    static constexpr int max_linear_ranks = 8;
    static constexpr Count max_tree_block = 2 << 10;
    static constexpr Count max_bruck_alltoall_block = 256;
    static constexpr Count max_hierarchical_alltoall_size = 16 << 10;
    static constexpr int max_concurrent_exchanges = 32;

    static constexpr Count min_scatter_broadcast_size = 64 << 10;
    static constexpr Count min_ring_block = 64 << 10;
    static constexpr Count max_ring_imbalance = 4;  // the largest block over the mean
    static constexpr Count min_halving_reduce_size = 8 << 10;
    static constexpr Count min_linear_reduce_block = 16 << 10;
    static constexpr Count max_doubling_scan_size = 16 << 10;
    static constexpr Count reduce_chunk_size = 2 << 10;  // partial results stay in the L1 cache

    // The node and network phases of a hierarchical collective overlap in segments of this size.
    static constexpr Count hierarchical_segment_size = 512 << 10;

    // A larger operand is reduced by messages in segments, which bounds the scratch memory.
    static constexpr Count max_operand_segment_size = 16 << 20;

    // A communicator with fewer collectives is faster without a shared buffer.
    static constexpr Count min_shm_use_count = 8;
    static constexpr Count shm_allreduce_split_threshold = 64 << 10, shm_reduce_split_threshold = 128 << 10;
    static constexpr Count max_shm_gatherv_block = 16 << 10;
    static constexpr Count min_shm_chunk_size = 16 << 10;
    // A wait in a shared buffer enters the progress loop after this many spins, or yields if oversubscribed.
    static constexpr int shm_spin_count = 64, shm_yield_count = 8;
    // Two ranks are fastest with buffers that stay in cache.
    static constexpr Count pair_slot_capacity = 32 << 10;
    // A step of an exchange reads two more lines for each chunk, so many steps need chunks that repay those.
    static constexpr Count min_shm_exchange_chunk_size = 512, max_short_exchange_steps = 8;
    static constexpr Count max_shm_scan_read_size = 256 << 10;  // the operands of all ranks

    // Up to this many ranks read each other's slots, and more form a combining tree.
    static constexpr int max_tree_fan_in = 8;
    // Larger operands are divided among the ranks, unless the blocks would be only a few cache lines.
    static constexpr Count max_tree_reduce_size = 2 << 10, max_tree_reduce_block = 128;
    // A shared buffer that has lasted this many steps is worth loading hwloc for.
    static constexpr Count placement_step = 32;
  };

  struct Rma {
    static constexpr int calls_per_poll = 32;           // of the calls that never wait
    static constexpr int max_counter_barrier_size = 4;  // ranks
    // What a freed window keeps for the next. Zeroing more would slow one that never touches it.
    static constexpr Count max_resident_size = 64 << 10;
    // An active message takes a third of the time of a cross-memory copy, if the target is in MPI. That is
    // assumed of a target that has polled within the time of such a copy, at this rate, plus a stall.
    static constexpr Count cma_bytes_per_nanosecond = 4;
    // How much larger a put must be for a remote write, in an epoch that needs no ack for an active message.
    static constexpr Count active_target_write_factor = 8;

    static constexpr Count accumulate_bounce_buffer_size = 8 << 10;  // stays in the L1 cache
    static constexpr Count max_locked_size = 64 << 10;  // so that an accumulate does not starve other origins
    static constexpr std::uint32_t atomics_threshold = 16;  // consecutive words; see AccumulateLock
    static constexpr int lock_spins_before_yield = 200;
  };

  struct Io {
    // On one node a block should fit in the cache. Parallel file systems are fastest with whole stripes.
    static constexpr Count single_node_cb_buffer_size = 512 << 10;
    static constexpr Count multi_node_cb_buffer_size = 4 << 20;
    static constexpr int max_single_node_aggregators = 8;
    // A smaller nonblocking access to the page cache takes less time than a handover to another thread.
    static constexpr Count min_background_size = 256 << 10;
    // Reading a gap of this size costs about as much as one more system call.
    static constexpr Count max_sieve_gap = 4 << 10;
    // Bounds the size of a file mapping.
    static constexpr Count max_scattered_part_size = 16 << 20;
    // From this many runs on, a datatype kernel repays the cost of planning it.
    static constexpr Count kernel_run_threshold = 128;
    // Creating a mapping costs about as much as this many writes, and each page fault as much as one.
    static constexpr Count mmap_run_threshold = 16;
    // Lets subsequent writes reuse the mapping.
    static constexpr Count min_mapping_size = 16 << 20;
    static constexpr Count fallocate_threshold = 256 << 10;
    static constexpr Count writeback_batch_size = 8 << 20;
    // In packed bytes of memory. A user's conversion function counts the elements of a batch in an int.
    static constexpr Count conversion_batch_size = 64 << 10;
    // The clients that an aggregator serves at a time. Each may request the whole block.
    static constexpr int clients_per_batch = 16;
    // Runs are aggregated if they are shorter than a block divided by this, or than a block in some writes.
    static constexpr Count min_aggregated_runs_per_block = 16;
    // Data sieving beats aggregation on one node if it reads at most this many times the requested data.
    static constexpr double max_sieve_amplification = 4;
  };

  struct Progress {
    // A wait is stalled after this time without activity, which is about what a wakeup costs its peer. On an
    // oversubscribed host the peer may only be waiting for a processor.
    static constexpr Nanoseconds stall_time = 20 * microsecond, oversubscribed_stall_time = 500 * microsecond;
    // A stalled wait searches the contexts only once it has lasted this long for each, since a search that
    // took longer than the wait would stall the peer in turn.
    static constexpr Nanoseconds stall_time_per_context = 250;
    // The progress thread polls unasked when the program has not for this long.
    static constexpr Nanoseconds takeover_delay = 10 * millisecond;
    // After any activity the thread polls for this long, since a transfer's next part is sooner than a
    // wakeup.
    static constexpr Nanoseconds spin_time = 10 * microsecond;
    static constexpr Nanoseconds min_lock_retry_delay = 20 * microsecond;
    // A receiver gives a sender this long to enter a wait, before it copies the data alone.
    static constexpr Nanoseconds sender_grace_time = microsecond;
  };

  struct Wait {
    static constexpr Nanoseconds spin_time_before_yield = 20 * microsecond;
    static constexpr Nanoseconds follower_yield_time = 50 * microsecond;  // of a thread that does not poll
    // A longer wait couples all progress contexts, since it may depend on one that no thread polls.
    static constexpr Nanoseconds coupling_delay = 20 * millisecond;
  };
};

// From CPUID and the settings, which must have been loaded.
const TuningProfile& get_tuning_profile();

}  // namespace weft
