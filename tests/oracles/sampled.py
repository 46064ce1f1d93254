"""usage: sampled.py NETTRACE
Prints the stacks of .NET's own sampler in folded form, named from the file's rundown as
TYPE::METHOD. It shares no code with our readers."""
import bisect
import collections
import io
import struct
import sys

SAMPLER = "Microsoft-DotNETCore-SampleProfiler"
METHOD_LISTED = ("Microsoft-Windows-DotNETRuntimeRundown", 144)


def take(source, layout):
    return struct.unpack("<" + layout, source.read(struct.calcsize("<" + layout)))


def varint(source):
    number = shift = 0
    while True:
        (byte,) = take(source, "B")
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return number


def text(source):
    return b"".join(iter(lambda: source.read(2) or b"\0\0", b"\0\0")).decode("utf-16-le")


def blocks(source):
    source.seek(32)
    while source.read(1) == b"\5":
        name = source.read(take(source, "10xI")[0]).decode()
        source.read(1)
        size = 48
        if name != "Trace":
            (size,) = take(source, "I")
            source.read(-source.tell() % 4)
        yield name, source.read(size)
        source.read(1)


def events(block):
    """Each header holds only what differs from the one before."""
    source = io.BytesIO(block)
    source.seek(take(source, "H")[0])
    kind = stack = size = 0
    while source.tell() < len(block):
        (flags,) = take(source, "B")
        kind = varint(source) if flags & 1 else kind
        for _ in range(3 * bool(flags & 2) + bool(flags & 4)):
            varint(source)
        stack = varint(source) if flags & 8 else stack
        varint(source)
        source.read(16 * (bool(flags & 16) + bool(flags & 32)))
        size = varint(source) if flags & 128 else size
        yield kind, stack, io.BytesIO(source.read(size))


kinds, stacks, methods, samples = {}, {}, [], collections.Counter()
for name, block in blocks(open(sys.argv[1], "rb")):
    if name == "MetadataBlock":
        for _, _, payload in events(block):
            (kind,) = take(payload, "I")
            kinds[kind] = text(payload), take(payload, "I")[0]
    elif name == "StackBlock":
        source = io.BytesIO(block)
        first, count = take(source, "II")
        for number in range(first, first + count):
            stacks[number] = take(source, f"{take(source, 'I')[0] // 8}Q")
    elif name == "EventBlock":
        for kind, stack, payload in events(block):
            if kinds[kind][0] == SAMPLER:
                samples[stacks.get(stack, ())] += 1
            elif kinds[kind] == METHOD_LISTED:
                start, size = take(payload, "16xQI8x")
                methods.append((start, start + size, f"{text(payload)}::{text(payload)}"))

methods.sort()


def name_of(address):
    start, end, name = methods[bisect.bisect_left(methods, (address + 1,)) - 1]
    return name if start <= address <= end else "?"


for stack, count in samples.items():
    print(";".join(["sampler"] + [name_of(address) for address in reversed(stack)]), count)
