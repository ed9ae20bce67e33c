// Exchanges in phases: each participant, such as a neighbor, goes through the same steps.
#pragma once

#include <weft/mpi/waiting.hpp>

#include <numeric>

namespace weft::mpi {

// The condition for starting a participant's next phase.
enum class After {
  own,                // its own last one
  everyone,           // everyone's last one; participants start in the order in which they finished
  everyone_in_order,  // the same, but in the order of their numbers
};

// A function of a participant's number. The phase lasts until the requests that it returns have completed:
// none, one, or a vector of them.
class Phase {
 public:
  template <std::invocable<std::size_t> Start>
  Phase(Start start)
      : start_([start = std::move(start)](std::size_t participant, std::vector<Request>& requests) mutable {
          using Started = decltype(start(participant));
          if constexpr (std::is_void_v<Started>) {
            start(participant);
          } else if constexpr (Requests<Started>) {
            for (Request& request : start(participant)) requests.push_back(std::move(request));
          } else {
            requests.push_back(start(participant));
          }
        }) {}

  void start(std::size_t participant, std::vector<Request>& requests) const { start_(participant, requests); }

 private:
  std::function<void(std::size_t, std::vector<Request>&)> start_;
};

namespace detail {

// Which participants have requests in flight, and which have finished their phase.
class Participants {
 public:
  explicit Participants(std::size_t count) : unfinished_(count), finished_(count) {
    std::iota(finished_.begin(), finished_.end(), std::size_t{0});
  }

  void start(const Phase& phase, std::size_t participant) {
    const std::size_t before = requests_.size();
    phase.start(participant, requests_);
    owners_.resize(requests_.size(), participant);
    for (std::size_t i = before; i < requests_.size(); ++i) unfinished_[participant] += requests_[i].active();
    if (unfinished_[participant] == 0) finished_.push_back(participant);
  }

  // Those that have finished since the last call, once there is one or all have. Empty when nothing is left.
  std::vector<std::size_t> pop_finished(bool all) {
    while (!requests_.empty() && (all || finished_.empty())) {
      for (const Completion& completed : wait_some(requests_))
        if (--unfinished_[owners_[completed.index]] == 0) finished_.push_back(owners_[completed.index]);
      remove_completed();
    }
    return std::exchange(finished_, {});
  }

 private:
  void remove_completed() {
    std::size_t active_count = 0;
    for (std::size_t i = 0; i < requests_.size(); ++i) {
      if (!requests_[i].active()) continue;
      std::swap(requests_[active_count], requests_[i]);
      owners_[active_count++] = owners_[i];
    }
    requests_.resize(active_count);
    owners_.resize(active_count);
  }

  std::vector<Request> requests_;
  std::vector<std::size_t> owners_;      // of each request
  std::vector<std::size_t> unfinished_;  // requests of each participant
  std::vector<std::size_t> finished_;
};

}  // namespace detail

// Takes every participant through the phases, and returns when the last request has completed.
inline void run_phases(std::size_t participants, After after, const std::vector<Phase>& phases) {
  detail::Participants state(participants);
  std::vector<std::size_t> next(participants);
  while (true) {
    std::vector<std::size_t> finished = state.pop_finished(after != After::own);
    if (finished.empty()) return;
    if (after == After::everyone_in_order) std::iota(finished.begin(), finished.end(), std::size_t{0});
    for (const std::size_t participant : finished)
      if (next[participant] < phases.size()) state.start(phases[next[participant]++], participant);
  }
}

}  // namespace weft::mpi
