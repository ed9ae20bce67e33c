#include "io/collective_buffer.hpp"

#include <algorithm>
#include <optional>

#include "base/tuning.hpp"
#include "datatype/cursor.hpp"
#include "io/run_writer.hpp"

namespace weft::io {
namespace {

TypeRef make_strided_run_type(const StridedRun& strided_run) {
  return Datatype::create({.combiner = Combiner::hvector,
                           .oldtype = &Datatype::get_predefined(PredefinedType::byte),
                           .vector = {strided_run.count, strided_run.length, strided_run.stride}});
}

// `first` is the address of the first run. Returns the end of the strided run's packed bytes.
template <Direction direction>
[[gnu::always_inline]] inline Byte* move_strided_run(const StridedRun& strided_run, Byte* first,
                                                     Byte* packed) {
  if (strided_run.count >= TuningProfile::Io::kernel_run_threshold) {
    const TypeRef type = make_strided_run_type(strided_run);
    Cursor cursor(Buffer(first, 1, *type));
    direction == Direction::pack ? cursor.pack(packed, type->size()) : cursor.unpack(packed, type->size());
    return packed + type->size();
  }
  for (Count run = 0; run < strided_run.count; ++run, packed += strided_run.length) {
    Byte* address = first + run * strided_run.stride;
    direction == Direction::pack ? copy_bytes(packed, address, strided_run.length)
                                 : copy_bytes(address, packed, strided_run.length);
  }
  return packed;
}

}  // namespace

void CollectiveBuffer::begin(AccessKind kind, Count origin, Range span) {
  origin_ = origin;
  span_ = span;
  data_ = workspace_.file_data.reserve_aligned(span.begin, span.size());
  if (kind == AccessKind::write) coverage_.reset(span);
}

void CollectiveBuffer::load() try {
  std::optional<PosixFile::Lock> lock;
  if (posix_file_.needs_locks()) lock.emplace(posix_file_, AccessKind::read, span_);
  if (posix_file_.read(span_.begin, data_, span_.size()) < span_.size())
    fail(ErrorClass::io, "\"{}\" was truncated during a collective read", posix_file_.get_path());
} catch (const Error&) {
  std::fill_n(data_, span_.size(), Byte{});
  throw;
}

void CollectiveBuffer::extract(std::span<const BlockRun> strided_runs, Byte* packed) const {
  for (const BlockRun& block_run : strided_runs) {
    const StridedRun strided_run = block_run.to_file_run(origin_);
    packed = move_strided_run<Direction::pack>(strided_run, get_address(strided_run.offset), packed);
  }
}

void CollectiveBuffer::insert(std::span<const BlockRun> strided_runs, const Byte* packed) {
  Byte* next = add_offset(packed, 0);
  for (const BlockRun& block_run : strided_runs) {
    const StridedRun strided_run = block_run.to_file_run(origin_);
    next = move_strided_run<Direction::unpack>(strided_run, get_address(strided_run.offset), next);
    coverage_.add(strided_run);
  }
}

void CollectiveBuffer::store(Count& valid_end) {
  valid_end = span_.begin;
  std::optional<PosixFile::Lock> lock;
  if (posix_file_.needs_locks()) lock.emplace(posix_file_, AccessKind::write, span_);
  if (coverage_.find_run(span_.begin).end < span_.end) return store_runs(valid_end);
  posix_file_.write(span_.begin, data_, span_.size(), valid_end);
}

void CollectiveBuffer::store_runs(Count& valid_end) {
  const auto for_each_run = [&](const auto& visit) {
    for (Range run = coverage_.find_run(span_.begin); !run.empty(); run = coverage_.find_run(run.end))
      visit(run);
  };
  Count size = 0;
  Count run_count = 0;
  for_each_run([&](Range run) {
    std::memmove(data_ + size, get_address(run.begin), run.size());
    size += run.size();
    ++run_count;
  });
  Count written = 0;
  try {
    RunWriter writer(posix_file_, workspace_.mapping, data_, size, span_, run_count, written);
    for_each_run([&](Range run) { writer.add(run.begin, run.size()); });
    writer.finish();
  } catch (const Error&) {
    for_each_run([&](Range run) {
      if (written >= 0) valid_end = run.begin + std::min(written, run.size());
      written -= run.size();
    });
    throw;
  }
  valid_end = span_.end;
}

}  // namespace weft::io
