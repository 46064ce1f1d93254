"""As convoy.c, on the interpreter's lock or, with an argument, a threading.Lock."""
import ctypes
import queue
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

keeping_gil = ctypes.PyDLL(None)
lock = threading.Lock() if sys.argv[1:] else None
waited = []


def hold_long():
    while time.monotonic() < deadline:
        if lock:
            with lock:
                time.sleep(0.04)
        else:
            keeping_gil.usleep(40000)
        time.sleep(0.001)


def want_briefly():
    while time.monotonic() < deadline:
        if lock:
            time.sleep(0.003)
            begin = time.monotonic()
            with lock:
                waited.append(time.monotonic() - begin)
        else:
            begin = time.monotonic()
            time.sleep(0.003)
            waited.append(time.monotonic() - begin - 0.003)


signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
pool = ThreadPoolExecutor(2)
pool.submit(int)
for idle in queue.Queue().get, threading.Event().wait:
    threading.Thread(target=idle, daemon=True).start()
print("ready", flush=True)
signal.sigwait([signal.SIGUSR1])
deadline = time.monotonic() + 2
threads = [threading.Thread(target=want_briefly if i else hold_long) for i in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print("waited", round(sum(waited) * 1e6), flush=True)
signal.pause()
