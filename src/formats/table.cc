#include "formats/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "formats/node_section.h"
#include "formats/text.h"
#include "formats/workload_section.h"
#include "formats/yaml.h"

namespace bulkhead {
namespace {

using Kind = Field::Kind;

const Dialect kOwnWorkloads = {.noun = "a workload", .subject = Subject::kWorkloads};
const Dialect kOwnNodes = {.noun = "a node", .subject = Subject::kNodes};

// The dialect that knows most of a header reads the table; on a tie, the first.
constexpr std::array kDialects = {&kOwnWorkloads, &kOwnNodes, &kAlibabaPods,
                                  &kAlibabaNodes, &kItpJobs,  &kPhillyJobs};

// The keys whose maps may be spread over columns.
constexpr auto kMapKeys = NameList("labels", "software", "resources", "node-filter");

// Columns for people. Skipping any other unknown column would hide a misspelt `isolation`.
constexpr auto kRemarkKeys =
    NameList("comment", "comments", "description", "note", "notes", "remark", "remarks");

void RefuseUnclosed(const CsvRow& row) {
  if (row.unclosed) row.place.Fail("a quoted cell is not closed; write a `\"` inside it as `\"\"`");
}

bool Has(Keys keys, std::string_view key) { return std::ranges::find(keys, key) != keys.end(); }

Keys OwnKeys(Subject subject) { return subject == Subject::kNodes ? NodeKeys() : WorkloadKeys(); }

// `Labels.rack` is `labels`.
std::string KeyOf(std::string_view heading) {
  const std::string key = Dashed(heading);
  const std::string before_dot = key.substr(0, key.find('.'));
  return Has(kMapKeys, before_dot) ? before_dot : key;
}

// One foreign column, such as `gpu`, is more likely a slip than a dialect, so it counts for none.
int CountKnown(const CsvRow& row, const Dialect& dialect) {
  std::set<std::string> own;
  std::set<std::string> foreign;
  for (const std::string& cell : row.cells) {
    const std::string key = KeyOf(cell);
    if (Has(OwnKeys(dialect.subject), key)) {
      own.insert(key);
    } else if (Has(dialect.columns, key)) {
      foreign.insert(key);
    }
  }
  return static_cast<int>(own.size() + (foreign.size() > 1 ? foreign.size() : 0));
}

// A locale that separates cells by semicolons does so because its decimal mark is the comma.
DecimalMark MarkFor(char separator) {
  if (separator == ',') return DecimalMark::kPoint;
  return separator == ';' ? DecimalMark::kComma : DecimalMark::kUnknown;
}

// What spreadsheets and data frames write where a formula failed or a value is missing.
bool IsPlaceholder(std::string_view cell) {
  return cell == "N/A" || cell == "#N/A" || cell == "#NAME?" ||
         (cell.starts_with('#') && cell.ends_with('!'));
}

// A cell in brackets is YAML, which gives a table every key that a YAML file has.
Field FieldOf(const Field& cell) {
  if (IsPlaceholder(cell.text)) cell.Fail("stands for a missing value; fill the cell or empty it");
  if (!cell.text.starts_with('[') && !cell.text.starts_with('{')) return cell;
  // Inside a map, the value takes the column's key, and must be all of the cell.
  const std::vector<Field> documents =
      ParseYaml(fmt::format("{}: {}", cell.key, cell.text), cell.place);
  if (documents.size() != 1 || !documents[0].children || documents[0].children->size() != 1) {
    cell.Fail("must be one list or one map");
  }
  return documents[0].children->front();
}

}  // namespace

Table::Table(std::string_view file, std::string_view text) : text_(text), start_{.file = file} {
  if (text.size() > kMaxTableBytes) {
    start_.Fail(fmt::format("a table is limited to {}MiB; split it", kMaxTableBytes >> 20));
  }
  const std::string_view valid = text.substr(0, ValidUtf8Bytes(text));
  if (valid.size() < text.size()) {
    start_.line += static_cast<int>(
        std::max(std::ranges::count(valid, '\n'), std::ranges::count(valid, '\r')));
    start_.Fail("the text is not UTF-8; save the file as \"CSV UTF-8\"");
  }
  // The line that names a separator is then skipped like any title.
  const std::string_view first = text_.substr(text_.starts_with('"') ? 1 : 0, 5);
  const bool named = first.size() == 5 && Lowercase(first).starts_with("sep=");
  FindHeader(named ? first.substr(4) : ",;\t|");
  ReadColumns();
}

// The header is the first row with two known columns, or failing that with one.
void Table::FindHeader(std::string_view separators) {
  std::array<int, 3> best{};
  for (const char separator : separators) {
    CsvReader reader(text_, separator, start_);
    for (int i = 0; i <= kMaxTitleRows; ++i) {
      const std::optional<CsvRow> row = reader.Next();
      if (!row) break;
      for (const Dialect* dialect : kDialects) {
        const int known = CountKnown(*row, *dialect);
        const std::array<int, 3> rank = {std::min(known, 2), -row->place.line, known};
        if (known == 0 || rank <= best) continue;
        best = rank;
        separator_ = separator;
        header_ = *row;
        dialect_ = dialect;
      }
    }
  }
  if (dialect_ == nullptr) {
    const std::string_view first = text_.substr(0, text_.find_first_of("\r\n"));
    start_.Fail(fmt::format(
        "found no header{}; a table starts with a row of keys, such as `name,model,gpus` for nodes "
        "or `name,tenant,gpus` for workloads",
        first.empty() ? "" : ", as " + Quoted(first) + " has no known key"));
  }
}

void Table::ReadColumns() {
  RefuseUnclosed(header_);
  if (header_.cells.size() > kMaxColumns) {
    header_.place.Fail(fmt::format("a table is limited to {} columns", kMaxColumns));
  }
  std::vector<std::string_view> known(dialect_->columns.begin(), dialect_->columns.end());
  std::ranges::copy(OwnKeys(subject()), std::back_inserter(known));
  std::set<std::pair<std::string, std::string>> seen;
  for (const std::string& heading : header_.cells) {
    Column& column = columns_.emplace_back(Column{.key = KeyOf(heading)});
    column.skipped = Has(kRemarkKeys, column.key) || column.key.starts_with("x-");
    if (heading.empty() || column.skipped) continue;
    if (!Has(known, column.key)) {
      header_.place.Fail(
          fmt::format("unknown column {} for {}; the nearest known key is `{}`, and a heading that "
                      "starts with `x-` is skipped",
                      Quoted(heading), dialect_->noun, Nearest(column.key, known)));
    }
    // A heading in capitals throughout is one of style, and does not spell a label.
    column.subkey = heading.substr(std::min(column.key.size() + 1, heading.size()));
    if (!heading.starts_with(column.key)) column.subkey = Lowercase(column.subkey);
    column.translated = Has(dialect_->columns, column.key);
    if (!seen.emplace(column.key, column.subkey).second) {
      header_.place.Fail(fmt::format("the column {} is repeated; keep one", Quoted(heading)));
    }
  }
  while (columns_.back().key.empty()) columns_.pop_back();
}

void Table::ForEachEntry(const std::function<void(const Field&)>& visit) const {
  CsvReader reader(text_, separator_, start_);
  while (const std::optional<CsvRow> row = reader.Next()) {
    if (row->place.line > header_.place.line && HoldsEntry(*row)) visit(EntryOf(*row));
  }
}

bool Table::HoldsEntry(const CsvRow& row) const {
  RefuseUnclosed(row);
  const std::string& first = *std::ranges::find_if_not(row.cells, &std::string::empty);
  const bool comment = row.cells[0].starts_with("# ") || (row.cells.size() == 1 && first[0] == '#');
  if (comment || row.cells == header_.cells) return false;
  if (Has(NameList("total", "totals", "total:", "grand total"), Lowercase(first))) {
    row.place.Fail(fmt::format("{} may be a row of sums or {}; remove the row or rename it",
                               Quoted(first), dialect_->noun));
  }
  if (row.cells.size() < columns_.size()) {
    row.place.Fail(fmt::format("the row has {} of the {} cells that the header on line {} names",
                               row.cells.size(), columns_.size(), header_.place.line));
  }
  return true;
}

Field Table::EntryOf(const CsvRow& row) const {
  const Field blank{.decimal_mark = MarkFor(separator_), .place = row.place};
  std::vector<Field> fields;
  std::vector<Field> foreign;
  std::map<std::string_view, std::vector<Field>> maps;
  for (std::size_t i = 0; i < row.cells.size(); ++i) {
    const std::string& cell = row.cells[i];
    if (cell.empty()) continue;
    if (i >= columns_.size() || columns_[i].key.empty()) {
      row.place.Fail(fmt::format(
          "cell {}, {}, has no heading; name its column, or quote the cell that holds a separator",
          i + 1, Quoted(cell)));
    }
    const Column& column = columns_[i];
    if (column.skipped) continue;
    if (column.subkey.empty()) {
      (column.translated ? foreign : fields).push_back(FieldOf(blank.WithText(column.key, cell)));
    } else {
      maps[column.key].push_back(FieldOf(blank.WithText(column.subkey, cell)));
    }
  }
  for (auto& [key, entries] : maps) {
    fields.push_back(blank.WithChildren(key, Kind::kMap, std::move(entries)));
  }
  if (dialect_->translate != nullptr) {
    const Field map = blank.WithChildren("", Kind::kMap, std::move(foreign));
    for (Field& field : dialect_->translate(Record(map, dialect_->noun, dialect_->columns))) {
      field.decimal_mark.reset();
      fields.push_back(std::move(field));
    }
  }
  return blank.WithChildren("", Kind::kMap, std::move(fields));
}

}  // namespace bulkhead
