// Contiguous copies of the sections of one call that no datatype can describe.
#pragma once

#include <memory>
#include <vector>

#include "fortran/buffer_hooks.hpp"
#include "fortran/section_layout.hpp"

namespace weft::fortran {

class StagingBuffers final : public Staging {
 public:
  // Returns a filled staging buffer, or null if the allocation fails.
  void* add(const SectionLayout& layout, bool is_written);

  void copy_in() override;

  // Writes only what the call has changed: another operation may own the rest of the section.
  void copy_out() override;

 private:
  struct Buffer {
    SectionLayout layout;
    bool is_written;
    std::unique_ptr<char[]> bytes;  // if `is_written`, followed by a snapshot of the initial contents

    void fill() const;
  };

  std::vector<Buffer> buffers_;
};

}  // namespace weft::fortran
