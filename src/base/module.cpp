#include "base/module.hpp"

#include <dlfcn.h>

#include <filesystem>

#include "base/error.hpp"
#include "base/unique_fd.hpp"
#include "directories.h"

namespace weft {

std::string get_module_directory() {
  Dl_info self{};
  const bool is_shared = dladdr(reinterpret_cast<void*>(&get_module_directory), &self) != 0 &&
                         std::string_view(self.dli_fname).find("libmpi") != std::string_view::npos;
  if (!is_shared) return WEFT_MODULE_DIRECTORY;
  std::error_code error;
  const std::filesystem::path library = std::filesystem::canonical(self.dli_fname, error);
  if (error) fail(ErrorClass::other, "cannot resolve the path {}: {}", self.dli_fname, error.message());
  return library.parent_path() / "weft";
}

void* load_module(std::string_view name, const char* entry, const std::string& directory) {
  reserve_standard_descriptors();  // libfabric and PMIx open descriptors at any time from now on
  void* module = dlopen(format_text("{}/{}.so", directory, name).c_str(), RTLD_NOW | RTLD_LOCAL);
  void* function = module != nullptr ? dlsym(module, entry) : nullptr;
  if (function == nullptr) fail(ErrorClass::other, "cannot load Weft's {} module: {}", name, dlerror());
  return function;
}

}  // namespace weft
