# Fails for an include that reaches up a floor, or across one. Give it the C files of lib.

BEGIN {
    split("base 0 os 1 stream 1 symbols 2 runtime 3 record 4 report 4", words)
    for (i = 1; i in words; i += 2) floor[words[i]] = words[i + 1]
}

function refuse(why) {
    printf "%s:%d: %s\n", FILENAME, FNR, why
    failed = 1
}

FNR == 1 {
    split(FILENAME, path, "/")
    own = path[2]
    if (!(own in floor)) refuse("lib/" own " is no floor")
}

/^[ \t]*#[ \t]*include/ && match($0, /["<][^">\/]*\//) {
    used = substr($0, RSTART + 1, RLENGTH - 2)
    if (used ~ /^\.\.?$/)
        refuse("name a header by its path below lib")
    else if (used in floor && used != own && floor[used] >= floor[own])
        refuse("lib/" own " may not include from lib/" used ", which is not below it")
}

END { exit failed }
