#!/bin/sh
# usage: flight.seed.sh FOLDER
# The allocations of a JVM of our own, as it starts.
set -eu

sample=+jdk.ObjectAllocationSample
java "-XX:StartFlightRecording:settings=none,$sample#enabled=true,$sample#stackTrace=true,filename=$1/start.jfr" \
    -XX:TLABSize=64k -XX:-ResizeTLAB -XX:TieredStopAtLevel=1 -version >/dev/null 2>&1
