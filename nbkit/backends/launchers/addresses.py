"""Checks the address at which engines on other hosts are to reach the controller."""

import socket
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_address

import psutil

from nbkit.errors import InputError, listing

_EVERY_ADDRESS = ("*", "0.0.0.0")


def own_addresses() -> list[str]:
    """This host's IPv4 addresses, loopback aside."""
    every = [each for interface in psutil.net_if_addrs().values() for each in interface]
    return [each.address for each in every if each.family == socket.AF_INET and not is_loopback(each.address)]


def is_loopback(host: str) -> bool:
    """Whether a name or an address stands for loopback. No name is looked up."""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def is_this_host(host: str) -> bool:
    """Whether a name or an address is this host's. No name is looked up."""
    is_own_name = host.partition(".")[0].lower() == socket.gethostname().partition(".")[0].lower()
    return is_loopback(host) or is_own_name or host in own_addresses()


def controller_address(given: object) -> str:
    """The IPv4 address to listen on, from an address, a name, or several as ``hostname -i`` prints them."""
    usable = []
    for word in str(given).split():
        if word in _EVERY_ADDRESS:
            return word
        with suppress(OSError, UnicodeError), socket.socket() as trial:
            trial.bind((word, 0))
            usable.append(trial.getsockname()[0])
    if not usable:
        raise InputError(f"controller_ip={given!r} is not an IPv4 address of this host. {_choices()}")
    return str(min(usable, key=is_loopback))


def unreachable(hosts: Iterable[str]) -> InputError:
    """Build the error for engines on `hosts` and a controller that listens on loopback."""
    return InputError(
        f"Engines on {listing(hosts, limit=3)} cannot reach a controller that listens on loopback only. "
        f"Set controller_ip= to an address of this host that they can reach. {_choices()}"
    )


def _choices() -> str:
    addresses = own_addresses()
    return f"It has {listing(addresses)}." if addresses else "It has none but loopback."
