# Real servers under load, on loopback. Load it after common.
# shellcheck disable=SC2034 # the suites read these

# SERVE_WITH=(COMMAND...) runs the server through another program.
SERVE_WITH=()

is_listening() { ss -Hltn "sport = :$1" | grep -q .; }

free_port() {
    local port=$((20000 + RANDOM % 10000))
    while is_listening "$port"; do ((++port)); done
    echo "$port"
}

has_children() { (($(pgrep -c -P "$1") >= $2)); }

# start_nginx: sets MASTER, whose two workers are busy when it returns.
start_nginx() {
    local port kind
    PATH=$PATH:/usr/sbin
    need nginx ab ss
    port=$(free_port)
    {
        echo "daemon off; worker_processes 2; pid $PWD/nginx.pid; events {} http { access_log off;"
        for kind in client_body proxy fastcgi uwsgi scgi; do echo "${kind}_temp_path $PWD/$kind;"; done
        echo "server { listen 127.0.0.1:$port; location / { return 200 hello; } } }"
    } >nginx.conf
    spawn "${SERVE_WITH[@]}" nginx -e stderr -c "$PWD/nginx.conf"
    MASTER=$PID
    wait_until has_children "$MASTER" 2
    spawn ab -q -k -c 8 -t 600 -n 20000000 "http://127.0.0.1:$port/" >/dev/null
}

# start_postgres: sets MASTER, whose backends serve pgbench when it returns. The test removes
# POSTGRES_DATA.
start_postgres() {
    local bin port as=()
    bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | tail -n 1)
    need "$bin/postgres" "$bin/pgbench" ss
    port=$(free_port)
    POSTGRES_DATA=$(mktemp -d)
    if [ "$(id -u)" = 0 ]; then
        as=(setpriv --reuid nobody --regid nogroup --clear-groups)
        chown nobody "$POSTGRES_DATA"
    fi
    (cd / && "${as[@]}" "$bin/initdb" -A trust -U bench -N -D "$POSTGRES_DATA" >/dev/null)
    spawn env -C / "${SERVE_WITH[@]}" "${as[@]}" "$bin/postgres" -D "$POSTGRES_DATA" -p "$port" -h 127.0.0.1 \
        -k '' -F -c shared_memory_type=mmap -c dynamic_shared_memory_type=mmap 2>postgres.log
    MASTER=$PID
    local client=(-h 127.0.0.1 -p "$port" -U bench)
    wait_until "$bin/pg_isready" -q "${client[@]}" -d postgres
    "$bin/pgbench" "${client[@]}" -q -i postgres 2>pgbench.log
    spawn "$bin/pgbench" "${client[@]}" -n -c 4 -T 600 -P 1 postgres &>pgbench.log
    wait_until grep -q progress pgbench.log
}

# start_make: sets MASTER, a make that compiles small files two at a time until the test ends.
start_make() {
    need make cc
    # shellcheck disable=SC2016 # make's own variables
    printf 'all: $(shell seq 5000)\n%%:\n\t@cc -O1 -c -o $@.o "%s" && rm $@.o\nMakefile: ;\n' \
        "$ROOT/tests/workloads/hot.c" >Makefile
    spawn env -u MAKEFLAGS "${SERVE_WITH[@]}" make -r -j2
    MASTER=$PID
    wait_until has_children "$MASTER" 1
}
