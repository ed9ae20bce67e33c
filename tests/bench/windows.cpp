// One-sided calls, which two ranks make on each other's windows at the same time.
#include <algorithm>

#include "harness.hpp"

namespace bench {
namespace {

enum Flavor { allocated, created, dynamic, shared };
constexpr const char* flavor_names[] = {"/allocated", "/created", "/dynamic", "/shared"};
constexpr int n = 8 << 10;

// The doubles that a call reaches: `count` of them, `stride` apart, from index `start` of the window.
struct Access {
  int count = 1, stride = 1, start = 0;
  bool uses_request = false;  // MPI_Rput, MPI_Rget or MPI_Raccumulate, and MPI_Wait

  std::string format_size() const { return bench::format_size(count * sizeof(double)); }

  // What follows a case's name, which is nothing in a fixed case.
  std::string get_suffix() const {
    if (seed == 0) return "";
    return (stride > 1 ? "/stride-" + std::to_string(stride) : "") + (uses_request ? "/request/+" : "/+") +
           std::to_string(start * sizeof(double));
  }
};

// A window of at least 2n doubles, initially zero, and the calls that write ones to the peer's window.
class Window {
 public:
  explicit Window(Flavor flavor, const Access& access = {}) : flavor_(flavor), access_(access) {
    const MPI_Aint bytes = MPI_Aint{8} * size_;
    if (flavor == allocated) MPI_Win_allocate(bytes, 8, MPI_INFO_NULL, world, &base, &win);
    if (flavor == shared) MPI_Win_allocate_shared(bytes, 8, MPI_INFO_NULL, world, &base, &win);
    if (flavor == created) MPI_Win_create(base, bytes, 8, MPI_INFO_NULL, world, &win);
    if (flavor == dynamic) {
      MPI_Win_create_dynamic(MPI_INFO_NULL, world, &win);
      MPI_Win_attach(win, base, bytes);
      MPI_Get_address(base, &displacement);
      MPI_Sendrecv_replace(&displacement, 1, MPI_AINT, peer, 0, peer, 0, world, MPI_STATUS_IGNORE);
    }
    displacement += access.start * (flavor == dynamic ? 8 : 1);
    std::fill_n(base, size_, 0.0);
    if (access.stride > 1) {
      MPI_Type_vector(access.count, 1, access.stride, MPI_DOUBLE, &target_type_);
      MPI_Type_commit(&target_type_);
      target_count_ = 1;
    }
    MPI_Barrier(world);
  }
  Window(const Window&) = delete;

  ~Window() {
    MPI_Barrier(world);
    if (flavor_ == dynamic) MPI_Win_detach(win, base);
    if (access_.stride > 1) MPI_Type_free(&target_type_);
    MPI_Win_free(&win);
  }

  void put() { call(MPI_Put, MPI_Rput, ones.data()); }
  void get() { call(MPI_Get, MPI_Rget, received.data()); }
  void add() { call(MPI_Accumulate, MPI_Raccumulate, ones.data(), MPI_SUM); }

  // From the start of the access, the peer's window must hold `value` where it reaches, and otherwise zeros.
  void check(double value) {
    const int count = size_ - access_.start;
    MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win);
    MPI_Get(received.data(), count, MPI_DOUBLE, peer, displacement, count, MPI_DOUBLE, win);
    MPI_Win_unlock(peer, win);
    for (int i = 0; i < count; ++i)
      require(received[i] == (i % access_.stride == 0 && i / access_.stride < access_.count ? value : 0));
  }

 private:
  void call(auto function, auto request_function, auto* data, auto... op) {
    if (!access_.uses_request) {
      function(data, access_.count, MPI_DOUBLE, peer, displacement, target_count_, target_type_, op..., win);
      return;
    }
    MPI_Request request;
    request_function(data, access_.count, MPI_DOUBLE, peer, displacement, target_count_, target_type_, op...,
                     win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }

  const Flavor flavor_;
  const Access access_;
  const int size_ = std::max(2 * n, access_.start + access_.count * access_.stride);
  std::vector<double> memory_ = std::vector<double>(size_);
  MPI_Datatype target_type_ = MPI_DOUBLE;
  int target_count_ = access_.count;

 public:
  const std::vector<double> ones = std::vector<double>(access_.count, 1.0);
  std::vector<double> received = memory_;
  double* base = memory_.data();
  MPI_Aint displacement = 0;
  MPI_Win win;
};

enum Effect { writes, adds, reads };

// Times a call and a flush, in one long epoch.
template <class Call>
void time_with_flush(const std::string& name, Flavor flavor, Effect effect, const Access& access, Call call) {
  if (!begin_case(name + access.get_suffix() + flavor_names[flavor])) return;
  Window w(flavor, access);
  MPI_Win_lock_all(0, w.win);
  if (effect == reads) w.put(), MPI_Win_flush(peer, w.win);
  double calls = 0;
  measure(1, [&] {
    call(w);
    MPI_Win_flush(peer, w.win);
    ++calls;
  });
  MPI_Win_unlock_all(w.win);
  require(effect != reads || w.received[access.count - 1] == 1);
  w.check(effect == adds ? calls : 1);
}

// Returns `access` or, in a seeded run, a random one of the same kind and magnitude.
Access vary(const Access& access, bool can_use_request = true) {
  if (seed == 0) return access;
  return {draw_size(access.count == 1 ? SizeRange{1, 8} : SizeRange{access.count / 8, access.count * 4}),
          access.stride == 1 ? 1 : draw_size({2, 6}), draw_integer(0, 7),
          draw_integer(0, 2) == 0 && can_use_request};
}

void time_common_calls(Flavor flavor) {
  const auto time = [&](const std::string& name, Effect effect, const Access& access, auto call) {
    time_with_flush(name + access.format_size(), flavor, effect, access, call);
  };
  time("put-", writes, vary({1}), [](Window& w) { w.put(); });
  time("put-typed-", writes, vary({n, 2}), [](Window& w) { w.put(); });
  time("get-", reads, vary({n}), [](Window& w) { w.get(); });
  time_with_flush("fetch-add", flavor, adds, {.start = vary({}).start}, [](Window& w) {
    MPI_Fetch_and_op(w.ones.data(), w.received.data(), MPI_DOUBLE, peer, w.displacement, MPI_SUM, w.win);
  });
  time("accumulate-", adds, vary({n}), [](Window& w) { w.add(); });
  const Access access = vary({1}, false);
  const std::string size = seed == 0 ? "" : "-" + access.format_size();
  if (begin_case("put-fence" + size + access.get_suffix() + flavor_names[flavor])) {
    Window w(flavor, access);
    MPI_Win_fence(0, w.win);
    measure(1, [&] {
      w.put();
      MPI_Win_fence(0, w.win);
    });
    MPI_Win_fence(MPI_MODE_NOSUCCEED, w.win);
    w.check(1);
  }
}

void time_other_calls(Flavor flavor) {
  constexpr int odd = 375;
  time_with_flush("get-8", flavor, reads, {1}, [](Window& w) { w.get(); });
  time_with_flush("put-3000", flavor, writes, {odd}, [](Window& w) { w.put(); });
  time_with_flush("put-8-times-64", flavor, writes, {64}, [flavor](Window& w) {
    const MPI_Aint unit = flavor == dynamic ? 8 : 1;
    for (int i = 0; i < 64; ++i)
      MPI_Put(w.ones.data(), 1, MPI_DOUBLE, peer, w.displacement + i * unit, 1, MPI_DOUBLE, w.win);
  });
  time_with_flush("accumulate-8", flavor, adds, {1}, [](Window& w) { w.add(); });
  time_with_flush("accumulate-typed-64K", flavor, adds, {n, 2}, [](Window& w) { w.add(); });
  time_with_flush("get-accumulate-3000", flavor, adds, {odd}, [](Window& w) {
    MPI_Get_accumulate(w.ones.data(), odd, MPI_DOUBLE, w.received.data(), odd, MPI_DOUBLE, peer,
                       w.displacement, odd, MPI_DOUBLE, MPI_SUM, w.win);
  });
  time_with_flush("compare-and-swap", flavor, writes, {1}, [](Window& w) {  // on the doubles' bits
    MPI_Compare_and_swap(w.ones.data(), &w.received[1], &w.received[0], MPI_INT64_T, peer, w.displacement,
                         w.win);
  });
  time_with_flush("rget-3000", flavor, reads, {.count = odd, .uses_request = true},
                  [](Window& w) { w.get(); });
}

// Times a whole epoch that holds one put.
void time_epochs(Flavor flavor) {
  const auto time = [&](const std::string& name, const std::function<void(Window&)>& epoch) {
    if (!begin_case(name + flavor_names[flavor])) return;
    Window w(flavor);
    measure(1, [&] { epoch(w); });
    w.check(1);
  };
  for (const int lock : {MPI_LOCK_EXCLUSIVE, MPI_LOCK_SHARED}) {
    time(lock == MPI_LOCK_SHARED ? "put-lock-shared" : "put-lock-exclusive", [&](Window& w) {
      MPI_Win_lock(lock, peer, 0, w.win);
      w.put();
      MPI_Win_unlock(peer, w.win);
    });
  }
  time("put-lock-all", [](Window& w) {
    MPI_Win_lock_all(0, w.win);
    w.put();
    MPI_Win_unlock_all(w.win);
  });
  MPI_Group all, other;
  MPI_Comm_group(world, &all);
  MPI_Group_incl(all, 1, &peer, &other);
  time("put-post-start", [&](Window& w) {
    MPI_Win_post(other, 0, w.win);
    MPI_Win_start(other, 0, w.win);
    w.put();
    MPI_Win_complete(w.win);
    MPI_Win_wait(w.win);
  });
  MPI_Group_free(&other);
  MPI_Group_free(&all);
}

}  // namespace

void run(const std::string& suite) {
  for (const Flavor flavor : {allocated, created, dynamic, shared}) {
    if (suite == "network" && flavor == shared) continue;
    const bool is_common = flavor == allocated || flavor == created;
    if (suite == "network" || is_common == (suite == "rma")) time_common_calls(flavor);
    if (suite == "rma" || flavor == shared) continue;
    time_other_calls(flavor);
    time_epochs(flavor);
  }
}

}  // namespace bench
