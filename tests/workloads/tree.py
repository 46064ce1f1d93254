"""Programs whose call trees are known. Usage: tree.py NAME. Each prints "ready" and runs on."""
import os
import socket
import sys
import threading
import time
import types

UNIT = 20000


def spin(units):
    x = 1
    for i in range(int(units * UNIT)):
        x = (x * 31 + i) & 0xFFFF
    return x


def forever(work):
    print("ready", flush=True)
    while True:
        work()


class Shape:
    def __init__(self):
        spin(1)

    def größe(self):
        return spin(4)


def numbers():
    yield spin(1)
    yield spin(1)


def by_key(item):
    return spin(1)


@types.coroutine
def pause():
    yield


async def inner():
    await pause()
    spin(1)


async def outer():
    await inner()


def drive(coroutine):
    try:
        while True:
            coroutine.send(None)
    except StopIteration:
        pass


def tree():
    """A constructor 10%, a method 40%, a generator 20%, a callback from C 20%, a coroutine 10%."""
    Shape().größe()
    sum(numbers())
    sorted((1, 2), key=by_key)
    drive(outer())


def left():
    while True:
        spin(1)


def right():
    while True:
        spin(1)


def idle():
    time.sleep(1000)


def start(*targets):
    for target in targets:
        threading.Thread(target=target, name=target.__name__, daemon=True).start()


def threads():
    start(left, *[idle] * 20, right)
    idle()


def greenlets():
    from greenlet import greenlet

    def ping():
        while True:
            spin(3)
            second.switch()

    def pong():
        while True:
            spin(1)
            first.switch()

    first, second = greenlet(ping), greenlet(pong)
    first.switch()


def nap():
    time.sleep(0.001)


def burst():
    spin(1)
    nap()


def descend(depth, units=10):
    return descend(depth - 1, units) if depth else spin(units)


def deep():
    descend(500)


def deeper():
    sys.setrecursionlimit(10000)
    descend(3000)


def listen():
    ours, theirs = socket.socketpair()
    ours.recv(1)


def doze():
    while True:
        time.sleep(0.02)


def waits():
    start(listen, doze, left, right)
    idle()


def pace():
    """Prints how many units it spins in a tenth of a second."""
    units, end = 0, time.monotonic() + 0.1
    while time.monotonic() < end:
        units += 1
        descend(30, 0.05)
    print(units, flush=True)


def worker():
    spin(100)


def forks():
    if os.fork() == 0:
        worker()
        os._exit(0)
    os.wait()


def churn(serial=[0]):
    """Code objects come and go at one address. Only the even ones burn time."""
    for kind, units in ("even", 1), ("odd", 0):
        serial[0] += 1
        scope = {"spin": spin}
        exec("def %s%d(): spin(%d)" % (kind, serial[0], units), scope)
        scope.pop("%s%d" % (kind, serial[0]))()


forever(globals()[sys.argv[1]])
