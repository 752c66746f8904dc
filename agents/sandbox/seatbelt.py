"""macOS's sandbox-exec. This backend has not been run on a Mac."""

from agents.sandbox.launch import Launch

BASE = """(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read-metadata ipc-posix-sem pseudo-tty)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow signal process-info* (target same-sandbox))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
"""
NETWORK = """(allow system-socket)
(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
"""


def wrap(launch: Launch) -> list[str]:
    """Paths are passed as parameters, so that none of their characters can be read as part of the profile."""
    grants = [("file-read* file-map-executable", path) for path in launch.readable]
    grants += [("file* network-bind network-outbound", path) for path in launch.writable]
    rules = "".join(f'(allow {rights} (subpath (param "P{index}")))\n' for index, (rights, _) in enumerate(grants))
    parameters = [f"-DP{index}={path}" for index, (_, path) in enumerate(grants)]
    profile = BASE + (NETWORK if launch.network else "") + rules
    return ["/usr/bin/sandbox-exec", "-p", profile, *parameters, "--", *launch.argv]
