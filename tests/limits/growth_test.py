"""Large input of each kind is read within the caps, which quadratic work would pass many times over.

Run as a program, it prints the CPU time and memory for each at one and at ten times a size.
"""

import hashlib
import json
import subprocess
import tempfile
from pathlib import Path

from capped import PROGRAM, SANITIZED, Case, each

FLEET = "nodes: [{name: n, model: T4, gpus: 1}]\n"


def listed(pattern, count):
    return '{"kind": "List", "items": [' + each(json.dumps(pattern), count, ",") + "]}"


def queue(api, kind, spec):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": "q#"}, "spec": spec}


def pods(count):
    """Eight on each node."""
    nodes = each(json.dumps(NODE), count // 8 + 1)
    return nodes + "".join(json.dumps({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"p{i}", "namespace": f"s{i % 50}"},
        "spec": {"nodeName": f"n{i // 8}",
                 "containers": [{"resources": {"limits": {"nvidia.com/gpu": "1"}}}]}})
        for i in range(count))


def large_pod(count):
    """Its sidecar has that many resources, and it has that many of each other thing."""
    def named(prefix, **more):
        return [{"name": f"{prefix}{i}", **more} for i in range(count)]
    sidecar = {"restartPolicy": "Always",
               "resources": {"limits": {f"example.com/r{i}": "1" for i in range(count)}}}
    return json.dumps(NODE) + json.dumps({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "namespace": "s"},
        "spec": {"initContainers": [sidecar, *named("i")], "containers": named("c"),
                 "resourceClaims": named("k")},
        "status": {"containerStatuses": named("c"), "resourceClaimStatuses": named("k")}})


def evidence(count):
    """A chain with no signature, of one job after another."""
    records = [{"type": "start", "format": 1, "key": "00"}, {"type": "model", "name": "T4"},
               {"type": "node", "name": "n", "model": "T4", "gpus": [{"key": "g"}]},
               {"type": "tenant", "name": "t", "domain": "internal"}]
    worker = {"node": "n", "gpus": [{"gpu": "g", "share": 720_720_000}]}
    for i in range(count // 2):
        records += [{"type": "grant", "holder": str(i), "tenant": "t", "domain": "internal",
                     "workers": [worker], "asked": {"roles": [{}]}},
                    {"type": "release", "holder": str(i)}]
    lines, digest = [], "0" * 64
    for seq, record in enumerate(records, 1):
        line = json.dumps({"seq": seq, "time_ms": seq, **record, "prev": digest})[:-1]
        digest = hashlib.sha256(line.encode()).hexdigest()
        lines.append(f'{line},"hash":"{digest}"}}\n')
    return "".join(lines)


NODE = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n#"},
        "status": {"capacity": {"nvidia.com/gpu": "8"}}}
FLAVORS = [{"flavors": [{"name": "f", "resources": [{"name": "nvidia.com/gpu", "nominalQuota": 1}]}]}]

# The command, the file's name, and its text for a number of entries.
INPUTS = {
    "YAML workloads": ("check", "in.yaml", lambda n: "workloads:\n" + each("- name: w#\n  gpus: 1\n", n)),
    "JSON workloads": ("check", "in.json",
                       lambda n: '{"workloads": [' + each('{"name": "w#", "gpus": 1}', n, ",") + "]}"),
    "YAML merges": ("check", "in.yaml",
                    lambda n: "x-a: &a {gpus: 1}\nworkloads:\n" + each("- {<<: *a, name: w#}\n", n)),
    "YAML documents": ("check", "in.yaml", lambda n: each("---\nworkloads: [{name: w#}]\n", n)),
    "CSV workloads": ("check", "in.csv", lambda n: "name,gpus,tags\n" + each("w#,0.5,t#\n", n)),
    "CSV nodes": ("check", "in.csv",
                  lambda n: "name,model,gpus,labels.rack\n" + each("n#,T4,8,r#\n", n)),
    "sacct": ("check", "in", lambda n: "JobID|Account|Start|Elapsed|AllocTRES\n" +
              each("#|a|1790000000|01:00|cpu=4,gres/gpu=1\n", n)),
    "sacctmgr": ("import", "in", lambda n: "Cluster - 'c'\n" + each("User - 'u#':Fairshare=2\n", n)),
    "sshare": ("import", "in", lambda n: "Account|User|RawShares\nroot||\n" + each(" a#||2\n", n)),
    "Kueue's queues": ("import", "in", lambda n: listed(queue(
        "kueue.x-k8s.io/v1beta2", "ClusterQueue", {"cohortName": "c", "resourceGroups": FLAVORS}), n)),
    "Volcano's queues": ("import", "in", lambda n: listed(queue(
        "scheduling.volcano.sh/v1beta1", "Queue", {"weight": 2}), n)),
    "a dump of nodes": ("audit", "in", lambda n: listed(NODE, n)),
    "a dump of pods": ("audit", "in", pods),
    "one large pod": ("audit", "in", large_pod),
    "evidence": ("evidence verify", "in", evidence),
    "a terminal's log": ("discover", "in", lambda n: each("\x1b[1m$ echo GPU0 # # #\x1b[0m\n", n) +
                         "GPU 0: T4 (UUID: a)\n"),
}


def words_for(kind, count, folder):
    command, name, text = INPUTS[kind]
    (folder / name).write_text(text(count))
    (folder / "fleet.yaml").write_text(FLEET)
    return [*command.split(), folder / name] + [folder / "fleet.yaml"] * (command == "check")


class Growth(Case):
    def test_large_input_is_read_within_the_caps(self):
        for kind in INPUTS:
            with self.subTest(kind):
                done = self.attempt(*words_for(kind, 500 if SANITIZED else 20_000, self.folder))
                self.assertEqual(done.returncode, int(kind == "evidence"), done.stderr[:1000])
                self.assertNotEqual(done.stdout, "")


def cost(words):
    """By GNU time, since a child of this process would count the memory of its parent."""
    done = subprocess.run(["time", "-f", "%U %S %M", PROGRAM, *words], stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE, text=True)
    user, system, kibibytes = done.stderr.split()[-3:]
    return f"{float(user) + float(system):6.2f} s {int(kibibytes) >> 10:5} MiB"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(f"{'':18}{'9,000 entries':>20}{'90,000':>20}")
        for each_kind in INPUTS:
            costs = (cost(words_for(each_kind, size, Path(scratch))) for size in (9_000, 90_000))
            print(f"{each_kind:18}", *(f"{text:>19}" for text in costs), flush=True)
