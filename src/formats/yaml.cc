#include "formats/yaml.h"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "formats/text.h"

namespace bulkhead {
namespace {

using Kind = Field::Kind;

constexpr std::string_view kMergeKey = "<<";

[[noreturn]] void FailTooDeep(Place place) {
  place.Fail(fmt::format("lists and maps nest more than {} deep, which is the limit", kMaxNesting));
}

// yaml-cpp does not know a carriage return alone for the end of a line.
std::string WithLineFeeds(std::string_view saved) {
  std::string text(saved);
  for (std::size_t at = text.find('\r'); at != text.npos; at = text.find('\r', at + 1)) {
    if (text[at + 1] != '\n') text[at] = '\n';
  }
  return text;
}

// The UTF-16 unit that `text` starts by spelling as `\uXXXX`, or 0.
unsigned EscapedUnit(std::string_view text) {
  unsigned unit = 0;
  if (text.size() < 6 || !text.starts_with("\\u")) return 0;
  return std::from_chars(&text[2], text.data() + 6, unit, 16).ptr == text.data() + 6 ? unit : 0;
}

// JSON spells a character past U+FFFF as two escapes, and YAML as one.
std::string WithoutSurrogates(std::string_view json) {
  std::string yaml;
  for (std::size_t at = 0; (at = json.find('\\')) != json.npos;) {
    yaml += json.substr(0, at);
    json.remove_prefix(at);
    const unsigned high = EscapedUnit(json) - 0xd800;
    const unsigned low = high < 0x400 ? EscapedUnit(json.substr(6)) - 0xdc00 : 0x400;
    const bool pair = low < 0x400;
    const std::string_view escape = json.substr(0, pair ? 12 : 2);
    yaml += pair ? fmt::format("\\U{:08x}", 0x10000 + (high << 10 | low)) : std::string(escape);
    json.remove_prefix(escape.size());
  }
  return yaml.append(json);
}

// yaml-cpp scans to the end of an open bracket before it reports anything, so runaway brackets
// have to be caught first. The margin is for unpaired ones in comments and strings.
void RefuseRunawayBrackets(std::string_view text, Place place) {
  constexpr int kMaxOpen = 10'000;
  int open = 0;
  for (const char c : text) {
    if (c == '\n') ++place.line;
    if ((c == ']' || c == '}') && open > 0) --open;
    if ((c == '[' || c == '{') && ++open > kMaxOpen) FailTooDeep(place);
  }
}

// `index` counts from 0.
std::string_view LineOf(std::string_view text, int index) {
  for (; index > 0 && !text.empty(); --index) {
    text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
  }
  return text.substr(0, text.find('\n'));
}

// As `quota:4` does.
bool LacksSpace(std::string_view line) {
  line = Trimmed(line);
  const std::size_t end = line.find_first_not_of(" -abcdefghijklmnopqrstuvwxyz");
  return end != line.npos && line[end] == ':' && end + 1 < line.size() && line[end + 1] != ' ';
}

// The parser's messages do not name these usual causes.
std::string_view HintFor(std::string_view text, int index) {
  const std::string_view line = LineOf(text, index);
  const auto has = [&](std::string_view part) { return line.find(part) != line.npos; };
  if (has("\t")) return "; indent with spaces, not tabs";
  if (has(": >") || has(": !=")) return "; put a range of versions in quotes, as in \">=560\"";
  if (has("[@") || has(" @")) return "; a name cannot start with `@`, and a group's needs none";
  if (line.starts_with("```")) return "; remove the Markdown fence";
  // After a key, such a space makes the next line the faulty one.
  if (has("\u00a0") || LineOf(text, index - 1).find("\u00a0") != text.npos) {
    return "; replace the no-break spaces with plain ones";
  }
  if (LacksSpace(line) || LacksSpace(LineOf(text, index - 1)))
    return "; put a space after a key's colon";
  return "";
}

// A map's own keys win over merged ones, and earlier merged ones over later.
std::vector<Field> Merged(std::vector<Field> entries) {
  if (std::ranges::find(entries, kMergeKey, &Field::key) == entries.end()) return entries;
  std::vector<Field> merged;
  std::vector<Field> sources;
  std::set<std::string_view> taken;
  for (const Field& entry : entries) {
    taken.insert(entry.key);
    if (entry.key != kMergeKey) {
      merged.push_back(entry);
    } else if (entry.kind == Kind::kList) {
      sources.insert(sources.end(), entry.children->begin(), entry.children->end());
    } else {
      sources.push_back(entry);
    }
  }
  for (const Field& source : sources) {
    if (source.kind != Kind::kMap) source.Fail("must be an alias of a map, or a list of them");
    const std::size_t before = merged.size();
    // A key repeated within one source is kept twice, for its reader to refuse.
    for (const Field& entry : *source.children) {
      if (!taken.contains(entry.key)) merged.push_back(entry);
    }
    if (merged.size() == before) continue;
    for (const Field& entry : *source.children) taken.insert(entry.key);
  }
  return merged;
}

// Builds fields from the parser's events. yaml-cpp's own tree is several times larger, and would
// hide repeated keys and the cost of aliases.
class Builder : public YAML::EventHandler {
 public:
  // Without its text, a tree shares all that an alias repeats, and merges nothing.
  enum class Text : std::uint8_t { kKept, kDropped };

  Builder(Place start, Text text) : start_(start), text_(text) {}

  std::vector<Field> documents() && { return std::move(documents_); }
  [[nodiscard]] Place At(const YAML::Mark& mark) const {
    return {.file = start_.file, .line = start_.line + std::max(mark.line, 0)};
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // At a stray comma the parser reports empty documents for ever.
    if (std::exchange(document_start_, mark.pos) == mark.pos) {
      At(mark).Fail("not valid YAML: a stray character");
    }
    anchors_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Add({.field = {.place = At(mark)}}, anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& text) override {
    const std::string_view kept = text_ == Text::kKept ? Trimmed(text) : "";
    Add({.field = {.kind = Kind::kText, .place = At(mark), .text = std::string(kept)},
         .bytes = kValueBytes + text.size()},
        anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) At(mark).Fail("an alias may not stand inside its own anchor");
    aliased_bytes_ += found->second.bytes;
    if (aliased_bytes_ > kMaxAliasedBytes) {
      At(mark).Fail(fmt::format("aliases expand to more than {}GiB, which is the limit",
                                kMaxAliasedBytes >> 30));
    }
    Built copy = found->second;
    copy.field.place = At(mark);
    Add(std::move(copy), YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    Open(Kind::kList, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    Open(Kind::kMap, mark, anchor);
  }
  void OnSequenceEnd() override { Close(); }
  void OnMapEnd() override { Close(); }

 private:
  // `bytes` and `depth` are what they would be with every alias written out.
  struct Built {
    Field field;
    std::size_t bytes = kValueBytes;
    int depth = 0;
  };
  struct Unfinished {
    Built built;
    YAML::anchor_t anchor;
    std::vector<Field> children;
    std::optional<Field> key;  // Awaiting its value.
  };

  // Items repeat their list's key for the sake of messages, which show only its start.
  [[nodiscard]] std::string NextKey() const {
    if (open_.empty()) return "";
    const Unfinished& parent = open_.back();
    return parent.key ? parent.key->text : parent.built.field.key.substr(0, kMaxNameBytes);
  }

  void Open(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (std::ssize(open_) == kMaxNesting) FailTooDeep(At(mark));
    open_.push_back(
        {.built = {.field = {.kind = kind, .place = At(mark), .key = NextKey()}, .depth = 1},
         .anchor = anchor});
  }

  void Close() {
    Unfinished last = std::move(open_.back());
    open_.pop_back();
    Field& field = last.built.field;
    if (last.built.depth > kMaxNesting) FailTooDeep(field.place);
    if (field.kind == Kind::kMap) last.children = Merged(std::move(last.children));
    field.children = std::make_shared<const std::vector<Field>>(std::move(last.children));
    Add(std::move(last.built), last.anchor);
  }

  void Add(Built built, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = built;
    if (open_.empty()) {
      if (built.field.kind != Kind::kEmpty) documents_.push_back(std::move(built.field));
      return;
    }
    Unfinished& parent = open_.back();
    parent.built.bytes += built.bytes;
    parent.built.depth = std::max(parent.built.depth, built.depth + 1);
    if (parent.built.field.kind == Kind::kMap && !parent.key) {
      if (built.field.kind != Kind::kText) built.field.place.Fail("a key must be a plain word");
      parent.key = std::move(built.field);
      return;
    }
    built.field.key = NextKey();
    if (parent.key) built.field.place = std::exchange(parent.key, std::nullopt)->place;
    parent.children.push_back(std::move(built.field));
  }

  Place start_;
  Text text_;
  std::vector<Field> documents_;
  std::vector<Unfinished> open_;
  std::map<YAML::anchor_t, Built> anchors_;
  std::size_t aliased_bytes_ = 0;
  int document_start_ = -1;
};

std::vector<Field> Build(std::string text, Builder builder) {
  std::istringstream stream(std::move(text));
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    if (error.msg == YAML::ErrorMsg::EOF_IN_SCALAR) {
      builder.At(error.mark).Fail("not valid YAML: a quote above this line is never closed");
    }
    builder.At(error.mark)
        .Fail(fmt::format("not valid YAML: {}{}", Quoted(error.msg),
                          HintFor(stream.view(), error.mark.line)));
  }
  return std::move(builder).documents();
}

}  // namespace

std::vector<Field> ParseYaml(std::string_view saved, Place start) {
  if (saved.size() > kMaxYamlBytes) {
    start.Fail(fmt::format("YAML is limited to {}MiB a file; split it, or use `count` or CSV",
                           kMaxYamlBytes >> 20));
  }
  std::string text = WithLineFeeds(saved);
  if (Trimmed(text).starts_with('{') && Trimmed(Trimmed(text).substr(1)).starts_with('"')) {
    text = WithoutSurrogates(text);
  }
  if (text.starts_with("//")) start.Fail("a comment starts with `#`, in JSON too");
  RefuseRunawayBrackets(text, start);
  // yaml-cpp overlooks an unclosed quote if the text ends in white space, so it gets a comment.
  if (!text.empty() && text.find_last_of(" \t\n") == text.size() - 1) text += '#';
  // Aliases that go past the limit are found out before they take the memory.
  if (text.find('&') != text.npos && text.find('*') != text.npos) {
    Build(text, Builder(start, Builder::Text::kDropped));
  }
  return Build(std::move(text), Builder(start, Builder::Text::kKept));
}

}  // namespace bulkhead
