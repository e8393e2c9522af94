-- +goose Up
CREATE TABLE gyre_server_threads (
    id            TEXT PRIMARY KEY,
    owner         BLOB NOT NULL,
    graph         BLOB NOT NULL,
    assistant     BLOB NOT NULL,
    status        TEXT NOT NULL,
    runs          INTEGER NOT NULL,
    active        INTEGER NOT NULL,
    seq           INTEGER NOT NULL,
    due           INTEGER,
    next_at       INTEGER,
    next_graph    BLOB NOT NULL,
    is_temporary  BOOLEAN NOT NULL,
    is_deleted    BOOLEAN NOT NULL,
    ttl           INTEGER NOT NULL,
    expires       INTEGER,
    created       INTEGER NOT NULL,
    updated       INTEGER NOT NULL,
    state_updated INTEGER NOT NULL,
    metadata      BLOB NOT NULL,
    sequel        BLOB NOT NULL,
    value_terms   TEXT NOT NULL DEFAULT ''
);
CREATE INDEX gyre_server_threads_created ON gyre_server_threads (owner, created, id) WHERE NOT is_temporary AND NOT is_deleted;
CREATE INDEX gyre_server_threads_updated ON gyre_server_threads (owner, updated) WHERE NOT is_temporary AND NOT is_deleted;
CREATE INDEX gyre_server_threads_status ON gyre_server_threads (owner, status, created, id) WHERE status <> 'idle' AND NOT is_temporary AND NOT is_deleted;
CREATE INDEX gyre_server_threads_next ON gyre_server_threads (next_at) WHERE next_at IS NOT NULL;
CREATE INDEX gyre_server_threads_expires ON gyre_server_threads (expires) WHERE expires IS NOT NULL;

-- An index on threads' metadata.
CREATE TABLE gyre_server_terms (
    term   INTEGER NOT NULL,
    thread TEXT NOT NULL,
    PRIMARY KEY (term, thread)
) WITHOUT ROWID;
CREATE INDEX gyre_server_terms_thread ON gyre_server_terms (thread);

CREATE TABLE gyre_server_runs (
    id        TEXT PRIMARY KEY,
    thread    TEXT NOT NULL,
    owner     BLOB NOT NULL,
    number    INTEGER NOT NULL,
    graph     BLOB NOT NULL,
    start_at  INTEGER,
    after_seq INTEGER NOT NULL,
    status    TEXT NOT NULL,
    attempt   INTEGER NOT NULL,
    crashes   INTEGER NOT NULL,
    cancel    TEXT NOT NULL,
    created   INTEGER NOT NULL,
    updated   INTEGER NOT NULL,
    outcome   BLOB NOT NULL,
    request   BLOB NOT NULL
);
CREATE INDEX gyre_server_runs_thread ON gyre_server_runs (thread, number);

CREATE TABLE gyre_server_events (
    thread    TEXT NOT NULL,
    last_seq  INTEGER NOT NULL,
    first_seq INTEGER NOT NULL,
    run       TEXT NOT NULL,
    closed    INTEGER,
    data      BLOB NOT NULL,
    PRIMARY KEY (thread, last_seq)
);
CREATE INDEX gyre_server_events_closed ON gyre_server_events (closed) WHERE closed IS NOT NULL;

CREATE TABLE gyre_server_assistants (
    id      TEXT PRIMARY KEY,
    owner   BLOB NOT NULL,
    version INTEGER NOT NULL,
    newest  INTEGER NOT NULL,
    created INTEGER NOT NULL,
    updated INTEGER NOT NULL
);
CREATE INDEX gyre_server_assistants_owner ON gyre_server_assistants (owner);

CREATE TABLE gyre_server_versions (
    assistant TEXT NOT NULL,
    version   INTEGER NOT NULL,
    saved     INTEGER NOT NULL,
    data      BLOB NOT NULL,
    PRIMARY KEY (assistant, version)
);

CREATE TABLE gyre_server_crons (
    id        TEXT PRIMARY KEY,
    owner     BLOB NOT NULL,
    revision  INTEGER NOT NULL,
    thread    TEXT NOT NULL,
    assistant TEXT NOT NULL,
    next_at   INTEGER,
    created   INTEGER NOT NULL,
    updated   INTEGER NOT NULL,
    data      BLOB NOT NULL
);
CREATE INDEX gyre_server_crons_owner ON gyre_server_crons (owner);
CREATE INDEX gyre_server_crons_thread ON gyre_server_crons (thread);
CREATE INDEX gyre_server_crons_next ON gyre_server_crons (next_at) WHERE next_at IS NOT NULL;
