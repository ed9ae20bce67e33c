#include <algorithm>
#include <iterator>

#include "tools/weft/layout_picture.hpp"

namespace weft {
namespace {

using Cell = LayoutPicture::Cell;

size_t get_offset_width(const LayoutPicture& picture) {
  size_t widest = 0;
  for (size_t line = 0; line < picture.get_lines().size(); ++line) {
    widest = std::max(widest, std::to_string(picture.get_line_offset(line)).size());
  }
  return widest;
}

// The alphabet starts again after 26 kinds.
char get_symbol(int kind, bool full) {
  if (kind == LayoutPicture::mixed_kind) return full ? '#' : '+';
  return static_cast<char>((full ? 'A' : 'a') + kind % 26);
}

// The first seven are Okabe and Ito's, which stay apart for color-blind readers.
const char* get_color(int kind) {
  static constexpr const char* colors[] = {"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00",
                                           "#56b4e9", "#f0e442", "#6a3d9a", "#8c510a", "#a6d854"};
  return kind == LayoutPicture::mixed_kind ? "#555555" : colors[kind % std::size(colors)];
}

// Calls visit(kind, name) for each entry of the legend.
template <class Visit>
void for_each_legend_entry(const LayoutPicture& picture, Visit visit) {
  for (int kind = 0; kind < std::ssize(picture.get_kinds()); ++kind)
    visit(kind, get_type_info(picture.get_kinds()[kind]).name);
  if (picture.has_mixed_cells()) visit(LayoutPicture::mixed_kind, "several types");
}

class Svg {
 public:
  static constexpr size_t margin = 16, pitch = 14, line_height = 20, character_width = 8;
  static constexpr const char* gap_color = "#ececec";

  // `text` must contain no markup.
  void write(size_t x, size_t y, std::string_view text) {
    body_ += format_text("<text x='{}' y='{}'>{}</text>\n", x, y + pitch - 3, text);
    extend_canvas(x + text.size() * character_width, y + pitch);
  }

  void draw_square(size_t x, size_t y, const char* color, int percent = 100) {
    body_ += format_text("<rect x='{}' y='{}' width='{}' height='{}' fill='{}{}'/>\n", x, y, pitch - 1,
                         pitch - 1, color, percent < 100 ? format_text("' fill-opacity='0.{}", percent) : "");
    extend_canvas(x + pitch, y + pitch);
  }

  std::string get_document() const {
    return format_text(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{}' height='{}' viewBox='0 0 {} {}' "
        "font-family='monospace' font-size='13'>\n<rect width='100%' height='100%' "
        "fill='white'/>\n{}</svg>\n",
        width_, height_, width_, height_, body_);
  }

 private:
  void extend_canvas(size_t x, size_t y) {
    width_ = std::max(width_, x + margin);
    height_ = std::max(height_, y + margin);
  }

  std::string body_;
  size_t width_ = 0, height_ = 0;
};

}  // namespace

std::string draw_in_text(const LayoutPicture& picture) {
  std::string drawing = format_text("  {}\n\n", picture.describe_scale());
  const size_t width = get_offset_width(picture) + 2;
  for (size_t line = 0; line < picture.get_lines().size(); ++line) {
    const std::string offset = std::to_string(picture.get_line_offset(line));
    drawing += format_text("{}{}  ", std::string(width - offset.size(), ' '), offset);
    for (const Cell& cell : picture.get_lines()[line]) {
      drawing += cell.empty() ? '.' : get_symbol(cell.kind, picture.is_full(cell));
    }
    drawing += '\n';
  }
  drawing += '\n';
  for_each_legend_entry(picture, [&](int kind, const char* name) {
    drawing +=
        format_text("  {}  {}\n", std::string{get_symbol(kind, true), ' ', get_symbol(kind, false)}, name);
  });
  return drawing + "  .    no data; the second sign of each pair is a cell that is partly data\n";
}

std::string draw_in_svg(const LayoutPicture& picture, const std::vector<std::string>& captions) {
  Svg svg;
  size_t y = Svg::margin;
  const auto next_line = [&] { return std::exchange(y, y + Svg::line_height); };
  for (const std::string& caption : captions) svg.write(Svg::margin, next_line(), caption);
  svg.write(Svg::margin, next_line(), picture.describe_scale());
  y += Svg::line_height / 2;

  const size_t left = Svg::margin + (get_offset_width(picture) + 1) * Svg::character_width;
  for (size_t line = 0; line < picture.get_lines().size(); ++line, y += Svg::pitch) {
    const std::string offset = std::to_string(picture.get_line_offset(line));
    svg.write(left - (offset.size() + 1) * Svg::character_width, y, offset);
    size_t x = left;
    for (const Cell& cell : picture.get_lines()[line]) {
      // Even the least data must stand out from a gap.
      const int percent =
          cell.empty() || picture.is_full(cell) ? 100 : 30 + static_cast<int>(55 * cell.filled);
      svg.draw_square(std::exchange(x, x + Svg::pitch), y,
                      cell.empty() ? Svg::gap_color : get_color(cell.kind), percent);
    }
  }

  y += Svg::line_height;
  const auto draw_legend_entry = [&](const char* color, const char* name) {
    svg.draw_square(left, y, color);
    svg.write(left + Svg::line_height, next_line(), name);
  };
  for_each_legend_entry(picture,
                        [&](int kind, const char* name) { draw_legend_entry(get_color(kind), name); });
  draw_legend_entry(Svg::gap_color, "no data; a pale cell is partly data");
  return svg.get_document();
}

}  // namespace weft
