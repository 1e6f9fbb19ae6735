#include "kube/client/link.h"

#include "api/url.h"
#include "kube/client/client_testing.h"
#include "kube/live_testing.h"

namespace bulkhead::kube {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class LinkTest : public ClientTest {
 protected:
  Errand Send(Call call) {
    return link_->Send(std::move(call), [this](const Outcome& got) { outcomes_.push_back(got); });
  }
  Errand Post(const std::string& target, Lane lane = Lane::kUrgent) {
    return Send({.verb = Verb::kPost, .target = target, .body = "{}", .lane = lane});
  }
  Outcome Ended() {
    Until([&] { return !outcomes_.empty(); });
    Outcome first = outcomes_.front();
    outcomes_.pop_front();
    return first;
  }
  // The next attempt, after as many pauses as it takes.
  Exchange& Retried() {
    while (Silent()) now_ += Seconds(1);
    return Next();
  }
  Errand Follow() {
    return link_->Follow(
        {.target = "/stream", .lane = Lane::kWatch}, [this] { heard_.emplace_back("opened"); },
        [this](Value line) { heard_.push_back(line.Json()); },
        [this](const Outcome& got) { outcomes_.push_back(got); });
  }

  std::deque<Outcome> outcomes_;
  std::vector<std::string> heard_;
};

TEST_F(LinkTest, SendsEachVerbWithItsTypeAndATimeOutOnOneKeptConnection) {
  Connect();
  for (const auto& [verb, method, type] : std::vector<std::tuple<Verb, std::string, std::string>>{
           {Verb::kPost, "POST", "application/json"},
           {Verb::kMergePatch, "PATCH", "application/merge-patch+json"},
           {Verb::kGet, "GET", ""},
           {Verb::kStrategicPatch, "PATCH", "application/strategic-merge-patch+json"},
           {Verb::kPut, "PUT", "application/json"},
           {Verb::kDelete, "DELETE", "application/json"}}) {
    std::string name;
    link_->Send({verb, "/pods/" + UrlEncoded("a/b?c") + "?x=1", type.empty() ? "" : "[1]"},
                [&](const Outcome& outcome) { name = outcome.value()["name"].Text(); });
    Exchange& request = Next();
    EXPECT_EQ(request.connection, 1);
    EXPECT_THAT(request.head,
                testing::StartsWith(method + " /pods/a%2Fb%3Fc?x=1&timeout=30000ms "));
    EXPECT_EQ(absl::StrContains(request.head, "Content-Type: " + type), !type.empty());
    EXPECT_THAT(request.head, testing::Not(HasSubstr("gzip")));
    EXPECT_EQ(request.body, type.empty() ? "" : "[1]");
    request.Answer(200, R"({"name": "a"})", "", /*keep=*/true);
    Until([&] { return name == "a"; });
  }
}

TEST_F(LinkTest, ARefusalCarriesTheServersStatusAndIsFinal) {
  Connect();
  Post("/a");
  Next().Refuse(409, "Conflict");
  const Outcome outcome = Ended();
  EXPECT_EQ(std::tie(outcome.status, outcome.reason, outcome.message, outcome.doubtful),
            std::make_tuple(409, "Conflict", "said 409", false));
  Post("/a");
  Next().Answer(400, "<html>");
  EXPECT_EQ(Ended().message, "HTTP 400");
}

TEST_F(LinkTest, UrgentCallsQueueInOrderAndALeaseNever) {
  Connect({.urgent_at_once = 1});
  for (const char* target : {"/1", "/2", "/3"}) Post(target);
  Exchange& first = Next();
  EXPECT_EQ(first.url.path, "/1");
  EXPECT_TRUE(Silent());
  EXPECT_EQ(link_->unfinished(Lane::kUrgent), 3);
  first.Answer(201);
  EXPECT_EQ(Next().url.path, "/2");
}

TEST_F(LinkTest, IdleCallsTrickleWhileUrgentOnesLastAndThenFlow) {
  Connect({.idle_at_once = 3, .idle_trickle = Seconds(1)});
  for (int i = 0; i < 4; ++i) Post("/event", Lane::kIdle);
  Post("/bind");
  Exchange& bind = Next();
  EXPECT_EQ(bind.url.path, "/bind");
  EXPECT_TRUE(Silent());
  now_ += Seconds(1);
  EXPECT_EQ(Next().url.path, "/event");
  EXPECT_TRUE(Silent());
  bind.Answer(201);
  Next();
  Next();
  EXPECT_TRUE(Silent());
}

TEST_F(LinkTest, WaitsAsLongAsA429AsksUnlessTheCallOptsOut) {
  Connect();
  Post("/bind");
  Next().Refuse(429, "TooManyRequests", "Retry-After: 7\r\n");
  const Time refused = now_;
  Retried().Answer(201);
  EXPECT_GE(now_ - refused, Seconds(7));
  const Outcome bound = Ended();
  EXPECT_TRUE(bound.ok());
  EXPECT_FALSE(bound.doubtful);

  Send({.verb = Verb::kPost, .target = "/eviction", .waits_out_429 = false});
  Next().Refuse(429, "TooManyRequests", "Retry-After: 10\r\n");
  EXPECT_EQ(Ended().retry_after, Seconds(10));
}

TEST_F(LinkTest, RepeatsAfterAFailureAndSaysThatTheWriteMayHaveHappened) {
  Connect();
  Post("/bind");
  Next().HangUp();
  Retried().Refuse(503, "ServiceUnavailable");
  Retried().Refuse(409, "Conflict");
  const Outcome outcome = Ended();
  EXPECT_EQ(outcome.status, 409);
  EXPECT_TRUE(outcome.doubtful);

  Send({.target = "/a", .attempts = 2});
  Next().Answer(500);
  Retried().Answer(502);
  EXPECT_EQ(Ended().status, 502);
}

TEST_F(LinkTest, AnUnrepeatableCallGoesOutOnceEvenOnAKeptConnection) {
  Connect();
  Post("/warm");
  Next().Answer(201, "{}", "", /*keep=*/true);
  Ended();
  Send({.verb = Verb::kPost, .target = "/once", .repeatable = false});
  Next().HangUp();
  const Outcome outcome = Ended();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(outcome.doubtful);
  EXPECT_THAT(outcome.message, HasSubstr("the connection broke"));
  EXPECT_TRUE(Silent());
}

TEST_F(LinkTest, WhatNeverReachedTheServerIsInNoDoubtAndIsTriedAgain) {
  Connect({}, {}, /*listening=*/false);
  Send({.verb = Verb::kPost, .target = "/again", .repeatable = false});
  Send({.verb = Verb::kPost, .target = "/once", .attempts = 1});
  const Outcome outcome = Ended();
  EXPECT_THAT(outcome.message, HasSubstr("cannot connect"));
  EXPECT_FALSE(outcome.doubtful);
  Listen();
  EXPECT_EQ(Retried().url.path, "/again");
}

TEST_F(LinkTest, AfterATimeOutALeaseTrustsNoOlderConnection) {
  Connect();
  Post("/1");
  Post("/2");
  for (Exchange* request : {&Next(), &Next()}) request->Answer(201, "{}", "", /*keep=*/true);
  Until([&] { return outcomes_.size() == 2; });
  outcomes_.clear();
  Send({.target = "/slow", .attempts = 1, .timeout = Duration(20)});
  EXPECT_THAT(Ended().message, HasSubstr("no answer in time"));
  Send({.target = "/lease", .lane = Lane::kLease});
  Exchange* request = &Next();
  if (request->url.path == "/slow") request = &Next();
  EXPECT_GT(request->connection, 2);
}

TEST_F(LinkTest, ReadsATokenFileAgainOnlyWhenItIsRefusedOrOld) {
  const ScratchFolder folder;
  Connect({}, {.token_file = folder.Write("token", "one")});
  const auto presented = [&](const std::string& token, int status) {
    Exchange& request = Next();
    EXPECT_THAT(request.head, HasSubstr("Bearer " + token + "\r\n"));
    request.Answer(status);
  };
  folder.Write("token", "two");
  Send({.target = "/a", .attempts = 1});
  presented("one", 401);
  presented("two", 200);
  EXPECT_TRUE(Ended().ok());

  folder.Write("token", "three");
  now_ += Seconds(60);
  Post("/a");
  presented("three", 401);
  EXPECT_EQ(Ended().status, 401);
}

TEST_F(LinkTest, ABurstOf401sRunsThePluginOnce) {
  const ScratchFolder folder;
  const std::string plugin = folder.Write("plugin", R"(#!/bin/sh
printf x >>"$0.runs"
printf '{"kind": "ExecCredential", "apiVersion": "v", "status": {"token": "%s"}}' `cat "$0.runs"`)");
  Connect({}, {.plugin = ExecPlugin{.api_version = "v", .command = plugin}});
  for (int i = 0; i < 3; ++i) Post("/a");
  for (Exchange* request : {&Next(), &Next(), &Next()}) request->Answer(401);
  for (int i = 0; i < 3; ++i) EXPECT_THAT(Next().head, HasSubstr("Bearer xx\r\n"));
  EXPECT_EQ(folder.Read("plugin.runs"), "xx");
}

TEST_F(LinkTest, ReadOnlyLetsOutNothingButGet) {
  Connect({.read_only = true});
  for (const Verb verb :
       {Verb::kPost, Verb::kPut, Verb::kDelete, Verb::kMergePatch, Verb::kStrategicPatch}) {
    Send({.verb = verb, .target = "/a", .lane = Lane::kLease});
    EXPECT_TRUE(outcomes_.empty());
    EXPECT_EQ(Ended().reason, "ReadOnly");
  }
  EXPECT_TRUE(Silent());
}

TEST_F(LinkTest, AGuardStopsWritesUpToTheLastMomentButNoReadOrLease) {
  Connect();
  int permits = 1;  // Spent before the connection is ready.
  link_->GuardWrites([&] { return permits-- > 0; });
  for (int i = 0; i < 2; ++i) {
    Post("/bind");
    const Outcome outcome = Ended();
    EXPECT_EQ(outcome.reason, "Dropped");
    EXPECT_FALSE(outcome.doubtful);
  }
  Post("/lease", Lane::kLease);
  EXPECT_EQ(Next().url.path, "/lease");
  Send({.target = "/read"});
  EXPECT_EQ(Next().url.path, "/read");
}

TEST_F(LinkTest, ACancelledCallFreesItsPlaceAndIsNotHeardOf) {
  Connect({.urgent_at_once = 1});
  const Errand flying = Post("/1");
  link_->Cancel(Post("/2"));
  Post("/3");
  Next();
  link_->Cancel(flying);
  EXPECT_EQ(Next().url.path, "/3");
  EXPECT_TRUE(outcomes_.empty());
}

TEST_F(LinkTest, TimersRingInOrderUnlessCancelled) {
  Connect();
  const Errand last = link_->After(Seconds(3), [&] { heard_.emplace_back("cancelled"); });
  link_->After(Seconds(9), [&] { heard_.emplace_back("early"); });
  link_->After(Seconds(2), [&] { heard_.emplace_back("second"); });
  link_->After(Seconds(1), [&] {
    heard_.emplace_back("first");
    link_->Cancel(last);
  });
  now_ += Seconds(5);
  link_->Turn(Seconds(3600));
  EXPECT_THAT(heard_, ElementsAre("first", "second"));
}

TEST_F(LinkTest, AnotherThreadEndsATurn) {
  Connect();
  const Time start = Uptime();
  const std::jthread waker([&] { link_->Wake(); });
  link_->Turn(Seconds(120));
  EXPECT_LT(Uptime() - start, Seconds(120));
}

TEST_F(LinkTest, AStreamIsCutIntoLinesHoweverItArrives) {
  Connect();
  Follow();
  Exchange& stream = Next();
  stream.Agree();
  Until([&] { return heard_.size() == 1; });
  stream.Pour("[1]\n\n[2");
  Until([&] { return heard_.size() == 2; });
  stream.Pour(",3]\n[4]\n");
  stream.End();
  EXPECT_TRUE(Ended().ok());
  EXPECT_THAT(heard_, ElementsAre("opened", "[1]", "[2,3]", "[4]"));
}

TEST_F(LinkTest, AStreamThatIsRefusedOrGarbledEndsWithTheCause) {
  Connect();
  Follow();
  Next().Refuse(403, "Forbidden");
  EXPECT_EQ(Ended().reason, "Forbidden");
  Follow();
  Exchange& stream = Next();
  stream.Agree();
  stream.Pour("<html>\n[1]\n");
  EXPECT_THAT(Ended().message, HasSubstr("not lines of JSON"));
  EXPECT_THAT(heard_, ElementsAre("opened"));
}

TEST(LinkOverTls, PresentsItsCertificateOnlyToAServerThatItTrusts) {
  MockApiServer server;
  const MockCertificate own("client");
  server.On("/a?timeout=30000ms", {{200, "{}"}});
  for (const bool trusted : {false, true}) {
    const std::unique_ptr<Link> link =
        Link::Open({{.host = "127.0.0.1",
                     .port = server.port(),
                     .authority = trusted ? server.authority() : own.Pem(),
                     .server_name = MockApiServer::kName},
                    {.fixed = {.certificate = own.Pem(), .key = own.KeyPem()}}})
            .value();
    std::optional<Outcome> outcome;
    link->Send({.target = "/a", .attempts = 1}, [&](const Outcome& got) { outcome = got; });
    while (!outcome) link->Turn(Seconds(1));
    EXPECT_EQ(outcome->ok(), trusted) << outcome->message;
  }
  ASSERT_EQ(server.requests().size(), 1);
  EXPECT_TRUE(server.requests()[0].certified);
}

TEST(Parser, AValueGivesItsJsonAndAHashThatOnlyTheOrderOfMembersLeavesAlone) {
  Parser parser;
  EXPECT_FALSE(parser.Parse("{"));
  EXPECT_EQ(parser.Parse(R"({"a": {"b": [1, "\n"]}})")["a"].Json(), R"({"b":[1,"\n"]})");
  EXPECT_EQ(Value().Json(), "null");
  const std::uint64_t hash = parser.Parse(R"({"a": 1, "b": [2, 3]})").Hash();
  EXPECT_EQ(parser.Parse(R"({"b": [2, 3], "a": 1})").Hash(), hash);
  for (const char* other : {R"({"a": 1, "b": [3, 2]})", R"({"a": "1", "b": [2, 3]})",
                            R"({"b": 1, "a": [2, 3]})", R"({"a": true, "b": [2, 3]})", "{}"}) {
    EXPECT_NE(parser.Parse(other).Hash(), hash) << other;
  }
}

}  // namespace
}  // namespace bulkhead::kube
