"""Several hosts on one Linux machine: network namespaces on a bridge. Needs root and iproute2.

The bridge has a namespace of its own, so nothing is added to the machine's network, and the hosts
cannot reach it. They share the machine's disk.
"""

import os
import signal
import subprocess
from contextlib import ExitStack, contextmanager, suppress


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True)


class Host:
    def __init__(self, name, namespace, address, switch):
        self.name = name
        self.address = address
        self._namespace = namespace
        self._switch = switch
        self._processes = []

    def start(self, command, log, environment):
        """Start a command in a process group of its own, under this host's name."""
        with_name = ["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', self.name]
        with open(log, "a") as output:
            process = subprocess.Popen(
                ["ip", "netns", "exec", self._namespace, *with_name, *map(str, command)],
                stdout=output,
                stderr=output,
                env=environment,
                start_new_session=True,
            )
        self._processes.append(process)
        return process

    def cut_link(self):
        """Its packets are dropped from now on, and neither end of a connection is told."""
        ip("-n", self._switch, "link", "set", self.name, "nomaster")

    def signal(self, number):
        """Send a signal to every process that was started here, and to their children."""
        for process in self._processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, number)

    def power_off(self):
        self.signal(signal.SIGKILL)
        while self._processes:
            self._processes.pop().wait()


@contextmanager
def hosts_on_a_switch(names):
    """A `Host` for each name. Their processes and namespaces are gone when the block ends."""
    with ExitStack() as stack:

        def new_namespace(name):
            namespace = f"jointembed-{os.getpid()}-{name}"
            ip("netns", "add", namespace)
            stack.callback(ip, "netns", "delete", namespace)
            return namespace

        switch = new_namespace("switch")
        ip("-n", switch, "link", "add", "name", "br0", "up", "type", "bridge")
        hosts = []
        for number, name in enumerate(names, start=1):
            namespace, address = new_namespace(name), f"10.0.0.{number}"
            peer = ["peer", "name", "eth0", "netns", namespace]
            ip("-n", switch, "link", "add", "name", name, "type", "veth", *peer)
            ip("-n", switch, "link", "set", name, "master", "br0", "up")
            ip("-n", namespace, "address", "add", f"{address}/24", "dev", "eth0")
            ip("-n", namespace, "link", "set", "eth0", "up")
            ip("-n", namespace, "link", "set", "lo", "up")
            hosts.append(Host(name, namespace, address, switch))
            stack.callback(hosts[-1].power_off)
        yield hosts
