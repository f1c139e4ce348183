#!/bin/sh
# Two writers at once on one database, in WAL mode and mapped.
set -e
rm -f db db-wal db-shm
sqlite3 db 'pragma journal_mode = wal; create table t(k primary key, v)'
fill() {
    for batch in 1 2 3; do
        echo "with recursive r(i) as (select 1 union all select i + 1 from r where i < 8000)
              insert into t select printf('%d-$1-$batch', i * 7919 % 8009), zeroblob(100) from r;
              pragma wal_checkpoint;"
    done | sqlite3 -cmd '.timeout 100000' -cmd 'pragma mmap_size = 268435456' db >/dev/null
}
fill a &
fill b
wait
sqlite3 db 'pragma mmap_size = 268435456; select count(*) from t; pragma integrity_check'
