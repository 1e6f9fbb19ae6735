"""Real hogs beside real victims, under a real daemon: hogs_test.py BULKHEAD

It runs in tests/jail, in a network namespace of its own. Each bottleneck is one that the test
makes, so that other work on the machine does not move it.
"""
import json
import os
import pathlib
import shutil
import subprocess
import sys
import tempfile
import time
import unittest

from slow_disk import slow_disk

BULKHEAD = os.path.abspath(sys.argv.pop(1))
LOAD = pathlib.Path(__file__).resolve().with_name("load.py")
PERIOD = 0.3
KB, MB = 1 << 10, 10**6

SINK = """
import socket, subprocess, sys, threading
def drain(link):
    while link.recv(1 << 16): pass
print(flush=True)
sys.stdin.readline()
subprocess.run("ip address add 10.0.0.2/24 dev far && ip link set far up", shell=True, check=True)
server = socket.create_server(("10.0.0.2", 9000))
print(flush=True)
while True: threading.Thread(target=drain, args=server.accept()[:1]).start()
"""


def poll(condition, seconds):
    limit = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < limit:
        time.sleep(0.2)
    return value


class Hogs(unittest.TestCase):
    def setUp(self):
        self.folder = pathlib.Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        self.environment = {**os.environ, "BULKHEAD_SOCKET": f"{self.folder}/state/bulkhead.sock"}
        self.jobs = []

    def bulkhead(self, *arguments, check=True):
        done = subprocess.run([BULKHEAD, *map(str, arguments)], cwd=self.folder, text=True,
                              env=self.environment, capture_output=True)
        self.assertFalse(check and done.returncode, done.stderr)
        return done.stdout if done.returncode == 0 else None

    def write_policy(self, limits=None, server=None, scheduler="none"):
        (self.folder / "policy.yaml").write_text(json.dumps({
            "tenants": [{"name": "calm"}, {"name": "noisy", **(limits or {})}],
            "settings": {"metering-period": f"{PERIOD * 1000:.0f}ms",
                         "contention": {"scheduler": scheduler}},
            "server": server or {}}))

    def serve(self, cpus=None, **policy):
        self.write_policy(**policy)
        (self.folder / "fleet.yaml").write_text("nodes: [{name: lab, model: L40S, gpus: 4}]")
        daemon = subprocess.Popen(
            [BULKHEAD, "serve", "--state", self.folder / "state", "--emulate", "fleet.yaml",
             "policy.yaml"],
            cwd=self.folder, preexec_fn=cpus and (lambda: os.sched_setaffinity(0, cpus)))
        self.addCleanup(daemon.wait)
        self.addCleanup(daemon.terminate)
        self.addCleanup(lambda: [self.cancel(job) for job in self.jobs])
        poll(lambda: daemon.poll() is not None or self.bulkhead("status", check=False), 60)
        self.bulkhead("status")

    def cancel(self, job):
        self.bulkhead("cancel", job, check=False)
        self.bulkhead("wait", job, check=False)

    def start(self, name, size, rate=0, width=1):
        (self.folder / f"{name}.done").unlink(missing_ok=True)
        self.jobs.append(int(self.bulkhead(
            "submit", "-q", "--name", name, "--tenant", "noisy" if name == "hog" else "calm", "--",
            sys.executable, LOAD, self.resource, self.target, name, rate, width, size)))
        self.assertTrue(poll((self.folder / f"{name}.done").exists, 60),
                        self.bulkhead("logs", self.jobs[-1]))
        return self.jobs[-1]

    def rate(self, name, seconds):
        def read():
            return map(float, (self.folder / f"{name}.done").read_text().split())
        began, before = read()
        time.sleep(seconds)
        ended, after = read()
        return (after - before) / max(ended - began, 1e-3)

    def episodes(self):
        return json.loads(self.bulkhead("contention", "--json"))["episodes"]

    def name_the_hog(self, innocent, victim, hog, device):
        """Returns the hog's id, once it is more than a correlation."""
        self.start("innocent", **innocent)
        self.start("victim", **victim)

        def blamed():
            return [each for each in self.episodes()
                    if each["victim"]["name"] == "victim" and each["open"]
                    and each["certainty"] != "correlation" and each["offender"]["id"] == str(job)]

        # If the machine stalls just as the hog starts, the two cannot be told apart.
        for _ in range(3):
            self.assertGreater(self.rate("victim", 12 * PERIOD), 0)
            job = self.start("hog", **hog)
            if found := poll(blamed, 15):
                break
            print("not named at this try:", self.bulkhead("contention"), file=sys.stderr)
            self.cancel(job)
        self.assertTrue(found, "the hog was not named")
        self.assertEqual((found[0]["resource"], found[0]["device"]), (self.resource, device))
        self.assertGreater(found[0]["slowdown"], 0.2)
        return job

    def check_held(self, limit):
        def within():
            before = limit()
            ratios.append(self.rate("hog", 3) / before)
            return limit() == before and abs(ratios[-1] - 1) <= 0.1

        ratios = []
        self.assertTrue(poll(within, 60), ratios)
        self.assertGreater(self.rate("innocent", 0.5), 0)
        print(self.bulkhead("contention"), f"the hog took {ratios[-1]:.1%} of its limit",
              file=sys.stderr)
        named = {each["offender"]["name"] for each in self.episodes() if each["offender"]}
        self.assertNotIn("innocent", named)

    def limit_tenant(self, key, rate, server):
        self.write_policy(limits={key: f"{rate / MB}MB/s"}, server=server)
        self.bulkhead("reload")
        self.check_held(lambda: rate)

    def test_cpu(self):
        self.resource, self.target = "cpu", "-"
        self.serve(cpus={max(os.sched_getaffinity(0))}, scheduler="throttle")
        job = self.name_the_hog(innocent={"size": 0.005, "rate": 0.2}, victim={"size": 0.002},
                                hog={"size": 0.002}, device="")

        def throttle():
            view = json.loads(self.bulkhead("status", job, "--json"))["workloads"][0]
            limits = [each["limit"] for each in view.get("measures", [])
                      if each["kind"] == "throttle"]
            return limits[0] if limits else None

        self.assertTrue(poll(throttle, 60), self.bulkhead("contention"))
        # Only the throttle then keeps the hog from the victim's part of the core.
        (self.folder / "victim.rest").touch()
        self.assertLessEqual(throttle(), 0.5)
        self.check_held(throttle)

        limit = throttle()
        self.write_policy()
        self.bulkhead("reload")
        self.assertTrue(poll(lambda: throttle() is None and self.rate("hog", 1) > 1.2 * limit, 60))

    def test_disk(self):
        self.resource = "storage"
        self.target = self.enterContext(slow_disk(str(self.folder / "platter"), 8 * MB))
        self.serve()
        self.name_the_hog(innocent={"size": 32 * KB, "rate": MB}, victim={"size": 32 * KB},
                          hog={"size": 128 * KB}, device=os.path.basename(self.target))
        self.assertTrue(poll(lambda: self.rate("hog", 1) > 3 * MB, 30))
        self.limit_tenant("disk-read-limit", 2 * MB, {"disks": [self.target]})

    def test_network(self):
        self.resource, self.target = "network", "10.0.0.2:9000"
        sink = self.enterContext(subprocess.Popen(
            ["unshare", "--net", sys.executable, "-c", SINK],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0))
        self.addCleanup(sink.kill)
        sink.stdout.readline()
        made = subprocess.run(
            f"ip link add near type veth peer name far netns {sink.pid} && "
            "ip address add 10.0.0.1/24 dev near && ip link set near up && "
            "tc qdisc add dev near root tbf rate 40mbit burst 64k limit 2m", shell=True)
        if made.returncode != 0:
            self.skipTest("this kernel has no veth or tbf")
        sink.stdin.write(b"\n")
        self.assertEqual(sink.stdout.readline(), b"\n")
        self.serve()
        self.name_the_hog(innocent={"size": 16 * KB, "rate": MB / 2},
                          victim={"size": 16 * KB, "rate": 3 * MB},
                          hog={"size": 16 * KB, "width": 6}, device="near")
        self.assertTrue(poll(lambda: self.rate("hog", 1) > 2.5 * MB, 30))
        # Bulkhead replaces nobody's qdisc.
        subprocess.run("tc qdisc del dev near root".split(), check=True)
        self.limit_tenant("network-limit", 2 * MB, {"network-interfaces": ["near"]})


if __name__ == "__main__":
    weights = list(pathlib.Path("/sys/fs/cgroup").glob("*/cpu.shares"))
    if "BULKHEAD_JAIL" not in os.environ or not weights:
        print("skipped: it needs tests/jail, with cgroup v1's cpu controller", file=sys.stderr)
        sys.exit(77)
    # The jail's own cgroup, which then outweighs whatever else runs beside it.
    weights[0].write_text("262144")
    result = unittest.main(exit=False).result
    sys.exit(1 if not result.wasSuccessful() else 77 if result.skipped else 0)
