#!/usr/bin/env bash
# Usage: real_programs.sh LIBRARY [CASE...]
#
# Runs real programs under glibc's malloc and under LIBRARY, and compares what they print. With no
# CASE it runs them all. A case whose program is not installed is skipped; if all are, it exits 77.
# shellcheck disable=SC2317 # The cases are called by name.
set -euo pipefail

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
library=$(realpath "$1")
shift

# Each case runs in an empty folder, and starts what it tests through `subject`.
subject() {
    LD_PRELOAD=$preload "$@"
}

needs() {
    command -v "$1" >/dev/null || exit 77
}

case_shell() {
    (
        ulimit -v 65536
        # shellcheck disable=SC2016
        subject bash -c 'for i in {1..2000}; do a[i]=$i$i; done; echo "${a[*]}" | wc -c'
    )
}

case_git() {
    needs git
    export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
    export GIT_{AUTHOR,COMMITTER}_{NAME=test,EMAIL=test@localhost,DATE=2000-01-01T00:00:00Z}
    subject git init -q -b main .
    for folder in lib bench docs; do
        cp -r "$root/$folder" .
        subject git add .
        subject git commit -q -m "$folder"
    done
    subject git gc -q --aggressive
    subject git fsck --strict
    subject git log --stat --patch
    subject git grep --threads=4 -c include
}

case_sqlite() {
    needs sqlite3
    subject sqlite3 :memory: <"$root/bench/programs/index_and_group.sql"
}

case_python() {
    needs python3
    PYTHONMALLOC=malloc subject python3 "$root/bench/programs/json_round_trips.py"
}

# Debian's opens its extensions with RTLD_DEEPBIND.
case_php() {
    needs php
    subject php -r 'echo json_encode(get_loaded_extensions()), "\n", md5(serialize(range(1, 99999))), "\n";'
}

case_ctypes() {
    needs python3
    subject python3 -c 'from ctypes import *
libc = CDLL("libc.so.6")
libc.strdup.restype = c_void_p
libc.free(c_void_p(libc.strdup(b"text")))
print("freed")'
}

case_python_tests() {
    python3 -c 'import test.test_json' 2>/dev/null || exit 77
    # Some of the tests fail if an installed package imports threading at start-up.
    python3 -m venv --without-pip bare
    PYTHONMALLOC=malloc subject bare/bin/python -m test test_json test_threading test_subprocess >log 2>&1 ||
        { cat log && false; }
    grep -E '^(All .* OK|Total tests|Result|Tests result)' log
}

build_picket_with() {
    needs "$1"
    CC=$1 subject cmake -S "$root" -B . -DCMAKE_BUILD_TYPE=Release >/dev/null
    subject cmake --build . --parallel 4 >/dev/null
    find . -name '*.o' -print0 | sort -z | xargs -0 cksum
}

case_gcc() {
    build_picket_with gcc
}

case_clang() {
    build_picket_with clang
}

case_node() {
    needs node
    subject node - <<'END'
const { createHash } = require('crypto');
const { gzip, gunzipSync } = require('zlib');
const { Worker } = require('worker_threads');
const rows = Array.from({ length: 200000 }, (_, id) => ({ id, name: 'row ' + id }));
gzip(JSON.stringify(rows), (error, packed) => {
    if (error) throw error;
    console.log(createHash('sha256').update(gunzipSync(packed)).digest('hex'));
    const echo = `const t = require('worker_threads'); t.parentPort.postMessage(t.workerData)`;
    for (let i = 0; i < 4; i++) {
        new Worker(echo, { eval: true, workerData: rows }).on('message', (r) => console.log(r.length));
    }
});
END
}

case_java() {
    needs javac
    cat >Words.java <<'END'
import java.nio.ByteBuffer;
import java.util.TreeMap;
import java.util.stream.*;
import java.util.zip.Deflater;

public class Words {
    static int packedLength(int number) {
        Deflater deflater = new Deflater();
        deflater.setInput(("word " + number).repeat(number % 500 + 1).getBytes());
        deflater.finish();
        int length = deflater.deflate(ByteBuffer.allocateDirect(1000 + number));
        deflater.end();
        return length;
    }

    public static void main(String[] arguments) {
        System.out.println(new TreeMap<>(IntStream.range(0, 10000).parallel().boxed()
            .collect(Collectors.groupingBy(Words::packedLength, Collectors.counting()))));
    }
}
END
    subject javac Words.java
    subject java Words
}

# The server listens only on a socket in its own folder. Debian links it with jemalloc, whose
# malloc the preload replaces.
case_redis() {
    needs redis-server
    needs redis-benchmark
    LD_PRELOAD=$preload redis-server --port 0 --unixsocket socket --dir . --save '' \
        --enable-debug-command yes --lazyfree-lazy-user-del yes >log &
    server=$!
    trap 'kill "$server" 2>/dev/null || true' EXIT
    until grep -qis 'ready to accept' log; do
        kill -0 "$server"
        sleep 0.1
    done
    ask() {
        redis-cli -s socket "$@"
    }
    redis-benchmark -s socket -q -n 2000 -P 16 -r 10000 -d 200 >/dev/null
    ask flushall async
    redis-benchmark -s socket -q -n 20000 -c 20 -t incr,lpush,set -d 3000 >/dev/null
    ask get counter:__rand_int__
    ask llen mylist
    ask debug populate 200000 key 100
    ask bgsave
    until ask info persistence | grep -c rdb_bgsave_in_progress:0 >/dev/null; do
        sleep 0.1
    done
    ask info persistence | grep rdb_last_bgsave_status:ok
    ask debug reload nosave
    ask dbsize
    ask get key:199999
    ask shutdown nosave
    wait "$server"
}

(($# > 0)) || set -- shell git sqlite python ctypes python_tests gcc clang node java php redis
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# run_case CASE PRELOAD OUTPUT sets `status`. In an `if` or after `||`, `set -e` would be off.
run_case() {
    rm -rf "$scratch/work"
    mkdir "$scratch/work"
    set +e
    (
        set -e
        cd "$scratch/work"
        preload=$2
        "case_$1"
    ) >"$3" 2>&1
    status=$?
    set -e
}

passed=0 failed=0
for name; do
    run_case "$name" "" "$scratch/glibc"
    if ((status == 77)); then
        echo "$name: skipped, not installed"
        continue
    elif ((status != 0)) || [[ ! -s $scratch/glibc ]]; then
        echo "$name: FAILED even under glibc"
        tail -n 20 "$scratch/glibc"
        failed=$((failed + 1))
        continue
    fi
    run_case "$name" "$library" "$scratch/picket"
    if diff --text "$scratch/glibc" "$scratch/picket" >"$scratch/diff" && ((status == 0)); then
        echo "$name: the same $(wc -l <"$scratch/picket") lines"
        passed=$((passed + 1))
    else
        echo "$name: FAILED with status $status"
        tail -n 40 "$scratch/diff"
        failed=$((failed + 1))
    fi
done
((failed == 0)) || exit 1
((passed > 0)) || exit 77
