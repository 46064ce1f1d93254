#!/bin/sh
set -eu
printf '%s\0' java -cp a.jar:b.jar --add-opens a/b=C -jar lib/app.jar >"$1/java"
printf '%s\0' python3 -W ignore -m http.server >"$1/python"
printf '%s\0' 'nginx: worker process   ' '' '' >"$1/title"
