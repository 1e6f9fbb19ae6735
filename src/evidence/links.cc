#include "evidence/links.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "evidence/lines.h"

namespace bulkhead::evidence {
namespace {

std::string RecordsInWords(std::int64_t first, std::int64_t last) {
  return first >= last ? fmt::format("record {}", first)
                       : fmt::format("records {} to {}", first, last);
}

Result<std::string> ReadPublicKey(const std::string& path) {
  constexpr std::size_t kMostPemBytes = 64 << 10;
  std::string pem;
  const Result<void> read = ReadLines(path, [&](std::string_view line, std::int64_t) {
    return pem.append(line).append("\n").size() < kMostPemBytes;
  });
  if (!read) return tl::unexpected(read.error());
  if (std::optional<std::string> key = KeyOfPem(pem)) return *std::move(key);
  return tl::unexpected(
      Error{path + " is no Ed25519 public key in PEM; `bulkhead evidence key` prints one"});
}

// An earlier export serves too, since it has checkpoints among its records.
Result<void> ReadHeldFile(const std::string& path, std::vector<Checkpoint>& held) {
  LineDecoder decoder;
  std::int64_t bad = 0;
  const std::size_t before = held.size();
  const Result<void> read = ReadLines(path, [&](std::string_view line, std::int64_t number) {
    const DecodedLine decoded = decoder.Decode(line);
    if (std::holds_alternative<Entry>(decoded)) return true;
    const auto* checkpoint = std::get_if<Checkpoint>(&decoded);
    if (checkpoint != nullptr && IsSigned(*checkpoint)) {
      held.push_back(*checkpoint);
    } else {
      bad = number;
    }
    return bad == 0;
  });
  if (!read || (bad == 0 && held.size() > before)) return read;
  return tl::unexpected(Error{fmt::format(
      "{}:{}: there is no signed checkpoint here; keep what `bulkhead evidence checkpoint` prints, "
      "as it is",
      path, std::max<std::int64_t>(bad, 1))});
}

Result<std::vector<std::string>> HeldFilesAt(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (!fs::is_directory(path, error)) return std::vector{path};
  std::vector<std::string> files;
  for (fs::recursive_directory_iterator it(path, error); !error && it != end(it);
       it.increment(error)) {
    std::error_code ignored;
    const bool hidden = it->path().filename().string().starts_with('.');
    if (hidden) it.disable_recursion_pending();
    if (hidden || it->is_directory(ignored)) continue;
    files.push_back(it->path());
  }
  if (error) return tl::unexpected(Error{fmt::format("cannot read {}: {}", path, error.message())});
  if (files.empty()) return tl::unexpected(Error{path + " has no files, and so no checkpoints"});
  std::ranges::sort(files);
  return files;
}

}  // namespace

Result<Anchors> ReadAnchors(const std::vector<std::string>& keys,
                            const std::vector<std::string>& checkpoints) {
  Anchors anchors;
  for (const std::string& path : keys) {
    const Result<std::string> key = ReadPublicKey(path);
    if (!key) return tl::unexpected(key.error());
    anchors.keys.push_back(*key);
  }
  for (const std::string& path : checkpoints) {
    const Result<std::vector<std::string>> files = HeldFilesAt(path);
    if (!files) return tl::unexpected(files.error());
    const std::size_t before = anchors.checkpoints.size();
    for (const std::string& file : *files) {
      std::error_code error;
      if (file != path && std::filesystem::file_size(file, error) == 0) {
        anchors.blanks.push_back(file);
        continue;
      }
      const Result<void> read = ReadHeldFile(file, anchors.checkpoints);
      if (!read) return tl::unexpected(read.error());
    }
    if (anchors.checkpoints.size() == before)
      return tl::unexpected(Error{path + " has only empty files, and so no checkpoints"});
  }
  return anchors;
}

Links::Links(const Anchors& anchors)
    : trusted_(anchors.keys),
      chain_{"chain", "Each record follows from the one before", "record"},
      signatures_{"signatures", "Every record is under a signature", "checkpoint"},
      keys_{"key", "The signatures are by a key that you hold", "key"},
      checkpoints_{"checkpoints", "It agrees with the checkpoints that you hold", "checkpoint"} {
  for (const Checkpoint& held : anchors.checkpoints) held_.emplace(held.seq, held.hash);
  checkpoints_.cases = std::ssize(held_);
  if (trusted_.empty()) {
    keys_.doubt = "without --key, anybody could have written all of it, and signed it themselves";
  }
  if (held_.empty()) {
    checkpoints_.doubt =
        "without --checkpoints, whoever has the key could have cut or rewritten the history";
  }
}

void Links::Fail(Claim& claim, std::int64_t first, std::int64_t last, std::string words) {
  claim.Fail({line_, first, std::max(first, last), std::move(words)});
}

Entry* Links::Take(std::string_view line, std::int64_t number) {
  line_ = number;
  decoded_ = decoder_.Decode(line);
  if (const auto* checkpoint = std::get_if<Checkpoint>(&decoded_)) {
    recognised_ = true;
    TakeCheckpoint(*checkpoint);
    return nullptr;
  }
  Entry* const entry = std::get_if<Entry>(&decoded_);
  recognised_ |= entry != nullptr;
  if (entry != nullptr && IsSealed(line)) {
    TakeRecord(*entry, StatedHash(line));
    return entry;
  }
  const std::int64_t place = seq_ + ++damaged_;
  Fail(chain_, place, place,
       entry != nullptr
           ? fmt::format("record {} does not match its hash, so it was edited", entry->seq)
           : fmt::format("where record {} is due, the line is no record or checkpoint", place));
  return nullptr;
}

void Links::TakeRecord(const Entry& entry, std::string_view hash) {
  ++chain_.cases;
  if (entry.seq <= seq_) {
    if (std::exchange(stray_, entry.seq) == entry.seq - 1) return;
    return Fail(
        chain_, entry.seq, entry.seq,
        fmt::format("record {} comes after record {}, so it was repeated, inserted or moved",
                    entry.seq, seq_));
  }
  if (const std::int64_t due = seq_ + damaged_ + 1; entry.seq > due) {
    Fail(chain_, due, entry.seq - 1,
         fmt::format(
             "it lacks {} here{}", RecordsInWords(due, entry.seq - 1),
             seq_ == 0 ? "; an export from a later record belongs after the one before it" : ""));
  } else if (entry.seq == seq_ + 1 && entry.prev != hash_) {
    Fail(chain_, std::max<std::int64_t>(seq_, 1), entry.seq,
         fmt::format("record {} does not follow from the one before, so one of them was replaced",
                     entry.seq));
  }
  if (checkpoint_due_ && damaged_ == 0) Unsigned("its checkpoint is missing");
  seq_ = entry.seq;
  hash_ = hash;
  damaged_ = 0;
  checkpoint_due_ = seq_ % kCheckpointEvery == 0;
  head_signed_ = false;
  TakeKey(entry);
  CompareWithHeld();
}

void Links::TakeKey(const Entry& entry) {
  if (!entry.record) return;
  const auto* start = entry.seq == 1 ? std::get_if<Start>(&*entry.record) : nullptr;
  const auto* change = std::get_if<KeyChange>(&*entry.record);
  if (start == nullptr && change == nullptr) return;
  key_ = start != nullptr ? start->key : change->key;
  ++keys_.cases;
  if (std::ranges::count(trusted_, key_) > 0) return;
  // Anybody could claim a change of key, so only the auditor's word makes it good.
  if (change != nullptr) {
    Fail(keys_, seq_, seq_,
         fmt::format("record {} changes the key, as a forger would; if the operator did lose the "
                     "old one, pass both with --key",
                     seq_));
  } else if (!trusted_.empty()) {
    Fail(keys_, 1, 1, "it is signed with another key");
  }
}

void Links::CompareWithHeld() {
  if (held_.empty() || held_.begin()->first > seq_) return;
  const auto [first, last] = held_.equal_range(seq_);
  for (auto held = first; held != last; ++held) {
    if (held->second == hash_) {
      anchored_ = seq_;
      continue;
    }
    Fail(checkpoints_, std::min(anchored_ + 1, seq_), seq_,
         fmt::format("your checkpoint of record {} has another hash: the history was rewritten "
                     "within {}, or is another host's",
                     seq_, RecordsInWords(std::min(anchored_ + 1, seq_), seq_)));
  }
  held_.erase(first, last);
}

void Links::Unsigned(std::string_view why) {
  if (std::exchange(doubted_after_, signed_) == signed_) return;
  const std::int64_t first = std::clamp<std::int64_t>(seq_, 1, signed_ + 1);
  Fail(signatures_, first, seq_, fmt::format("{}: {}", RecordsInWords(first, seq_), why));
}

void Links::TakeCheckpoint(const Checkpoint& checkpoint) {
  ++signatures_.cases;
  if (key_.empty())
    key_ = checkpoint.key;  // The first record is missing, which is a flaw of its own.
  if (!IsSigned(checkpoint)) return Unsigned("the checkpoint's signature is not valid");
  if (checkpoint.key != key_) return Unsigned("the checkpoint is signed with another key");
  if (checkpoint.seq != seq_) {
    if (damaged_ > 0) return;
    return Unsigned(fmt::format(
        "the checkpoint here is of record {}, so something was dropped, inserted or moved",
        checkpoint.seq));
  }
  if (checkpoint.hash != hash_) {
    return Unsigned("this is not what was signed, so something was changed and hashed anew");
  }
  if (std::exchange(last_signature_, checkpoint.signature) == checkpoint.signature) {
    return Unsigned("the checkpoint is repeated");
  }
  // A host's own comes first, and once.
  if (checkpoint.head == checkpoint_due_) Unsigned("a checkpoint is missing or out of its place");
  signed_ = seq_;
  checkpoint_due_ = false;
  head_signed_ = checkpoint.head;
}

std::vector<Claim> Links::Finish() && {
  // Its checkpoints would vouch for their own key.
  if (keys_.cases == 0 && chain_.failures == 0)
    Fail(chain_, 1, 1, "it has no first record that names its key");
  if (!head_signed_ && damaged_ == 0) {
    Unsigned(signed_ < seq_
                 ? "no checkpoint follows, so the end was cut off or added"
                 : "the export's last checkpoint does not follow, so the end was cut off");
  }
  for (const auto& [seq, hash] : held_) {
    Fail(checkpoints_, std::min(seq, seq_ + 1), seq,
         seq > seq_ ? fmt::format("you hold a checkpoint of record {}, and it ends at {}: its tail "
                                  "was cut, or it is older than the checkpoint",
                                  seq, seq_)
                    : fmt::format("you hold a checkpoint of record {}, which it lacks", seq));
  }
  return {std::move(chain_), std::move(signatures_), std::move(keys_), std::move(checkpoints_)};
}

}  // namespace bulkhead::evidence
