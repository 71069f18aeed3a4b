"""Three services follow one key of a real etcd, which this test starts on the loopback address."""

import socket
import subprocess

from project import ROOT, Case, need, run, stop, wait_until
from service import Netstamp


def free_urls():
    with socket.socket() as first, socket.socket() as second:
        first.bind(("127.0.0.1", 0))
        second.bind(("127.0.0.1", 0))
        return [f"http://127.0.0.1:{each.getsockname()[1]}" for each in (first, second)]


class Etcd(Case):
    def start_etcd(self):
        options = [f"--data-dir={self.folder}/data", f"--initial-cluster=default={self.peers}"]
        options += [f"--listen-client-urls={self.url}", f"--advertise-client-urls={self.url}"]
        options += [f"--listen-peer-urls={self.peers}"]
        options += [f"--initial-advertise-peer-urls={self.peers}"]
        server = self.start("etcd", options, stderr=subprocess.DEVNULL)
        wait_until(lambda: not self.etcdctl("endpoint", "health", status=None).returncode, "etcd")
        return server

    def etcdctl(self, *words, **options):
        return run("etcdctl", words, env=self.env, **options)

    def expect(self, shouting):
        wait_until(lambda: all(s.shouts() == shouting for s in self.services), "the services")

    def test_three_services_follow_a_key(self):
        need("etcd", "etcdctl")
        self.url, self.peers = free_urls()
        self.env = {"ETCDCTL_API": "3", "ETCDCTL_ENDPOINTS": self.url}
        server = self.start_etcd()
        self.etcdctl("put", "/flags", "reply.shout=on")
        self.services = [Netstamp(self) for _ in range(3)]
        for service in self.services:
            follow = [ROOT / "examples/etcd/follow-etcd", "/flags", service.flags]
            self.start(follow, env=self.env, stderr=subprocess.DEVNULL)
        self.expect(shouting=True)

        self.etcdctl("put", "/flags", "# two lines\nreply.shout=off\nnet.timestamp=on")
        self.expect(shouting=False)
        wait_until(lambda: all(s.stamps() for s in self.services), "the second flag")
        stop(server)
        self.assertEqual([service.stamps() for service in self.services], [True] * 3)

        self.start_etcd()
        self.etcdctl("put", "/flags", "reply.*=on")
        self.expect(shouting=True)
        self.etcdctl("del", "/flags")
        self.expect(shouting=False)
        self.assertEqual([service.log() for service in self.services], [""] * 3)
