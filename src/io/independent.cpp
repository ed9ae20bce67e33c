// Independent I/O: a rank transfers its own data, in parts of bounded size.
#include <algorithm>
#include <optional>

#include "base/tuning.hpp"
#include "io/access.hpp"
#include "io/run_writer.hpp"

namespace weft::io {
namespace {

// Calls visit(offset, size) for each run, until it returns false.
template <class Visit>
void for_each_run(const View& view, Range positions, const Visit& visit) {
  view.visit(positions, [&](const StridedRun& strided_run) {
    for (Count run = 0; run < strided_run.count; ++run) {
      if (!visit(strided_run.offset + run * strided_run.stride, strided_run.length)) return false;
    }
    return true;
  });
}

void write_part(Access& access, Range part, const Byte* data) {
  const View& view = *access.view;
  if (view.is_contiguous())
    return access.get_posix_file().write(view.get_offset(part.begin), data, part.size(), access.transferred);
  RunWriter writer(access.get_posix_file(), access.workspace.mapping, data, part.size(), view.get_span(part),
                   view.is_ascending(part) ? view.estimate_run_count(part) : 0, access.transferred);
  const auto write_range = [&](Range positions) {
    writer.seek(positions.begin - part.begin);
    for_each_run(view, positions, [&](Count offset, Count size) {
      writer.add(offset, size);
      return true;
    });
    writer.finish();
  };
  // Ranks whose runs interleave would contend for each page, and for each cache line, at the same time. So
  // each starts at a point of its own. The end of the part counts as written only once its beginning is.
  const Count start = part.begin + (writer.is_mapped() ? access.get_staggered_start(part.size()) : 0);
  const Count transferred = access.transferred;
  Count deferred_size = 0;
  try {
    if (start > part.begin) {
      write_range({start, part.end});
      deferred_size = std::exchange(part.end, start) - start;
    }
  } catch (const Error&) {
    deferred_size = 0;  // writing the whole part in order counts what fits, and reports the cause
  }
  access.transferred = transferred;
  write_range(part);
  access.transferred += deferred_size;
}

// On one node, the sieve buffer and the destination of its data should fit in the cache together.
Count get_max_sieve_size(const Access& access) {
  return access.hints.cb_buffer_size / (access.is_single_node() ? 2 : 1);
}

// The read functions return the bytes read, which are fewer than requested only at the end of the file.
Count read_run(Access& access, Count offset, Byte* data, Count size) {
  if (size < 4096 || !access.is_single_node() ||
      !get_tuning_profile().is_kernel_copy_slow(reinterpret_cast<std::uintptr_t>(data), offset))
    return access.get_posix_file().read(offset, data, size);
  for (Count done = 0; done < size;) {
    const Count chunk_size = std::min(size - done, get_max_sieve_size(access));
    Byte* sieve_buffer = access.workspace.file_data.reserve_aligned(offset + done, chunk_size);
    const Count read_size = access.get_posix_file().read(offset + done, sieve_buffer, chunk_size);
    copy_bytes(data + done, sieve_buffer, read_size);
    done += read_size;
    if (read_size < chunk_size) return done;
  }
  return size;
}

Count read_runs(Access& access, Range part, Byte* data) {
  Count done = 0;
  for_each_run(*access.view, part, [&](Count offset, Count size) {
    const Count read_size = read_run(access, offset, data + done, size);
    done += read_size;
    return read_size == size;
  });
  return done;
}

Count read_sieved(Access& access, Range part, Range span, Byte* data) {
  Byte* sieve_buffer = access.workspace.file_data.reserve_aligned(span.begin, span.size());
  const Count read_size = access.get_posix_file().read(span.begin, sieve_buffer, span.size());
  if (read_size < span.size()) part.end = access.view->find_position(span.begin + read_size, part);
  access.view->extract(part, sieve_buffer, span.begin, data);
  return part.size();
}

Count read_part(Access& access, Range part, Byte* data) {
  const View& view = *access.view;
  if (view.is_contiguous()) return read_run(access, view.get_offset(part.begin), data, part.size());
  const bool long_runs = part.size() / view.estimate_run_count(part) > TuningProfile::Io::max_sieve_gap;
  if (long_runs || access.hints.sieve_reads == Hints::Choice::never || !view.is_ascending(part))
    return read_runs(access, part, data);
  Count position = part.begin;
  while (position < part.end) {
    const Count offset = view.get_offset(position);
    const Count max_offset = offset + std::min(get_max_sieve_size(access), max_count - offset);
    const Range chunk{position, view.find_position(max_offset, {position, part.end})};
    const Range span = view.get_span(chunk);
    // Data sieving costs one more copy of the requested bytes.
    const bool should_sieve = span.size() > chunk.size() && span.size() / view.estimate_run_count(chunk) <=
                                                                TuningProfile::Io::max_sieve_gap;
    Byte* const target = data + (position - part.begin);
    position += should_sieve ? read_sieved(access, chunk, span, target) : read_runs(access, chunk, target);
    if (position < chunk.end) break;
  }
  return position - part.begin;
}

}  // namespace

void transfer_independent(Access& access, bool locked) {
  const View& view = *access.view;
  const Range positions = access.positions;
  std::optional<PosixFile::Lock> lock;
  if (locked)
    lock.emplace(access.get_posix_file(), access.kind,
                 view.is_ascending(positions) ? view.get_span(positions) : Range{0, max_count});

  if (access.kind == AccessKind::write && view.is_contiguous())
    access.get_posix_file().reserve_blocks(view.get_span(positions));

  const Count max_part_size = !access.data.is_in_place() ? access.hints.cb_buffer_size
                              : view.is_contiguous()     ? positions.size()
                                                         : TuningProfile::Io::max_scattered_part_size;
  for (Range part{positions.begin, positions.begin}; part.end < positions.end;) {
    part = {part.end, part.end + std::min(max_part_size, positions.end - part.end)};
    if (access.kind == AccessKind::write) {
      write_part(access, part, access.data.pack_next(part.size(), access.workspace.packed));
      continue;
    }
    Byte* buffer = access.data.get_read_buffer(part.size(), access.workspace.packed);
    const Count read_size = read_part(access, part, buffer);
    access.data.unpack_next(buffer, read_size);
    access.transferred += read_size;
    if (read_size < part.size()) break;
  }
  if (access.kind == AccessKind::read) access.data.finish_reading();
}

}  // namespace weft::io
