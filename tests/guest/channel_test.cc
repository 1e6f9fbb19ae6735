#include "guest/channel.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/wait.h>

#include <chrono>
#include <thread>

#include "guest/attestation.h"
#include "tests/built/built.h"
#include "tests/guest/fake_guest.h"
#include "tests/guest/fake_verifier.h"
#include "tests/guest/leases.h"

namespace bulkhead::guest {
namespace {

using testing::HasSubstr;

class GuestChannel : public testing::Test {
 protected:
  Result<std::string> Await() {
    for (int tries = 0; tries < 12000; ++tries) {
      if (auto answer = channel_->Poll()) return *std::move(answer);
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    return tl::unexpected(Error{"the guest never answered"});
  }

  // What the host hears from the script that a guest runs.
  Result<std::string> FromScript(std::vector<std::string> variables) {
    const fakes::FakeGuest qemu(socket_);
    channel_.emplace(socket_, nonce_);
    EXPECT_FALSE(channel_->Poll());
    const Descriptor port = qemu.Accept();
    variables.push_back("BULKHEAD_FAKE_VERIFIER=" + verifier_.folder().string());
    std::vector<char*> environment;
    for (std::string& variable : variables) environment.push_back(variable.data());
    environment.push_back(nullptr);
    std::string script = BULKHEAD_SOURCE_DIR "/deploy/guest/bulkhead-attest";
    char* const words[] = {script.data(), nullptr};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (const int fd : {0, 1}) posix_spawn_file_actions_adddup2(&actions, port.get(), fd);
    pid_t pid = 0;
    const int failed = posix_spawn(&pid, words[0], &actions, nullptr, words, environment.data());
    posix_spawn_file_actions_destroy(&actions);
    if (failed != 0) return SystemError("cannot run the script", failed);
    Result<std::string> answer = Await();
    channel_.reset();  // The script ends with its input.
    waitpid(pid, nullptr, 0);
    return answer;
  }

  fakes::FakeVerifier verifier_;
  std::filesystem::path socket_ = verifier_.folder() / "port";
  std::string nonce_ = Must(NewNonce());
  std::optional<Channel> channel_{std::in_place, socket_, nonce_};
};

TEST_F(GuestChannel, WaitsForQemuAndRepeatsTheNonceToAGuestThatComesLate) {
  EXPECT_FALSE(channel_->Poll());
  fakes::FakeGuest guest(socket_);
  EXPECT_FALSE(channel_->Poll());
  EXPECT_EQ(guest.AwaitNonce(), nonce_);
  guest.Send("hello\n");
  EXPECT_FALSE(channel_->Poll());
  EXPECT_EQ(guest.AwaitNonce(), nonce_);
  guest.Send("result " + nonce_ + " [1,");
  EXPECT_FALSE(channel_->Poll());
  guest.Send("2]\r\n");
  EXPECT_EQ(Must(Await()), "[1,2]");
}

TEST_F(GuestChannel, ConnectsAgainAndPassesOverWhatWasMeantForAnEarlierListener) {
  fakes::FakeGuest guest(socket_);
  EXPECT_FALSE(channel_->Poll());
  ASSERT_TRUE(guest.AwaitNonce());
  guest.Send("result " + nonce_ + " half");
  guest.HangUp();
  EXPECT_FALSE(channel_->Poll());
  EXPECT_FALSE(channel_->Poll());
  ASSERT_EQ(guest.AwaitNonce(), nonce_);
  guest.Send("the rest\nresult 00 old\nnone 00 old\n");
  guest.Answer("new");
  EXPECT_EQ(Must(Await()), "new");
}

TEST_F(GuestChannel, ShowsAGuestsExcuseSafely) {
  fakes::FakeGuest guest(socket_);
  EXPECT_FALSE(channel_->Poll());
  ASSERT_TRUE(guest.AwaitNonce());
  guest.Decline("no\x1b[2J driver" + std::string(5000, 'x'));
  const std::string why = WhyNot(Await());
  EXPECT_THAT(why, HasSubstr("the guest has no result: no?[2J driver"));
  EXPECT_LT(why.size(), 400);
}

TEST_F(GuestChannel, TakesTheLongestResultAndGivesUpOnMore) {
  fakes::FakeGuest guest(socket_);
  EXPECT_FALSE(channel_->Poll());
  ASSERT_TRUE(guest.AwaitNonce());
  const std::jthread talker([&] {
    guest.Answer(std::string(kMostResultBytes, 'x'));
    guest.Send(std::string(4 * kMostResultBytes, 'x'));
  });
  EXPECT_EQ(Await().value_or("").size(), kMostResultBytes);
  EXPECT_THAT(WhyNot(Await()), HasSubstr("longer than 256 KiB"));
  channel_.reset();
}

TEST_F(GuestChannel, TheGuestsScriptSendsTheVerifiersResultOrSaysWhyItHasNone) {
  const std::string path = "PATH=" + built::Fakes() + ":/usr/bin:/bin";
  const auto refusal = [&](const std::string& flaw) {
    const Time start = Seconds(std::time(nullptr));
    const VerifierRules rules{fakes::Signer::kIssuer, verifier_.keys(), {{0, "7"}, {1, "8"}}};
    const std::string result =
        Must(FromScript({path, "BULKHEAD_FAKE_GPU_IDS=7 8", "BULKHEAD_FAKE_FLAW=" + flaw}));
    return Must(Appraise(result, rules, {nonce_, start, {0, 1}}, Seconds(std::time(nullptr))))
        .refusal;
  };
  EXPECT_EQ(refusal("none"), "");
  EXPECT_THAT(refusal("failed-measurement"), HasSubstr("measres"));
  EXPECT_THAT(WhyNot(FromScript(
                  {path, "BULKHEAD_FAKE_FLAW=unreachable", "ATTEST_TRIES=2", "ATTEST_PAUSE=0"})),
              HasSubstr("nvattest failed: The verifier is unreachable"));
  std::filesystem::create_symlink("/bin/date", verifier_.folder() / "date");
  EXPECT_THAT(WhyNot(FromScript({"PATH=" + verifier_.folder().string()})),
              HasSubstr("nvattest is not installed"));
}

}  // namespace
}  // namespace bulkhead::guest
