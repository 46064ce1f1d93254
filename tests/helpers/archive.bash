# Streams with known contents, and zips that are damaged on purpose. Load it after runtimes.

# script_sample COMM PID SECONDS FRAME...: one sample as `perf script` prints it, leaf first.
# A FRAME is "SYMBOL (MODULE)".
script_sample() {
    local frame address=4096
    printf '%s %s [000] %s:    1000000 cpu-clock: \n' "$1" "$2" "$3"
    for frame in "${@:4}"; do
        printf '\t%16x %s\n' $((address += 16)) "$frame"
    done
    echo
}

# Four samples: three in hot_a and one in hot_b.
hot_text() {
    local time=0 leaf
    for leaf in hot_a hot_a hot_b hot_a; do
        script_sample hot 77/77 "10.00$((time += 1))000" "$leaf+0x10 (/app/hot)" 'main+0x20 (/app/hot)'
    done
}

# rezip FROM TO PYTHON: copies a zip, after the statements have changed `files`, a dictionary of
# names and contents, or `links`, a set of names. `root` is the trace's folder. FROM may be empty.
rezip() {
    python3 - "$@" <<'END'
import json, sys, warnings, zipfile
warnings.simplefilter("ignore")
source, target, change = sys.argv[1:]
files, links, extra = {}, set(), []
if source:
    with zipfile.ZipFile(source) as old:
        files = {name: old.read(name) for name in old.namelist()}
root = next(iter(files), "t.trace/").split("/")[0] + "/"
exec(change)
with zipfile.ZipFile(target, "w") as new:
    for name, contents in [*files.items(), *extra]:
        entry = zipfile.ZipInfo(name)
        entry.external_attr = (0o120777 if name in links else 0o100644) << 16
        new.writestr(entry, contents, zipfile.ZIP_DEFLATED)
END
}

# flip_byte_of ZIP ENTRY_SUFFIX: changes one byte in the middle of that entry's data.
flip_byte_of() {
    python3 - "$@" <<'END'
import struct, sys, zipfile
path, suffix = sys.argv[1:]
entry = next(e for e in zipfile.ZipFile(path).infolist() if e.filename.endswith(suffix))
data = bytearray(open(path, "rb").read())
name_size, extra_size = struct.unpack_from("<HH", data, entry.header_offset + 26)
data[entry.header_offset + 30 + name_size + extra_size + entry.compress_size // 2] ^= 0x55
open(path, "wb").write(data)
END
}
