-- +goose Up
CREATE TABLE gyre_threads (
    base    INTEGER PRIMARY KEY, -- a multiple of 2^32
    id      BLOB NOT NULL UNIQUE,
    epoch   INTEGER NOT NULL,
    token   INTEGER NOT NULL, -- of the latest claim
    expires INTEGER NOT NULL, -- when that claim ends; 0 once it is released
    created INTEGER NOT NULL,
    updated INTEGER NOT NULL,
    status  TEXT NOT NULL DEFAULT '',
    due     INTEGER
) STRICT;
CREATE INDEX gyre_threads_due ON gyre_threads (id, due) WHERE due IS NOT NULL;

-- With one integer for a key the table needs no index, and a step writes one page.
CREATE TABLE gyre_rows (
    key  INTEGER PRIMARY KEY, -- the thread's base plus the row's number
    data BLOB NOT NULL
) STRICT;
