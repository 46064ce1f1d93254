#!/bin/sh
# usage: bsd.sh FOLDER
# Fills FOLDER with the commands that a Mac has, less their GNU options, for use as the whole PATH.
set -eu

folder=$1
mkdir "$folder"

# wrap PROGRAM [REFUSED]: a pattern of the arguments that the BSD program lacks.
wrap() {
    cat >"$folder/$1" <<END
#!/bin/sh
for word; do
    case \$word in --[a-z]* ${2:+| $2}) echo "$1: option not found: \$word" >&2 && exit 64 ;; esac
done
exec $(command -v "$1") "\$@"
END
    chmod +x "$folder/$1"
}

for program in awk cat chmod cut dirname find gzip head id mkdir mkfifo od rm rmdir shasum sleep tail \
    tar tr wc; do
    wrap "$program"
done
wrap base64 '[!-]*'
wrap cp '-[lT]'
wrap date '-d | *%N*'
wrap grep -P
wrap ln '-[rT]'
wrap mktemp -p
wrap mv '-*T'
wrap readlink '-[fem]'
wrap sed '-[iz] | *\\[n+?\|]*'
ln -s "$(command -v bash)" "$folder/sh"
ln -s "$(command -v kubectl)" "$folder/kubectl"
cat >"$folder/uname" <<'END'
#!/bin/sh
if [ "${1-}" = -m ]; then echo arm64; else echo Darwin; fi
END
chmod +x "$folder/uname"
