#include "store/index_rows.h"

#include <optional>
#include <utility>

#include "base/check.h"

namespace ebbcache::store {
namespace {

// Numbers are big-endian, so that keys sort by file and then by group.
void Append(std::string& out, std::uint64_t value, int bytes) {
  while (bytes-- > 0) out.push_back(static_cast<char>(value >> (8 * bytes)));
}

void Append(std::string& out, std::string_view text) {
  Append(out, text.size(), 4);
  out += text;
}

// Takes fields off the front of a row. Past its end they are empty, and ok() is false.
class Fields {
 public:
  explicit Fields(std::string_view row) : rest_(row) {}

  template <typename T = std::uint64_t>
  T Number(std::size_t bytes) {
    T value = 0;
    for (const unsigned char byte : Take(bytes)) value = value << 8U | byte;
    return value;
  }
  std::string Text() { return std::string(Take(Number(4))); }

  bool ok() const { return ok_; }
  bool empty() const { return rest_.empty(); }

 private:
  std::string_view Take(std::size_t bytes) {
    ok_ = ok_ && bytes <= rest_.size();
    const std::string_view field = rest_.substr(0, ok_ ? bytes : 0);
    rest_.remove_prefix(ok_ ? bytes : rest_.size());
    return field;
  }

  std::string_view rest_;
  bool ok_ = true;
};

// Row 0 of a file is its object, and row n + 1 its group n. The rows of file 0 are the models.
std::string RowKey(FileId file, std::uint32_t row) {
  std::string key;
  Append(key, file, 5);
  Append(key, row, 3);
  return key;
}

std::optional<ObjectRecord> DecodeObject(std::string_view row) {
  Fields fields(row);
  ObjectRecord object;
  object.size = fields.Number(8);
  for (auto* size : {&object.blocks.edge, &object.blocks.edge_span, &object.blocks.largest}) {
    *size = fields.Number<std::uint32_t>(4);
  }
  for (auto* text :
       {&object.name.bucket, &object.name.key, &object.name.version_id, &object.etag}) {
    *text = fields.Text();
  }
  if (!fields.ok() || !fields.empty()) return std::nullopt;
  return object;
}

// Appends the row's blocks, or none of them.
bool DecodeBlocks(std::uint32_t group, std::string_view row, std::vector<BlockRecord>& blocks) {
  const std::size_t before = blocks.size();
  for (Fields fields(row); !fields.empty();) {
    const auto place = fields.Number<std::uint32_t>(1);
    const BlockRecord block{.index = group * kBlocksPerRow + place,
                            .checksum = fields.Number<std::uint32_t>(4),
                            .last_read_ms = fields.Number(6)};
    if (!fields.ok() || place >= kBlocksPerRow ||
        (!blocks.empty() && blocks.back().index >= block.index)) {
      blocks.resize(before);
      return false;
    }
    blocks.push_back(block);
  }
  return true;
}

}  // namespace

IndexChange PutObject(FileId file, const ObjectRecord& object) {
  std::string row;
  Append(row, object.size, 8);
  for (const auto size : {object.blocks.edge, object.blocks.edge_span, object.blocks.largest}) {
    Append(row, size, 4);
  }
  for (const auto* text :
       {&object.name.bucket, &object.name.key, &object.name.version_id, &object.etag}) {
    Append(row, *text);
  }
  return {RowKey(file, 0), std::move(row)};
}

IndexChange DeleteObject(FileId file) { return {RowKey(file, 0), std::nullopt}; }

IndexChange PutBlocks(FileId file, std::uint32_t group, std::span<const BlockRecord> blocks) {
  if (blocks.empty()) return {RowKey(file, group + 1), std::nullopt};
  std::string row;
  for (const BlockRecord& block : blocks) {
    Append(row, block.index % kBlocksPerRow, 1);
    Append(row, block.checksum, 4);
    Append(row, block.last_read_ms, 6);
  }
  return {RowKey(file, group + 1), std::move(row)};
}

IndexChange PutModel(std::uint32_t tier, std::string model) {
  return {RowKey(0, tier), std::move(model)};
}

Result<void> ReadIndex(Volume& volume, const IndexVisitor& visitor) {
  FileId current = 0;
  std::optional<ObjectRecord> object;
  std::vector<BlockRecord> blocks;
  const auto finish_object = [&] {
    const bool go_on = !object || visitor.object(current, *object, blocks);
    object.reset();
    blocks.clear();
    return go_on;
  };
  EBB_TRY(volume.ScanIndex([&](std::string_view key, std::string_view value) {
    Fields fields(key);
    const FileId file = fields.Number(5);
    const auto row = fields.Number<std::uint32_t>(3);
    bool understood = fields.ok() && fields.empty();
    if (understood && file != current && !finish_object()) return false;
    if (understood && file == 0) {
      visitor.model(row, value);
    } else if (understood && row == 0) {
      current = file;
      object = DecodeObject(value);
      understood = object.has_value();
    } else if (understood) {
      understood = object && DecodeBlocks(row - 1, value, blocks);
    }
    if (!understood) visitor.stray(key);
    return true;
  }));
  finish_object();
  return {};
}

}  // namespace ebbcache::store
