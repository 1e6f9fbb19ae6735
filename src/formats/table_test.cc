#include <filesystem>

#include "formats/testing.h"

namespace bulkhead {
namespace {

using testing::ElementsAre;

TEST(Table, WhatSpreadsheetsSaveReadsLikeYaml) {
  const Scenario want =
      FromYaml("workloads: [{name: a, gpus: 0.5, gpu-memory: 1.5GiB, qos: hard}, {name: b}]");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"clean", "name,gpus,gpu-memory,qos\na,0.5,1.5GiB,hard\nb,,,\n"},
      {"BOM and CRLF", "\ufeffname,gpus,gpu-memory,qos\r\na,0.5,1.5GiB,hard\r\nb,,,"},
      {"CR", "name,gpus,gpu-memory,qos\ra,0.5,1.5GiB,hard\rb,,,\r"},
      {"semicolons", "name;gpus;gpu-memory;qos\na;0,5;1,5 GiB;hard\nb;;;\n"},
      {"tabs", "name\tgpus\tgpu-memory\tqos\na\t0,5\t1.5GiB\thard\nb\t\t\t\n"},
      {"quoted commas", "\"name\",gpus,gpu-memory,qos\na,\"0,5\",\"1,5GiB\",hard\nb,\"\",,\n"},
      {"letter case", "Name,GPUs,GPU Memory,QoS\na,0.5,1.5gib,HARD\nb,,,\n"},
      {"padding", " name , gpus ,gpu_memory,qos\n a ,0.5\u00a0, \"1.5GiB\" ,hard \nb, , , \n"},
      {"empty rows and columns",
       ",name,,gpus,gpu-memory,qos,\n\n,a,,0.5,1.5GiB,hard,\n,,,\n,b,,,,\n"},
      {"a title", "Jobs; May\nName,Q2\n\nname,gpus,gpu-memory,qos\na,0.5,1.5GiB,hard\nb,,,\n"},
      {"sep=", "sep=:\nname:gpus:gpu-memory:qos\na:0.5:1.5GiB:hard\nb:::\n"},
      {"remarks",
       "name,gpus,gpu-memory,qos,Notes,x-owner\na,0.5,1.5GiB,hard,\"1\n2\",me\n# c\nb,,,,,\n"},
  };
  for (const auto& [name, text] : cases) {
    EXPECT_EQ(Parsed({{"IN.CSV", text}}).workloads, want.workloads) << name;
  }
}

TEST(Table, CellsHoldListsAndMaps) {
  const Node want = FromYaml(R"(nodes:
  - {name: n, model: H100, gpus: 2, runtimes: [container, vm], labels: {rack: r1, Row: a},
     resources: {rdma: 1, nic: 2}, software: {container-toolkit: 1.19.1}, iommu-groups: [[0, 1]]})")
                        .site.nodes[0];
  const Node got = Parsed({{"in.csv",
                            "name,model,gpus,runtimes,LABELS.RACK,labels.Row,resources,"
                            "software.container_toolkit,iommu-groups\n"
                            "n,H100,2,container|vm,r1,a,rdma=1|nic=2,1.19.1,\"[[0, 1]]\"\n"}})
                       .site.nodes[0];
  EXPECT_EQ(got.machine, want.machine);
  EXPECT_EQ(got.labels, want.labels);
}

TEST(Table, SaysWhatIsAmbiguousOrWrongAndWhere) {
  ExpectRejections(
      "in.csv", "", "",
      {{"name;cpu\na;1.024\n", ":2: cpu: `1.024` is ambiguous"},
       {"name,workers\na,2.000\n", "write 2000 or 2"},
       {"name,gpus\na,0,5\n", ":2: cell 3, `5`, has no heading"},
       {"name,gpus\na\n", ":2: the row has 1 of the 2 cells"},
       {"name,gpus\na,1\nTotal,1\n", ":3: `Total` may be a row of sums"},
       {"name,tenant\na,#N/A\n", "stands for a missing value"},
       {"name,notes,gpus\r\na,\"x\r\ny\",1\r\n\r\nb,,z\r\n", ":5: gpus: `z`"},
       {"name,gpus\na,1\n\"b,1\nc,1\n", ":3: a quoted cell is not closed"},
       {"name,gpus,\"qos\na,1,hard\n", ":1: a quoted cell is not closed"},
       {"Jobs\nname,gpus,isolaton\n",
        ":2: unknown column `isolaton` for a workload; the nearest known key is `isolation`"},
       {"name,model,gpu\n", "unknown column `gpu` for a node; the nearest known key is `gpus`"},
       {"name,gpus,GPUs\n", "the column `GPUs` is repeated"},
       {"name,roles\n\na,[{nam: x}]\n", ":3: unknown key `nam` for a role"},
       {"name,gpus\ncaf\xe9,1\n", ":2: the text is not UTF-8"},
       {"a,1\nb,2\n", "found no header, as `a,1` has no known key"},
       {"", "found no header"},
       {"name,cpu_milli,memory_mib,num_gpu,gpu_milli\np,1,1,2,500\n", "must be 1000"},
       {"name,cpu_milli,memory_mib,num_gpu,gpu_milli\np,1,1,1,0\n", "must be from 1 to 1000"},
       {"job_id,duration,num_gpu\nj,1,1\n", "needs `submission-time`"}});
}

// Checks that `table` reads as `yaml` does.
void ExpectSameWorkloads(const InputText& table, const std::string& yaml) {
  const Scenario got = Parsed({table});
  const Scenario want = FromYaml(yaml);
  EXPECT_EQ(got.workloads, want.workloads);
  EXPECT_EQ(got.timings, want.timings);
  EXPECT_EQ(got.site.tenants[0].name, want.site.tenants[0].name);
}

TEST(Traces, AlibabaNodes) {
  const Node got =
      Parsed({{"in.csv", "sn,cpu_milli,memory_mib,gpu,model\nn,1500,64,2,G9\n"}}).site.nodes[0];
  EXPECT_EQ(got.name, "n");
  EXPECT_EQ(got.machine, FromYaml("nodes: [{name: n, cpu: 1.5, memory: 64MiB, gpus: 2, model: G9}]")
                             .site.nodes[0]
                             .machine);
}

TEST(Traces, AlibabaPods) {
  ExpectSameWorkloads({"in.csv",
                       "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,pod_phase,"
                       "creation_time,deletion_time,scheduled_time\n"
                       "a,500,64,1,70,T4|G9|T4,LS,Running,10,70,11\n"
                       "b,1000,0,0,0,,BE,Pending,20,20,\n"},
                      R"(workloads:
  - {name: a, cpu: 0.5, memory: 64MiB, gpus: 0.07, models: [T4, G9], submit: 10s, duration: 1m}
  - {name: b, cpu: 1, gpus: 0, submit: 20s, duration: 0s})");
  ExpectSameWorkloads(
      {"in.csv", "name,cpu_milli,memory_mib,num_gpu,gpu_milli,tenant\na,0,0,4,1000,t"},
      "workloads: [{name: a, gpus: 4, tenant: t}]");
}

TEST(Traces, AnItpFileIsOneTenant) {
  ExpectSameWorkloads(
      {"some.dir/east.csv", "job_id,submission_time,duration,num_gpu\nj,5,700,32\n"},
      "workloads: [{name: j, tenant: east, workers: 4, gpus: 8, submit: 5s,"
      " duration: 700s}]");
}

TEST(Traces, PhillyCountsMinutes) {
  ExpectSameWorkloads({"in.csv",
                       "job_id,user,num_gpu,submit_time,duration,expect_time_list,job_type\n"
                       "0,vc,20,1,60,120,strict\n1,vc,0,2,30,,strict\n"},
                      R"(workloads:
  - {name: 0, tenant: vc, submit: 1m, duration: 1h, time-limit: 1h, deadline: 2h,
     roles: [{name: full, workers: 2, gpus: 8}, {name: rest, gpus: 4}]}
  - {name: 1, tenant: vc, gpus: 0, submit: 2m, duration: 30m, time-limit: 30m})");
}

TEST(Traces, ThePublishedFilesAreReadWhole) {
  const std::string data = BULKHEAD_SOURCE_DIR "/../shared/data/";
  if (!std::filesystem::exists(data)) GTEST_SKIP() << "the traces are not here";
  const auto counts = [&](const std::string& file) {
    const Scenario scenario = ReadScenario(std::vector{data + file}).value();
    return std::vector{scenario.site.nodes.size(), scenario.workloads.size()};
  };
  EXPECT_THAT(counts("alibaba-gpu-2023/openb_node_list_gpu_node.csv"), ElementsAre(1213, 0));
  EXPECT_THAT(counts("alibaba-gpu-2023/openb_pod_list_gpuspec33.csv"), ElementsAre(0, 8152));
  EXPECT_THAT(counts("alibaba-gpu-2023/openb_pod_list_multigpu50.csv"), ElementsAre(0, 9061));
  EXPECT_THAT(counts("philly-deadlines/trace_job_Philly_SLO.csv"), ElementsAre(0, 30'940));
}

}  // namespace
}  // namespace bulkhead
