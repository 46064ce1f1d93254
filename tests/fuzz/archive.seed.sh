#!/bin/sh
# usage: archive.seed.sh FOLDER
# Small archives: as tracezip packs them, and stored plainly, in our layout and perfcollect's.
set -eu
cd "$1"

mkdir work
printf 'app 7/7 [000] 1.000000: 1000000 cpu-clock:\n\t1 leaf (/app)\n\n' >work/perf.data.txt
printf 'fact\trate\t1000\nproblem\tlost\tsome\tmore\n' >work/notes
scriptimport --store work/store work/perf.data.txt >work/data
tracezip pack --store work/store --notes work/notes --text work/perf.data.txt -o packed work/data
tracezip pack --no-samples --notes work/notes -o bare
tracezip unpack packed work/t.trace
python3 - <<'END'
import pathlib, zipfile
with zipfile.ZipFile("stored", "w") as stored:
    for path in pathlib.Path("work/t.trace").rglob("*"):
        stored.write(path, path.relative_to("work"))
with zipfile.ZipFile("perfcollect", "w") as theirs:
    theirs.write("work/perf.data.txt", "mail\\t.trace\\perf.data.txt")
    theirs.writestr("mail\\t.trace\\perfcollect.log", "log")
END
rm -r work
