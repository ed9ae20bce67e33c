// The lifetime of MPI, and of the handles that must not outlive it.
#pragma once

#include <weft/mpi/error.hpp>

#include <atomic>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace weft::mpi {

inline bool initialized() noexcept {
  int flag = 0;
  MPI_Initialized(&flag);
  return flag != 0;
}

inline bool finalized() noexcept {
  int flag = 0;
  MPI_Finalized(&flag);
  return flag != 0;
}

namespace detail {

// The cleanup actions for MPI_Finalize. It is never destroyed, so the order of static destructors is
// irrelevant.
class Runtime {
 public:
  static Runtime& get() {
    static Runtime* const instance = new Runtime;
    return *instance;
  }

  void at_finalize(std::function<void()> action) {
    const std::lock_guard lock(mutex_);
    actions_.push_back(std::move(action));
  }

 private:
  Runtime() {
    if (!initialized() || finalized())
      fail(MPI_ERR_OTHER, "MPI is not initialized: construct an Environment first");
    install_error_handler(MPI_COMM_WORLD);
    install_error_handler(MPI_COMM_SELF);
    int key = MPI_KEYVAL_INVALID;  // MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF
    call(MPI_Comm_create_keyval, MPI_COMM_NULL_COPY_FN, finalize, &key, nullptr);
    call(MPI_Comm_set_attr, MPI_COMM_SELF, key, this);
    call(MPI_Comm_free_keyval, &key);
  }

  static int finalize(MPI_Comm, int, void* attribute, void*) {
    auto& runtime = *static_cast<Runtime*>(attribute);
    std::unique_lock lock(runtime.mutex_);
    const auto actions = std::exchange(runtime.actions_, {});
    lock.unlock();
    for (const auto& action : actions) action();
    return MPI_SUCCESS;
  }

  std::mutex mutex_;
  std::vector<std::function<void()>> actions_;
};

// A handle that is created on first use and cached until MPI_Finalize. No MPI gives a new object the handle
// zero.
template <class Native, int (*Free)(Native*)>
class CachedHandle {
 public:
  template <class Make>
  Native get(Make make) {
    const Native found = native_.load(std::memory_order_acquire);
    return found != Native{} ? found : fill(make);
  }

 private:
  // Takes no lock, since creating one type creates its children. The loser of a race frees its copy.
  template <class Make>
  [[gnu::noinline]] Native fill(Make make) {
    Runtime::get();
    return publish(make());
  }

  Native publish(Native created) {
    if (Native winner{}; !native_.compare_exchange_strong(winner, created)) {
      try_call(Free, &created);
      return winner;
    }
    Runtime::get().at_finalize([this] {
      Native retained = native_.exchange(Native{});
      try_call(Free, &retained);
    });
    return created;
  }

  std::atomic<Native> native_{};
};

// Frees a handle when the last copy of the result is destroyed, unless MPI is finalized.
template <class Native>
std::shared_ptr<void> make_handle_owner(Native native, int (*free)(Native*)) {
  const auto release = [native, free](void*) mutable {
    if (!finalized()) try_call(free, &native);
  };
  return {static_cast<void*>(nullptr), release};
}

}  // namespace detail

enum class Threads { single, funneled, serialized, multiple };

// Initializes MPI unless it is initialized, and finalizes it if it initialized it.
class Environment {
 public:
  explicit Environment(Threads required = Threads::single) : Environment(nullptr, nullptr, required) {}
  Environment(int& argc, char**& argv, Threads required = Threads::single)
      : Environment(&argc, &argv, required) {}
  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;

  // During stack unwinding the other ranks are not finalizing, so MPI_Finalize would deadlock.
  ~Environment() {
    if (owns_ && !finalized() && std::uncaught_exceptions() == exceptions_) MPI_Finalize();
  }

  static Threads threads() {
    int level = 0, index = 0;
    detail::call(MPI_Query_thread, &level);
    while (levels[index] < level) ++index;
    return static_cast<Threads>(index);
  }

 private:
  static constexpr int levels[] = {MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED,
                                   MPI_THREAD_MULTIPLE};

  Environment(int* argc, char*** argv, Threads required) {
    int provided = 0;
    if (owns_) detail::call(MPI_Init_thread, argc, argv, levels[static_cast<int>(required)], &provided);
    detail::Runtime::get();
  }

  const bool owns_ = !initialized();
  const int exceptions_ = std::uncaught_exceptions();
};

}  // namespace weft::mpi
