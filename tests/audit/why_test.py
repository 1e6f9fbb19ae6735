"""`bulkhead why --from`."""

import json

from dumps import (GPU, Case, claim, claimant, custom, dra_slice, hami_node, hami_pod, kai_group,
                   kai_pod, kai_queue, listed, member, node, pod, run)

QUEUED = {"kai.scheduler/queue": "team"}


class Why(Case):
    def answer(self, items, name="a/p"):
        done = run("why", "--from", listed(items), name, "--json")
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return json.loads(done.stdout)

    def waits(self, items, code, *phrases):
        reason = self.answer(items)["reason"]
        self.assertEqual(reason["code"], code, reason)
        for phrase in phrases:
            self.assertIn(phrase, str(reason))

    def test_busy_fragmented_and_never(self):
        half = [node("n"), node("m"), pod("a/x", "n", 5), pod("a/y", "m", 4)]
        self.waits([*half, pod("a/p", None, 8)], "busy", "m has the most, 4")
        self.waits([*half, pod("a/p", None, 6)], "fragmented")
        self.waits([*half, pod("a/p", None, 9)], "never-fits")
        self.waits([*half, pod("a/p", None, 4)], "unknown", "has room on m")
        self.waits([*half, pod("a/p", None, limits={"memory": "2Ti"})], "never-fits", "in all else too")

    def test_each_node_is_accounted_for(self):
        items = [node("tainted", labels={"pool": "x"}, taints=[{"key": "team", "effect": "NoSchedule"}]),
                 node("cordoned", labels={"pool": "x"}, unschedulable=True), node("elsewhere"),
                 node("small", labels={"pool": "x"}, allocatable={"cpu": "2"}), node("plain", gpus=0)]
        asks = {"limits": {"cpu": 4}, "nodeSelector": {"pool": "x"}}
        self.waits([*items, pod("a/p", None, **asks)], "busy", "(tainted): the taint team",
                   "(cordoned): cordoned", "(elsewhere): the label pool", "(small): too little CPU",
                   f"(plain): no {GPU}")
        tolerant = pod("a/p", None, tolerations=[{"key": "team", "operator": "Exists"}], **asks)
        self.waits([*items, tolerant], "unknown", "has room on tainted")

    def test_parts_of_gpus(self):
        self.waits([node(gpus=2), kai_pod("a/x", "g", 0.6), kai_pod("a/y", "h", 0.6),
                    kai_pod("a/p", None, 0.5, None)], "fragmented", "0.5 of a GPU")
        hami = [hami_node(gpus=1), hami_pod("a/x", 0, 40000)]
        self.waits([*hami, pod("a/p", None, limits={"nvidia.com/gpumem": 7000})], "busy")
        self.waits([*hami, pod("a/p", None, limits={"nvidia.com/gpumem": 6000})], "unknown")

    def test_parts_whose_gpu_is_not_named_take_room(self):
        taken = [node(gpus=1), kai_pod("a/x", None, 0.7)]
        for waiting in (kai_pod("a/p", None, 0.7, None), pod("a/p", None)):
            self.waits([*taken, waiting], "busy")
        self.waits([*taken, kai_pod("a/p", None, 0.3, None)], "unknown")
        hami = [node(gpus=1), pod("a/x", limits={"nvidia.com/gpumem": 40000})]
        self.waits([*hami, pod("a/p", None, limits={"nvidia.com/gpumem": 7000})], "busy")
        self.waits([*hami, pod("a/p", None, limits={"nvidia.com/gpumem": 6000})], "unknown")

    def test_a_gang_with_parts_of_several_gpus(self):
        notes = {"pod-group-name": "train", "gpu-fraction": "0.5", "gpu-fraction-num-devices": "2"}
        for size, code in ((2, "unknown"), (3, "never-fits")):
            workers = [pod(f"a/{name}", None, 0, annotations=notes) for name in "pqr"[:size]]
            self.waits([node(gpus=2), kai_group("a/train", size), *workers], code)

    def test_other_resources_and_states(self):
        roomy = node(allocatable={"hugepages-2Mi": "1Gi", "ephemeral-storage": "2Ti"})
        for limits, code in (({"hugepages-2Mi": "2Gi"}, "never-fits"), ({"hugepages-2Mi": "1Gi"}, "unknown"),
                             ({"ephemeral-storage": "5Ti"}, "never-fits")):
            self.waits([roomy, pod("a/p", None, limits=limits)], code)
        self.waits([node(offers={GPU: 0}), pod("a/p", None)], "busy", "device plugin")
        self.waits([node(), pod("a/orphan", "gone"), pod("a/p", None, limits={"cpu": 200})], "never-fits")

    def test_a_gang_with_a_claim_each(self):
        items = [node(gpus=2, offers={}), dra_slice(), kai_group("a/train", 3)]
        for name in "pqr":
            items += [claim(f"a/{name}"), member(f"a/{name}", None, 0,
                                                 resourceClaims=[{"name": "gpu", "resourceClaimName": name}])]
        self.waits(items, "never-fits", "room for 2")

    def test_a_gang_whose_master_is_a_little_larger(self):
        self.waits([node(), kai_group("a/train", 2), member("a/p", None, limits={"cpu": 9}),
                    member("a/q", None, limits={"cpu": 8})], "never-fits")

    def test_a_gang_that_has_begun(self):
        gang = [member("a/o", "n0"), member("a/p", None)]
        self.waits([node("n0"), kai_group("a/train", 2), *gang], "never-fits")
        racks = [node(f"n{i}", labels={"rack": rack}) for i, rack in enumerate("abb")]
        same = kai_group("a/train", 2, topologyConstraint={"requiredTopologyLevel": "rack"})
        self.waits([*racks, same, *gang], "fragmented", "Restart")

    def test_work_that_cannot_be_preempted_cannot_borrow(self):
        def items(priority, **more):
            return [node(), kai_queue("team", 1), pod("a/p", None, 2, labels=QUEUED, priority=priority, **more)]
        self.waits(items(125), "over-quota")
        self.waits(items(50), "unknown")
        self.waits(items(125, schedulerName="default-scheduler"), "unknown")

    def test_claims(self):
        items = [node(gpus=1, offers={}), dra_slice(1), claim("a/c"), claimant("a/p", "c", None)]
        self.waits(items, "unknown", "has room on n")
        self.waits([*items, claim("b/d", "gpu-0")], "busy")

    def test_a_gang_in_one_block(self):
        nodes = [node(f"n{i}", labels={"block": f"b{i // 2}"}) for i in range(4)]
        workers = [member(name, None) for name in ("a/p", "a/q", "a/r")]
        same = {"topologyConstraint": {"requiredTopologyLevel": "block"}}
        self.waits([*nodes, *workers, kai_group("a/train", 3)], "unknown")
        self.waits([*nodes, *workers, kai_group("a/train", 3, **same)], "never-fits")
        self.waits([*nodes, *workers, kai_group("a/train", 2, **same), pod("b/x", "n0"), pod("b/y", "n2")],
                   "fragmented", "within one block", "has room for 1")
        self.waits([*nodes, *workers, kai_group("a/train", 4)], "gang-incomplete", "3 exist")

    def test_a_small_member_waits_for_a_large_one(self):
        items = [node(), pod("b/x"), kai_group("a/train", 2), member("a/p", None, 0), member("a/q", None)]
        self.waits(items, "busy", "a/q needs")
        self.assertEqual(self.answer(items, "train")["pod"], "a/p")

    def test_queues(self):
        items = [node(), pod("a/x", gpus=4, labels=QUEUED), pod("a/p", None, 2, labels=QUEUED)]
        self.waits([*items, kai_queue("team", 4, 5)], "over-limit", "limit of 5")
        self.waits([*items, kai_queue("team", 8, parentQueue="all"), kai_queue("all", 4, 4)],
                   "over-limit", "Queue all")
        self.waits([*items, kai_queue("team", 4)], "unknown", "can only borrow")
        self.waits([*items, kai_queue("other", 4)], "no-queue")
        self.assertIn("its queue, which the input lacks", self.answer(items)["unchecked"])
        closed = custom("scheduling.volcano.sh/v1beta1", "Queue", "team", {}, {"state": "Closed"})
        self.waits([node(), closed, pod("a/p", None, annotations={"scheduling.volcano.sh/queue-name": "team"})],
                   "queue-closed")

    def test_kueue_holds_a_pod_by_its_gate(self):
        def items(quota):
            flavors = [{"resources": [{"name": GPU, "nominalQuota": quota}]}]
            return [node(), custom("kueue.x-k8s.io/v1beta1", "LocalQueue", "a/local", {"clusterQueue": "all"}),
                    custom("kueue.x-k8s.io/v1beta1", "ClusterQueue", "all", {"resourceGroups": [{"flavors": flavors}]}),
                    pod("a/p", None, 2, labels={"kueue.x-k8s.io/queue-name": "local"},
                        schedulingGates=[{"name": "kueue.x-k8s.io/admission"}])]
        self.waits(items(1), "over-limit", "Queue all")
        self.waits(items(2), "gated", "kueue.x-k8s.io/admission")
        borrowing, held = items(1), items(2)
        borrowing[2]["spec"]["cohortName"] = "lab"
        self.waits(borrowing, "over-quota")
        held[1]["spec"]["stopPolicy"] = "Hold"
        self.waits(held, "queue-closed", "Queue local")

    def test_what_it_does_not_weigh_is_named(self):
        volume = [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]
        self.assertEqual(self.answer([node(), pod("a/p", None, volumes=volume)])["unchecked"], ["its volumes"])

    def test_naming_the_pod(self):
        items = [node(), pod("a/p"), pod("b/p", None), pod("b/only", None, 9)]
        self.assertEqual((self.answer(items)["state"], self.answer(items)["reason"]), ("bound", None))
        self.assertRegex(run("why", "only", "--from", listed(items)).stdout,
                         r"\Ab/only: pending \[never-fits\]\n  It needs a node with room for 9")
        self.assertRegex(run("why", "-n", "b", "p", "--from", listed(items)).stdout, r"\Ab/p: pending")
        self.assertIn("a/p, b/p", self.refused("why", "--from", listed(items), "p"))
        self.assertIn("b/only", self.refused("why", "--from", listed(items), "c/p"))
        self.assertIn("kubectl get", self.refused("why", "--from", {"tenants": []}, "p"))
        self.assertIn("a pod needs --from DUMP", self.refused("why", "a/p"))
