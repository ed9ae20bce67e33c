// The library headers that most sources reach. With --enable-precompiled-header, they are parsed only once.
// Weft's own headers stay out, since a compiler does not notice that a precompiled header is outdated.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <coroutine>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>
