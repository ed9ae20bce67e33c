#include "message/segments.hpp"

#include <algorithm>

#include "datatype/runs.hpp"

namespace weft {

std::vector<LocalRun> find_long_runs(const Cursor& data, Count begin, Count end, Count min_run_size) {
  const Count max_size = std::clamp<Count>((end - begin) / min_run_size, 1, max_run_count);
  std::vector<LocalRun> runs;
  visit_runs(data, begin, end, [&](Run run) {
    runs.emplace_back(add_offset(data.get_origin(), run.offset), run.size);
    return std::ssize(runs) <= max_size;
  });
  if (std::ssize(runs) > max_size) runs.clear();
  return runs;
}

std::vector<TransferSegment> create_segments(std::span<const LocalRun> local,
                                             std::span<const RemoteRun> remote) {
  std::vector<TransferSegment> segments;
  Count remote_offset = 0;
  for (LocalRun run : local) {
    while (!run.empty()) {
      if (remote.empty() || remote.front().size <= 0) return {};
      const Count size = std::min<Count>(std::ssize(run), remote.front().size - remote_offset);
      segments.push_back({run.data(), remote.front().slice(remote_offset, size)});
      run = run.subspan(size);
      remote_offset += size;
      if (remote_offset < remote.front().size) continue;
      remote = remote.subspan(1);
      remote_offset = 0;
    }
  }
  return segments;
}

}  // namespace weft
