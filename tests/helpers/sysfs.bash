# Writes the PMU folders of machines that the tests do not run on. The codes and bit positions are
# those of the vendors' manuals.

# sysfs_pmu TREE NAME TYPE [FILE=CONTENT]...
sysfs_pmu() {
    local folder=$1/sys/bus/event_source/devices/$2 entry
    mkdir -p "$folder"/{events,format}
    echo "$3" >"$folder/type"
    for entry in "${@:4}"; do
        echo "${entry#*=}" >"$folder/${entry%%=*}"
    done
}

sysfs_intel_core() {
    sysfs_pmu "$@" format/event=config:0-7 format/umask=config:8-15 format/edge=config:18 \
        format/inv=config:23 format/cmask=config:24-31 format/ldlat=config1:0-15 \
        format/offcore_rsp=config1:0-63 events/cpu-cycles=event=0x3c events/instructions=event=0xc0 \
        events/cache-misses=event=0x2e,umask=0x41 events/mem-loads=event=0xcd,umask=0x1,ldlat=3
}

# Two sockets of four CPUs, with RAPL and two memory controllers.
sysfs_xeon() {
    local box energy code=1
    sysfs_intel_core "$1" cpu 4
    sysfs_pmu "$1" software 1
    sysfs_pmu "$1" msr 109 format/event=config:0-63 events/tsc=event=0x00 events/aperf=event=0x01 \
        events/mperf=event=0x02
    for energy in cores pkg ram; do
        sysfs_pmu "$1" power 123 cpumask=0,4 format/event=config:0-7 \
            "events/energy-$energy=event=0x0$((code++))" "events/energy-$energy.unit=Joules" \
            "events/energy-$energy.scale=2.3283064365386962890625e-10"
    done
    for box in 0 1; do
        sysfs_pmu "$1" "uncore_imc_$box" $((114 + box)) cpumask=0,4 format/event=config:0-7 \
            format/umask=config:8-15 events/cas_count_read=event=0x04,umask=0x03 \
            events/cas_count_read.scale=6.103515625e-5 events/cas_count_read.unit=MiB
    done
}

sysfs_hybrid() {
    sysfs_intel_core "$1" cpu_core 4 cpus=0-3 events/slots=event=0x00,umask=0x4
    sysfs_intel_core "$1" cpu_atom 110 cpus=4-7
}

# An event's number is split over two ranges of bits.
sysfs_amd() {
    sysfs_pmu "$1" cpu 4 format/event=config:0-7,32-35 format/umask=config:8-15 \
        events/cpu-cycles=event=0x76
}

sysfs_big_little() {
    sysfs_pmu "$1" armv8_cortex_a53 108 cpus=0-3 format/event=config:0-15 \
        events/cpu_cycles=event=0x0011
    sysfs_pmu "$1" armv8_cortex_a72 109 cpus=4-5 format/event=config:0-15 \
        events/cpu_cycles=event=0x0011
}
