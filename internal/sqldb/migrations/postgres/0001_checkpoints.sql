-- +goose Up
CREATE TABLE gyre_threads (
    base    bigint PRIMARY KEY, -- a multiple of 2^32
    id      bytea NOT NULL UNIQUE,
    epoch   bigint NOT NULL,
    token   bigint NOT NULL, -- of the latest claim
    expires bigint NOT NULL, -- when that claim ends; 0 once it is released
    created bigint NOT NULL,
    updated bigint NOT NULL,
    status  text NOT NULL DEFAULT '',
    due     bigint
) WITH (fillfactor = 80); -- room to claim and release without touching the indexes
CREATE INDEX gyre_threads_due ON gyre_threads (id, due) WHERE due IS NOT NULL;

CREATE TABLE gyre_rows (
    key  bigint PRIMARY KEY, -- the thread's base plus the row's number
    data bytea NOT NULL
);
