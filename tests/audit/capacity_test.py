"""What is overbooked, and what is wasted."""

import json

from dumps import (FRIENDS, GPU, Case, claim, claimant, container, custom, dra_slice, hami_node,
                   hami_pod, kai_group, kai_pod, listed, member, node, pod, sliced_node, tenant)

OVER = "violation over-capacity"


class Capacity(Case):
    def test_whole_gpus(self):
        self.quiet([node(), pod("a/x", gpus=4), pod("a/y", gpus=4)])
        self.finds([node(), pod("a/x", gpus=5), pod("a/y", gpus=4)], None, OVER)

    def test_replicas(self):
        pods = [pod(f"a/x{i}") for i in range(5)]
        self.quiet([sliced_node(), *pods[:4]])
        self.finds([sliced_node(), *pods], None, OVER)

    def test_memory_that_hami_has_scaled_up(self):
        items = [hami_node(mebibytes=92136), hami_pod("a/x", 1, 30000)]
        items[0]["metadata"]["labels"][GPU + ".memory"] = "46068"
        self.quiet([*items, hami_pod("a/y", 1, 16068)])
        found = self.finds([*items, hami_pod("a/y", 1, 16069)], None, OVER)
        self.assertIn("memory of GPU-1: 46069 MiB granted, of 46068 MiB", found["message"])

    def test_kai_fractions_and_their_reservation_count_once(self):
        reservation = pod("kai-resource-reservation/r", labels={"runai-gpu-group": "g"})
        items = [node(gpus=2), pod("a/whole"), reservation,
                 *(kai_pod(f"a/x{i}", "g", 0.1) for i in range(10))]
        self.quiet(items)
        self.assertEqual(self.report(listed(items))["summary"]["held"], 2)
        self.finds([*items, kai_pod("a/y", "g", 0.1)], None, OVER)
        self.finds([*items, kai_pod("a/y", "h", 0.1)], None, OVER)

    def test_parts_whose_gpu_is_not_named(self):
        def kai(gpus, *fractions):
            return [node(gpus=gpus), *(kai_pod(f"a/x{i}", None, part) for i, part in enumerate(fractions))]
        for items in (kai(1, 0.7, 0.7), kai(2, 0.6, 0.6, 0.6)):
            self.finds(items, None, OVER)
        self.quiet(kai(1, 0.7, 0.3))
        self.quiet(kai(2, 0.7, 0.7))
        self.assertIn("over-capacity: Some pods", self.unchecked(kai(2, 0.7, 0.7)))

    def test_hami_with_only_its_requests(self):
        def items(offered, gpus, *sizes):
            return [node(gpus=gpus, offers={GPU: offered}),
                    *(pod(f"a/x{i}", limits={"nvidia.com/gpumem": size}) for i, size in enumerate(sizes))]
        for offered in (1, 10):
            self.quiet(items(offered, 1, 20000, 20000))
            self.finds(items(offered, 1, 30000, 30000), None, OVER)
        self.finds(items(20, 2, 50000), None, OVER)

    def test_cores(self):
        def items(*cores):
            return [hami_node(), *(hami_pod(f"a/x{i}", 0, 1000, each) for i, each in enumerate(cores))]
        self.quiet(items(80, 20))
        self.assertIn("cores of GPU-0", self.finds(items(80, 80), None, OVER)["message"])

    def test_unlike_cards_each_have_their_own_memory(self):
        cards = [{"id": "GPU-0", "devmem": 24576}, {"id": "GPU-1", "devmem": 81920}]
        host = node(gpus=2, offers={GPU: 20}, annotations={"hami.io/node-nvidia-register": json.dumps(cards)})
        self.quiet([host, hami_pod("a/x", 1, 60000)])
        self.finds([host, hami_pod("a/x", 0, 20000), hami_pod("a/y", 0, 20000)], None, OVER)

    def test_claimed_devices_that_overlap(self):
        published = dra_slice(gpus=1)
        for name, slices in (("low", (0, 1)), ("middle", (1, 2)), ("high", (2, 3))):
            published["spec"]["devices"].append({
                "name": name, "attributes": {"type": {"string": "mig"}, "parentUUID": {"string": "GPU-n0"}},
                "consumesCounters": [{"counters": {f"memory-slice-{i}": {"value": "1"} for i in slices}}]})
        items = [node(gpus=1, offers={}), published, claim("a/c", "low")]
        self.quiet([*items, claim("a/d", "high")])
        for other in ("middle", "gpu-0"):
            self.finds([*items, claim("a/d", other)], None, OVER)

    def test_an_init_container_takes_turns_and_a_sidecar_adds(self):
        def items(**more):
            return [node(), pod("a/x", gpus=5, initContainers=[container({GPU: 4}, "init", **more)])]
        self.assertEqual(self.report(listed(items()))["summary"]["held"], 5)
        self.quiet(items())
        self.finds(items(restartPolicy="Always"), None, OVER)

    def test_cpu_with_overhead(self):
        self.quiet([node(), pod("a/x", limits={"cpu": 64})])
        self.finds([node(), pod("a/x", limits={"cpu": 64}, overhead={"cpu": "250m"})], None, OVER)

    def test_a_resize_that_waits_has_not_taken_its_room(self):
        status = {"conditions": [{"type": "PodResizePending", "status": "True"}],
                  "containerStatuses": [{"allocatedResources": {"cpu": "4"}}]}
        self.quiet([node(), pod("a/x", limits={"cpu": 100}, status=status)])

    def test_a_device_of_two_claims(self):
        items = [node(gpus=2, offers={}), dra_slice(), claim("a/c", "gpu-0")]
        self.assertEqual(self.finds([*items, claim("b/d", "gpu-0")], None, OVER)["objects"], ["a/c", "b/d"])
        self.finds([*items, claim("b/d", "gpu-0"), claimant("a/x", "c"), claimant("b/y", "d")], None, OVER)
        self.quiet([*items, claim("b/d", "gpu-1")])
        self.quiet([*items, claim("b/d", "gpu-0", adminAccess=True)])

    def test_a_plugin_that_is_restarting_or_a_missing_node_is_not_overbooked(self):
        self.finds([node(offers={GPU: 0}), pod("a/x", gpus=8)], None, "warning unhealthy-gpus")
        self.quiet([node(gpus=0), *(pod(f"a/x{i}", gpus=40) for i in range(2))])
        self.quiet([pod("a/x", gpus=8)])
        self.assertIn("lacks the Node", self.unchecked([pod("a/x", gpus=8)]))

    def test_a_tenants_limit(self):
        items = [node(), pod("a/x", gpus=3)]
        self.quiet(items, {"tenants": [tenant("a", limit=3)]})
        self.assertIn("tenant a", self.finds(items, {"tenants": [tenant("a", limit=2)]}, OVER)["message"])

    def test_a_hard_partition_is_not_lent(self):
        policy = {"tenants": [tenant("a"), tenant("b", quota=4, lend=False)]}
        self.quiet([node(), pod("a/x", gpus=4)], policy)
        self.finds([node(), pod("a/x", gpus=5)], policy, OVER)

    def test_hard_qos_stays_within_quota(self):
        items = [node(), pod("a/x", gpus=3)]
        self.finds(items, {"tenants": [tenant("a", quota=2, qos="hard")]}, "violation over-quota")
        self.quiet(items, {"tenants": [tenant("a", quota=3, qos="hard")]})
        self.quiet(items, {"tenants": [tenant("a", quota=2)]})

    def test_a_namespace_of_no_tenant(self):
        self.finds([node(), pod("c/x")], FRIENDS, "info unlisted-namespace")
        self.quiet([node(), pod("c/x", gpus=0)], FRIENDS)

    def test_a_namespace_that_the_policy_may_have_misspelt(self):
        policy = {"tenants": [{"name": "t", "namespaces": ["vison"]}]}
        self.finds([node(), pod("vision/x")], policy, "warning unlisted-namespace")
        self.finds([node(), pod("vision/x"), pod("vison/y")], policy, "info unlisted-namespace")

    def test_totals(self):
        items = [node("n"), node("empty"), node("cordoned", unschedulable=True),
                 node("sick", allocatable={GPU: "7"}), pod("a/x", gpus=3), pod("a/y", "sick"),
                 pod("a/waits", None)]
        summary = self.report(listed(items))["summary"]
        self.assertEqual([summary[key] for key in ("gpus", "held", "unavailable", "free",
                                                   "free_on_empty_nodes", "pending_pods")],
                         [32, 4, 9, 19, 8, 1])


def bound_at(time):
    return {"conditions": [{"type": "PodScheduled", "lastTransitionTime": f"2026-10-01T{time}Z"}]}


class Gangs(Case):
    PARTIAL = "warning partial-gang"

    def test_every_dialect(self):
        volcano = custom("scheduling.volcano.sh/v1beta1", "PodGroup", "a/g", {"minMember": 2})
        upstream = custom("scheduling.x-k8s.io/v1alpha1", "PodGroup", "a/g", {"minMember": 2})
        dialects = [([kai_group("a/g", 2)], {}, {"pod-group-name": "g"}),
                    ([volcano], {}, {"scheduling.k8s.io/group-name": "g"}),
                    ([upstream], {"scheduling.x-k8s.io/pod-group": "g"}, {}),
                    ([], {"kueue.x-k8s.io/pod-group-name": "g"},
                     {"kueue.x-k8s.io/pod-group-total-count": "2"})]
        for groups, labels, annotations in dialects:
            def worker(name, on):
                return pod(name, on, 8, labels=labels, annotations=annotations)
            items = [node(), *groups, worker("a/w0", "n")]
            found = self.finds([*items, worker("a/w1", None)], None, self.PARTIAL)
            self.assertEqual(found["objects"], ["a/w0", "a/w1"])
            self.assertIn("holds 8 GPUs", found["message"])
            self.quiet([*items, node("m"), worker("a/w1", "m")])

    def test_elastic_ending_and_unstarted_gangs_are_sound(self):
        first = [node(), member("a/w0", "n")]
        self.quiet([*first, member("a/w1", None), kai_group("a/train", 1)])
        self.quiet([*first, member("a/w1", "n", phase="Succeeded"), kai_group("a/train", 2)])
        self.quiet([node(gpus=0), member("a/w0", None), kai_group("a/train", 2)])

    def test_a_minimum_made_of_subgroups(self):
        def items(count):
            subgroups = [{"name": "leader", "minMember": 1}, {"name": "workers", "minMember": 4}]
            return [node(), kai_group("a/train", None, minSubGroup=count, subGroups=subgroups),
                    member("a/w0", "n"), member("a/w1", None)]
        self.assertIn("1 of the 5", self.finds(items(2), None, self.PARTIAL)["message"])
        self.quiet(items(1))

    def test_a_level_by_its_alias_or_by_kueue(self):
        nodes = [node("n", labels={"rack": "r1"}), node("m", labels={"rack": "r2"})]
        levels = custom("kai.scheduler/v1alpha1", "Topology", "t", {"levels": [{"nodeLabel": "rack", "alias": "r"}]})
        self.finds([*nodes, levels, kai_group("a/train", 2, topologyConstraint={"requiredTopologyLevel": "r"}),
                    member("a/w0", "n"), member("a/w1", "m")], None, "warning split-gang")

        def worker(on, role):
            keys = {"pod-group-name": "g", "podset-required-topology": "rack", "role-hash": role}
            return pod(f"a/{on}", on, annotations={f"kueue.x-k8s.io/{k}": v for k, v in keys.items()})
        self.finds([*nodes, worker("n", "1"), worker("m", "1")], None, "warning split-gang")
        self.quiet([*nodes, worker("n", "1"), worker("m", "2")])

    def test_one_that_is_being_bound_is_given_time(self):
        def items(time):
            return [node(), kai_group("a/train", 2), member("a/w0", "n", status=bound_at(time)),
                    member("a/w1", None)]
        self.quiet(items("11:59:58"))
        self.assertIn("just now", self.unchecked(items("11:59:58")))
        self.finds(items("11:00:00"), None, self.PARTIAL)

    def test_without_its_group_the_size_is_unchecked(self):
        items = [node(), member("a/w0", "n"), member("a/w1", None)]
        self.quiet(items)
        self.assertIn("partial-gang: The input lacks", self.unchecked(items))

    def test_a_gang_that_must_stay_in_one_rack(self):
        def items(rack):
            return [node("n", labels={"rack": "r1"}), node("m", labels={"rack": rack}),
                    kai_group("a/train", 2, topologyConstraint={"requiredTopologyLevel": "rack"}),
                    member("a/w0", "n"), member("a/w1", "m")]
        self.finds(items("r2"), None, "warning split-gang")
        self.quiet(items("r1"))


class Stranded(Case):
    HALF_FULL = [node("n"), node("m"), pod("a/x", "n", 4), pod("a/y", "m", 4)]

    def test_fragments(self):
        found = self.finds([*self.HALF_FULL, pod("a/big", None, 8)], None, "warning stranded-gpus")
        self.assertEqual((found["nodes"], found["objects"]), (["m", "n"], ["a/big"]))
        self.assertIn("8 GPUs free", found["message"])

    def test_gpus_behind_a_lack_of_cpu(self):
        items = [node(), pod("a/hog", gpus=0, limits={"cpu": 62}), pod("a/x", None, limits={"cpu": 4})]
        self.assertIn("CPU", self.finds(items, None, "warning stranded-gpus")["message"])

    def test_gpus_of_another_kind_are_only_noted(self):
        self.finds([node(), pod("a/x", None, nodeSelector={"pool": "big"})], None, "info stranded-gpus")

    def test_a_pod_too_large_for_a_node_strands_nothing_there(self):
        for large in (pod("a/big", None, 16), pod("a/big", None, limits={"memory": "900Gi"})):
            self.quiet([*self.HALF_FULL, large])

    def test_a_claim_of_something_else_uses_no_gpu(self):
        request = {"name": "nic", "exactly": {"deviceClassName": "dra.net"}}
        nic = custom("resource.k8s.io/v1", "ResourceClaim", "a/nic", {"devices": {"requests": [request]}})
        self.finds([*self.HALF_FULL, pod("a/big", None, 8), nic, claimant("a/net", "nic", None)], None,
                   "warning stranded-gpus")

    def test_spare_gpus_are_not_stranded(self):
        self.quiet(self.HALF_FULL)
        self.quiet([*self.HALF_FULL, pod("a/big", None, 8), pod("a/small", None, 4)])
        self.quiet([*self.HALF_FULL, node("empty"), pod("a/big", None, 8)])
        self.quiet([*self.HALF_FULL, pod("a/big", None, 8, schedulingGates=[{"name": "g"}])])
        self.quiet([*self.HALF_FULL, pod("a/no-gpu", None, 0, limits={"cpu": 500})])
