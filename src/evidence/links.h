// Checks that the lines of an export are the ones that were written and signed.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "evidence/claim.h"
#include "evidence/decoding.h"

namespace bulkhead::evidence {

// What an auditor holds apart from the export.
struct Anchors {
  std::vector<std::string> keys;
  std::vector<Checkpoint> checkpoints;  // Their signatures are valid.
  std::vector<std::string> blanks;  // The empty files of a folder: checkpoints that were missed.
};

// `checkpoints` are files with lines of checkpoints, or folders of such files.
[[nodiscard]] Result<Anchors> ReadAnchors(const std::vector<std::string>& keys,
                                          const std::vector<std::string>& checkpoints);

class Links {
 public:
  explicit Links(const Anchors& anchors);

  // The line's record, if it has one that matches its own hash. Valid until the next call.
  [[nodiscard]] Entry* Take(std::string_view line, std::int64_t number);

  // Whether any line so far has had the form of evidence.
  [[nodiscard]] bool recognised() const { return recognised_; }
  // Whether each record so far has followed from the one before.
  [[nodiscard]] bool unbroken() const { return chain_.failures == 0; }
  [[nodiscard]] const std::string& key() const { return key_; }
  // The last record that a checkpoint held elsewhere vouches for.
  [[nodiscard]] std::int64_t anchored() const { return anchored_; }

  // The claims `chain`, `signatures`, `key` and `checkpoints`.
  [[nodiscard]] std::vector<Claim> Finish() &&;

 private:
  void TakeRecord(const Entry& entry, std::string_view hash);
  void TakeKey(const Entry& entry);
  void TakeCheckpoint(const Checkpoint& checkpoint);
  void CompareWithHeld();
  // Casts doubt on all that is not yet signed.
  void Unsigned(std::string_view why);
  void Fail(Claim& claim, std::int64_t first, std::int64_t last, std::string words);

  LineDecoder decoder_;
  DecodedLine decoded_;
  std::vector<std::string> trusted_;
  std::multimap<std::int64_t, std::string> held_;  // Hashes, until they have been compared.
  Claim chain_, signatures_, keys_, checkpoints_;

  bool recognised_ = false;
  std::int64_t line_ = 0;
  std::int64_t seq_ = 0;  // Of the last record that was in its place.
  std::string hash_{kNoHash};
  std::int64_t damaged_ = 0;  // Lines since then, each of which may have been a record.
  std::int64_t stray_ = -1;   // The last record that was out of its place.

  std::string key_;
  std::int64_t signed_ = 0;
  std::int64_t doubted_after_ = -1;  // One forgery spoils every later checkpoint, and is one flaw.
  bool checkpoint_due_ = false;
  std::string last_signature_;
  bool head_signed_ = false;
  std::int64_t anchored_ = 0;
};

}  // namespace bulkhead::evidence
