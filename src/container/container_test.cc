// What needs no running container. tests/container runs real ones.
#include "container/container.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <cstdlib>
#include <set>
#include <sstream>

#include "container/environment.h"
#include "container/gpu_edits.h"
#include "container/image_source.h"
#include "container/layers.h"
#include "container/mounts.h"
#include "hardware/file.h"
#include "tests/container/test_image.h"

namespace bulkhead::oci {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Kind = TarEntry::Kind;
using Strings = std::vector<std::string>;

template <typename Value>
std::string Problem(const Result<Value>& result) {
  return result ? "" : result.error().message;
}

Strings Targets(const std::vector<Mount>& mounts) {
  Strings targets;
  for (const Mount& mount : mounts) targets.push_back(mount.target);
  return targets;
}

TEST(Mounts, AreReadAsPeopleWriteThem) {
  const std::vector<std::pair<std::string, Mount>> cases = {
      {"/data", {"/data", "/data"}},
      {"/data/:ro", {"/data", "/data", true}},
      {"/data//sets:/in/:rw", {"/data/sets", "/in"}},
      {"../my sets:/in:ro", {"/home/my sets", "/in", true}},
      {".", {"/home/ann", "/home/ann"}},
      {"ro", {"/home/ann/ro", "/home/ann/ro"}},
      {"/dev/infiniband", {"/dev/infiniband", "/dev/infiniband"}},
  };
  for (const auto& [text, want] : cases) {
    EXPECT_TRUE(ParseMount(text, "/home/ann") == want) << text;
    EXPECT_EQ(Problem(CheckContainerOptions({.mounts = {text}})), "");
  }
  EXPECT_THAT(Problem(ParseMount("../../dev/nvidia1", "/home/ann")), HasSubstr("--gpus"));
}

TEST(Mounts, ComeAfterThoseThatHoldThemAndTheLastOfATargetWins) {
  std::vector<Mount> mounts = {{"a", "/x/y"}, {"b", "/x-1"}, {"c", "/x"}, {"d", "/x/y"}};
  OrderMounts(mounts);
  EXPECT_THAT(Targets(mounts), ElementsAre("/x", "/x-1", "/x/y"));
  EXPECT_EQ(mounts.back().source, "d");
}

TEST(Options, MistakesAreRefusedWithARemedy) {
  const std::vector<std::pair<ContainerOptions, std::string>> cases = {
      {{.image = "--privileged"}, "no image's name"},
      {{.image = "ubuntu\r"}, "no image's name"},
      {{.image = "./saved.tar"}, "docker-archive:./saved.tar"},
      {{.mounts = {""}}, "write SOURCE"},
      {{.mounts = {"type=bind,source=/a,target=/b"}}, "write SOURCE"},
      {{.mounts = {"/a:/b:z"}}, "write SOURCE"},
      {{.mounts = {"/a:b"}}, "absolute path"},
      {{.mounts = {"/"}}, "add another target"},
      {{.mounts = {"/a:/proc/sys"}}, "add another target"},
      {{.mounts = {"/dev:/host-dev"}}, "--gpus"},
      {{.mounts = {"/dev/dri/renderD129"}}, "--gpus"},
      {{.shm_size = Bytes(0)}, "above zero"},
  };
  for (const auto& [options, want] : cases) {
    EXPECT_THAT(Problem(CheckContainerOptions(options)), HasSubstr(want));
  }
}

TEST(Environment, OnlyWhatDescribesTheHostIsKeptFromAnImage) {
  for (const char* name : {"PATH", "LD_PRELOAD", "CONDA_PREFIX", "PYTHONPATH", "LC_ALL"}) {
    EXPECT_TRUE(DescribesHost(name)) << name;
  }
  for (const char* name : {"HF_TOKEN", "NCCL_DEBUG", "PYTHONUNBUFFERED", "TERM", "DATA_PATH"}) {
    EXPECT_FALSE(DescribesHost(name)) << name;
  }
}

class InFolder : public ::testing::Test {
 protected:
  InFolder() {
    std::string name = fs::temp_directory_path() / "container-XXXXXX";
    top_ = mkdtemp(name.data());
  }
  ~InFolder() override { fs::remove_all(top_); }

  fs::path top_;
};

class Layers : public InFolder {
 protected:
  Layers() { fs::create_directory(root_); }

  std::string ApplyBytes(const std::string& bytes) {
    PutFile(top_ / "layer", bytes);
    return Problem(ApplyLayer(top_ / "layer", root_));
  }
  void Apply(const Layer& layer) { EXPECT_EQ(ApplyBytes(Tar(layer)), ""); }

  // PATH=CONTENT for each file.
  std::set<std::string> Files() const {
    std::set<std::string> files;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root_)) {
      if (entry.is_symlink() || entry.is_directory()) continue;
      files.insert(entry.path().lexically_relative(root_).string() + "=" + *ReadWhole(entry));
    }
    return files;
  }

  fs::path root_ = top_ / "root";
};

TEST_F(Layers, AreReadHoweverTheyArePacked) {
  EXPECT_EQ(ApplyBytes(Tar({{"./a", "1"}})), "");
  EXPECT_EQ(ApplyBytes(Tar({{"/b", "2"}}, Packing::kGzip)), "");
  EXPECT_EQ(ApplyBytes(Tar({{"caf\xc3\xa9/\xff", "3"}}, Packing::kZstd)), "");
  EXPECT_EQ(ApplyBytes(Tar({})), "");
  EXPECT_THAT(Files(), ElementsAre("a=1", "b=2", "caf\xc3\xa9/\xff=3"));
}

TEST_F(Layers, ReplaceFilesWithFoldersAndTheReverse) {
  Apply({{"a", "file"}, {"b/inner", "1"}, {"c/kept", "2"}, {"d", "c/kept", Kind::kHardLink}});
  Apply({{"a", "", Kind::kFolder},
         {"a/inner", "3"},
         {"b", "file"},
         {"c", "", Kind::kFolder},
         {"d", "own"}});
  EXPECT_THAT(Files(), ElementsAre("a/inner=3", "b=file", "c/kept=2", "d=own"));
}

TEST_F(Layers, WhiteoutsHideOnlyLowerLayers) {
  Apply({{"gone/x", "1"}, {"opaque/old", "1"}, {"opaque/deep/old", "1"}, {"again", "1"}});
  Apply({{".wh.gone", ""},
         {"opaque/deep/new", "2"},
         {"opaque/.wh..wh..opq", ""},
         {"again", "2"},
         {".wh.again", ""},
         {"never/.wh.there", ""}});
  EXPECT_THAT(Files(), ElementsAre("again=2", "opaque/deep/new=2"));
}

TEST_F(Layers, FollowLinksAsTheContainerWouldAndTouchNothingOutside) {
  PutFile(top_ / "outside/file", "host");
  Apply({{"usr/lib", "", Kind::kFolder},
         {"lib", "/usr/lib", Kind::kSymlink},
         {"up", "..", Kind::kSymlink},
         {"out", top_ / "outside", Kind::kSymlink},
         {"file", top_ / "outside/file", Kind::kSymlink}});
  Apply({{"lib/libc.so", "1"}, {"up/a", "2"}, {"../b", "3"}, {"file", "4"}, {"out/.wh.file", ""}});
  EXPECT_THAT(Files(), ElementsAre("a=2", "b=3", "file=4", "usr/lib/libc.so=1"));

  EXPECT_THAT(ApplyBytes(Tar({{"out/file", "image"}})), HasSubstr("/out/file"));
  EXPECT_THAT(ApplyBytes(Tar({{"link", "../outside/file", Kind::kHardLink}})), HasSubstr("/link"));
  EXPECT_THAT(ApplyBytes(Tar({{".wh...", ""}})), HasSubstr(".wh..."));
  EXPECT_EQ(ReadWhole(top_ / "outside/file").value(), "host");
}

TEST_F(Layers, KeepTimesButNoPrivilegeAndNothingThatCannotBeRemoved) {
  Apply({{"su", "", Kind::kFile, 04755},
         {"closed", "", Kind::kFolder, 0},
         {"closed/shadow", "", Kind::kFile, 0},
         {"tmp", "", Kind::kFolder, 01777},
         {"disk", "", Kind::kDevice}});
  struct stat about{};
  for (const auto& [name, mode] : {std::pair{"closed", 0700U}, std::pair{"closed/shadow", 0600U},
                                   std::pair{"tmp", 01777U}, std::pair{"su", 0755U}}) {
    ASSERT_EQ(stat((root_ / name).c_str(), &about), 0);
    EXPECT_EQ(about.st_mode & 07777, mode) << name;
  }
  EXPECT_EQ(about.st_mtime, kTarTime);
  EXPECT_FALSE(fs::exists(root_ / "disk"));
}

TEST_F(Layers, KeepPipesAndLeaveOutLinksToDevices) {
  Apply({{"pipe", "", Kind::kPipe, 0620},
         {"same-pipe", "pipe", Kind::kHardLink},
         {"disk", "", Kind::kDevice},
         {"same-disk", "disk", Kind::kHardLink}});
  EXPECT_TRUE(fs::is_fifo(root_ / "same-pipe"));
  EXPECT_EQ(fs::status(root_ / "pipe").permissions(), fs::perms(0620));
  EXPECT_FALSE(fs::exists(root_ / "same-disk"));
}

TEST_F(Layers, ThatAreDamagedAreErrors) {
  EXPECT_THAT(ApplyBytes(Tar({{"a", std::string(9000, 'x')}}).substr(0, 5000)),
              HasSubstr("Truncated"));
  EXPECT_NE(ApplyBytes("<html>Not found</html>"), "");
}

class Config : public InFolder {
 protected:
  ImageConfig Read(const std::string& json) const {
    PutFile(top_ / "config.json", json);
    return ReadImageConfig(top_ / "config.json").value();
  }
};

TEST_F(Config, AnEntryPointOfOneEmptyWordIsNone) {
  EXPECT_THAT(Read(R"({"config": {"Entrypoint": [""]}})").entrypoint, IsEmpty());
  EXPECT_THAT(Read(R"({"config": {"Entrypoint": ["a", ""]}})").entrypoint, ElementsAre("a", ""));
}

TEST_F(Config, TellsAnImageForAnotherProcessor) {
  EXPECT_TRUE(Read(R"({"architecture": "arm64"})").IsForeignTo("x86_64"));
  EXPECT_FALSE(Read(R"({"architecture": "arm64"})").IsForeignTo("aarch64"));
  EXPECT_FALSE(Read(R"({"architecture": "amd64"})").IsForeignTo("x86_64"));
  EXPECT_FALSE(Read("{}").IsForeignTo("x86_64"));
}

// A container gets only device files that exist, so the specs name common ones as `hostPath`.
class Cdi : public InFolder {
 protected:
  static constexpr const char* kSpec = R"(---
cdiVersion: 0.5.0
kind: nvidia.com/gpu
devices:
- name: "0"
  containerEdits:
    env: [GPU=0]
    deviceNodes: [{path: /dev/nvidia0}]
- name: "1"
  containerEdits:
    env: [GPU=1]
    deviceNodes: [{path: /dev/nvidia1}, {path: /dev/dri/card1, hostPath: /dev/zero}]
- name: GPU-b
  containerEdits:
    env: [GPU=b]
containerEdits:
  env: [COMMON=1]
  deviceNodes: [{path: /dev/nvidiactl, hostPath: /dev/null}]
  mounts:
  - {hostPath: /bin/sh, containerPath: /usr/bin/nvidia-smi, options: [ro, nosuid, nodev, bind]}
  hooks:
  - {hookName: createContainer, path: /usr/bin/nvidia-cdi-hook, args: [hook, update-ldcache]}
)";

  static Device Gpu(int number, const std::string& uuid, const std::string& file) {
    return {.number = number, .vendor = Vendor::kNvidia, .uuid = uuid, .files = {{file}}};
  }
  Result<GpuEdits> For(const std::vector<Device>& gpus, Files files = Files::kImage) const {
    return EditsForGpus(gpus, ReadCdiSpecs(Strings{top_ / "etc", top_ / "run"}), files);
  }
  Strings Environment(const Device& gpu) const { return For({gpu}).value().edits.environment; }
};

TEST_F(Cdi, CommonEditsApplyOnceAndEachGpuAddsItsOwn) {
  PutFile(top_ / "etc/nvidia.yaml", kSpec);
  const Edits edits =
      For({Gpu(1, "GPU-a", "/dev/nvidia1"), Gpu(2, "GPU-b", "/dev/nvidia2")}).value().edits;
  EXPECT_THAT(edits.environment, ElementsAre("COMMON=1", "GPU=1", "GPU=b"));
  EXPECT_THAT(Targets(edits.nodes), ::testing::IsSupersetOf({"/dev/nvidiactl", "/dev/dri/card1"}));
  ASSERT_THAT(Targets(edits.mounts), ElementsAre("/usr/bin/nvidia-smi"));
  EXPECT_TRUE(edits.mounts[0].read_only);
  ASSERT_EQ(edits.hooks.size(), 1U);
  EXPECT_THAT(edits.hooks[0].arguments, ElementsAre("hook", "update-ldcache"));
}

TEST_F(Cdi, TheHostsFilesNeedNoMountsOrHooks) {
  EXPECT_THAT(For({Gpu(1, "", "/dev/nvidia1")}, Files::kHost)->warnings, IsEmpty());
  PutFile(top_ / "etc/nvidia.yaml", kSpec);
  const Edits edits = For({Gpu(1, "", "/dev/nvidia1")}, Files::kHost).value().edits;
  EXPECT_THAT(Targets(edits.nodes), ::testing::Contains("/dev/nvidiactl"));
  EXPECT_TRUE(edits.mounts.empty() && edits.hooks.empty());
}

TEST_F(Cdi, DeviceFilesAreBelievedOverNumbers) {
  PutFile(top_ / "etc/nvidia.yaml", kSpec);
  EXPECT_THAT(Environment(Gpu(0, "GPU-a", "/dev/nvidia1")), ElementsAre("COMMON=1", "GPU=1"));
  const GpuEdits unlisted = For({Gpu(0, "GPU-a", "/dev/nvidia7")}).value();
  EXPECT_THAT(unlisted.edits.environment, ElementsAre("COMMON=1"));
  EXPECT_THAT(unlisted.warnings, ElementsAre(HasSubstr("does not describe GPU 0")));
}

TEST_F(Cdi, ASpecsRestrictionsAreKept) {
  PutFile(top_ / "etc/nvidia.yaml", R"(
cdiVersion: 1.1.0
kind: nvidia.com/gpu
containerEdits:
  deviceNodes: [{path: /r, permissions: rm}, {path: /w, permissions: rwm}, {path: /n, permissions: none}]
  mounts: [{hostPath: /a, containerPath: /a, options: [rbind, rro]}]
)");
  const Edits edits = ReadCdiSpecs(Strings{top_ / "etc"}).specs.at(0).common;
  EXPECT_TRUE(edits.nodes == (std::vector<Mount>{{"/r", "/r", true}, {"/w", "/w", false}}));
  EXPECT_TRUE(edits.mounts.at(0).read_only);
}

TEST_F(Cdi, TheLaterFolderWinsAndATieIsAnError) {
  const std::string other = R"({"cdiVersion": "0.6.0", "kind": "nvidia.com/gpu",
      "devices": [{"name": "1", "containerEdits": {"env": ["GPU=other"]}}]})";
  const Device gpu = Gpu(1, "", "/dev/nvidia1");
  PutFile(top_ / "etc/nvidia.yaml", kSpec);
  PutFile(top_ / "etc/nvidia.yaml.old", kSpec);
  PutFile(top_ / "etc/other.json", other);
  EXPECT_THAT(Problem(For({gpu})), HasSubstr("both define nvidia.com/gpu=1"));
  PutFile(top_ / "run/other.json", other);
  EXPECT_THAT(Environment(gpu), ElementsAre("GPU=other"));
}

TEST_F(Cdi, ASpecThatIsBrokenOrStaleIsNamedWithItsRemedy) {
  const Device gpu = Gpu(1, "", "/dev/nvidia1");
  for (const char* text :
       {"", "just words", "cdiVersion: 1\nkind: [", "cdiVersion: 1\n",
        "{cdiVersion: 1, kind: nvidia.com/gpu, devices: [3]}",
        "{cdiVersion: 1, kind: nvidia.com/gpu, containerEdits: {env: [NAME]}}"}) {
    PutFile(top_ / "etc/nvidia.yaml", text);
    EXPECT_THAT(For({gpu})->warnings,
                ElementsAre(AllOf(HasSubstr("nvidia.yaml:"), HasSubstr("nvidia-ctk cdi generate"))))
        << text;
  }
  std::string stale = kSpec;
  stale.replace(stale.find("/bin/sh"), 7, "/lib/libcuda.so.1.2");
  PutFile(top_ / "etc/nvidia.yaml", stale);
  EXPECT_THAT(Problem(For({gpu})), AllOf(HasSubstr("libcuda.so.1.2"), HasSubstr("driver upgrade")));
  EXPECT_THAT(For({{.vendor = Vendor::kAmd}})->warnings,
              ::testing::Contains(HasSubstr("amd.com/gpu")));
}

// The words of `line` are split at spaces, and `_` stands for a space within one.
std::string Advice(const std::string& line, std::string_view verb = "run") {
  Strings words;
  std::istringstream stream(line);
  for (std::string word; std::getline(stream, word, ' ');) {
    std::ranges::replace(word, '_', ' ');
    words.push_back(word);
  }
  return EscapeAdvice(words, verb).value_or("");
}

TEST(Escape, DockerRunIsAnsweredWithItsEquivalent) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"docker run ubuntu", "bulkhead run --image ubuntu"},
      {"docker run -it --rm --gpus 2 --shm-size=8g -v /data:/in:ro,z pytorch python -u a.py",
       "bulkhead run --image pytorch --gpus 2 --shm-size 8GiB --mount /data:/in:ro -- python -u "
       "a.py"},
      {"sudo -u root env A=b /usr/bin/docker --context x container run -m512M --cpus 1.5 img",
       "bulkhead run --image img --memory 512MiB --cpu 1.5"},
      {"timeout -s KILL 1h podman run --gpus \"device=0,3\" --net=host --name a img",
       "bulkhead run --image img --gpus 2 --name a"},
      {"nerdctl run --mount type=bind,src=/a,dst=/a,readonly -ite SEED=1_2 -e TOKEN img",
       "SEED='1 2' bulkhead run --image img --mount /a:ro"},
      {"docker run img sh -c echo_'hi' \x1b[2J",
       R"(bulkhead run --image img -- sh -c 'echo '\''hi'\''' $'\x1b[2J')"},
  };
  for (const auto& [line, want] : cases) {
    EXPECT_THAT(Advice(line), EndsWith("limits. Use: " + want));
  }
}

TEST(Escape, WhatHasNoEquivalentIsNamed) {
  EXPECT_THAT(Advice("docker run -d --gpus all -p 80:80 -v cache:/c -e PATH=/x img", "submit"),
              EndsWith("No equivalent for: -d (use `bulkhead submit`), --gpus all (ask for a "
                       "number with --gpus), -p 80:80 (the network is the host's), -v cache:/c, -e "
                       "PATH=/x. Use: bulkhead submit --image img"));
}

TEST(Escape, OtherWaysToStartWorkInAnEngineAreRefusedToo) {
  for (const char* line : {"docker run", "docker run --gpus", "docker exec box ls",
                           "docker start box", "docker compose -f a.yaml up", "docker-compose run",
                           "podman --remote run --cgroups=disabled"}) {
    EXPECT_THAT(Advice(line), HasSubstr("bulkhead run --image IMAGE -- COMMAND")) << line;
  }
}

TEST(Escape, EndlessFlagsGetTheShortAdvice) {
  EXPECT_THAT(Advice("docker run -" + std::string(100'000, 'd') + " img"),
              EndsWith("bulkhead run --image IMAGE -- COMMAND"));
}

TEST(Escape, WhatStaysInTheJobIsLeftAlone) {
  for (const char* line :
       {"", "sudo", "timeout", "docker", "docker ps", "docker pull run", "docker compose logs",
        "python docker run", "apptainer run a.sif", "podman run --cgroups=disabled img"}) {
    EXPECT_EQ(Advice(line), "") << line;
  }
}

}  // namespace
}  // namespace bulkhead::oci
