#include "device/support.hpp"

#include <filesystem>

#include "base/module.hpp"

namespace weft::device {

// The module is not loaded, since that would load the driver. The second device node is that of Linux on
// Windows.
bool is_cuda_supported() try {
  using std::filesystem::exists;
  return (exists("/dev/nvidiactl") || exists("/dev/dxg")) && exists(get_module_directory() + "/cuda.so");
} catch (const std::exception&) {
  return false;
}

}  // namespace weft::device
