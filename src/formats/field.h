// One value of the input, whether from YAML or from a table, and the ways to read it.
//
// Everything here throws `BadInput`, which never leaves this folder: scenario_reader.cc turns it
// into an `Error`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/input_limits.h"
#include "formats/regional_number.h"
#include "model/error.h"
#include "model/modes.h"
#include "model/names.h"
#include "model/units.h"
#include "model/version.h"

namespace bulkhead {

struct BadInput {
  Error error;
};

struct Place {
  std::string_view file;
  int line = 1;

  [[nodiscard]] std::string text() const;  // `FILE:LINE`.
  [[noreturn]] void Fail(std::string_view message) const;
};

// Cheap to copy: copies share their children.
struct Field {
  enum class Kind : std::uint8_t { kEmpty, kText, kList, kMap };

  Kind kind = Kind::kEmpty;
  std::optional<DecimalMark> decimal_mark;  // Only in a table, whose numbers may be regional.
  Place place;
  std::string key;  // An item of a list has the list's.
  std::string text;
  std::shared_ptr<const std::vector<Field>> children;  // Only of a list or a map.

  // A field with this one's place and the given key.
  [[nodiscard]] Field WithText(std::string_view new_key, std::string_view new_text) const;
  [[nodiscard]] Field WithChildren(std::string_view new_key, Kind new_kind,
                                   std::vector<Field> new_children) const;

  // As `kMaxSectionBytes` counts them.
  [[nodiscard]] std::size_t ExpandedBytes() const;

  // "FILE:LINE: KEY: `TEXT` PREDICATE", or "FILE:LINE: `KEY` PREDICATE" where there is no text.
  [[noreturn]] void Fail(std::string_view predicate) const;

  // Text is a list too: `a|b`, `a, b` or `a; b`.
  [[nodiscard]] std::vector<Field> AsList(std::size_t most = kMaxItems) const;
  // A map whose keys the user chooses: they are distinct names. Text is one too: `a=1|b=2`.
  [[nodiscard]] std::vector<Field> AsMap(std::size_t most = kMaxItems) const;

  [[nodiscard]] const std::string& AsText() const;
  // Not empty, not too long, and printable.
  [[nodiscard]] std::string AsName() const;
  // Without repeats, in order of first mention.
  [[nodiscard]] std::vector<std::string> AsNames() const;
  [[nodiscard]] std::vector<std::string> AsNamespaces() const;
  [[nodiscard]] bool AsFlag() const;
  // The position of this word in `names`, in any letter case.
  [[nodiscard]] std::size_t AsChoice(std::span<const std::string_view> names) const;
  template <typename Enum>
  [[nodiscard]] Enum As() const {
    return static_cast<Enum>(AsChoice(NamesOf(Enum{})));
  }
  [[nodiscard]] TierSet AsTiers() const;
  [[nodiscard]] Qos AsQos() const;  // One that can be asked for.
  [[nodiscard]] Version AsVersion() const;
  [[nodiscard]] std::string AsDate() const;   // YYYY-MM-DD.
  [[nodiscard]] std::string AsProse() const;  // It may be long, and folded over lines.

  [[nodiscard]] std::int64_t AsInteger(std::int64_t least, std::int64_t most) const;
  [[nodiscard]] int AsInt(int least, int most) const;
  [[nodiscard]] int AsPriority() const;
  [[nodiscard]] std::int64_t AsThousandths(std::int64_t most_whole) const;
  [[nodiscard]] Share AsGpus(Share most) const;
  [[nodiscard]] Millicores AsCpu(Millicores most) const;
  [[nodiscard]] Bytes AsSize(Bytes most) const;
  [[nodiscard]] Mebibytes AsGpuMemory() const;  // Above zero; rounded up.
  [[nodiscard]] Duration AsDuration() const;
  [[nodiscard]] Duration AsPositiveDuration() const;
};

using Keys = std::span<const std::string_view>;

// A map with fixed keys. A key with no value counts as left out.
class Record {
 public:
  // Fails on a key that is repeated or not among `keys`. `noun` is what the map describes, such as
  // "a node". `map` must outlive the record.
  Record(const Field& map, std::string_view noun, Keys keys);

  // The keys that the map leaves out then come from `defaults`, which must outlive the record.
  void SetDefaults(std::span<const Field> defaults) { defaults_ = defaults; }

  [[nodiscard]] const Place& place() const { return map_.place; }
  [[nodiscard]] const Field& map() const { return map_; }
  [[nodiscard]] std::span<const Field> defaults() const { return defaults_; }

  // Null if left out.
  [[nodiscard]] const Field* Find(std::string_view key) const;
  // Fails if left out.
  [[nodiscard]] const Field& Need(std::string_view key) const;

  // Sets `target` to what `read` makes of the field, unless that is left out.
  template <typename Target, typename Value, typename... Bounds>
  void Read(std::string_view key, Target& target, Value (Field::*read)(Bounds...) const,
            std::type_identity_t<Bounds>... bounds) const {
    if (const Field* field = Find(key)) target = (field->*read)(bounds...);
  }

 private:
  const Field& map_;
  std::string_view noun_;
  std::span<const Field> defaults_;
};

// One map with the keys that have a value in `maps`, each of which is checked as a `Record`. Fails
// if two set the same key.
[[nodiscard]] Field JoinMaps(std::span<const Field> maps, std::string_view noun, Keys keys);

}  // namespace bulkhead
