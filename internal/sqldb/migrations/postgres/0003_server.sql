-- +goose Up
CREATE TABLE gyre_server_threads (
    id            TEXT COLLATE "C" PRIMARY KEY,
    owner         BYTEA NOT NULL,
    graph         BYTEA NOT NULL,
    assistant     BYTEA NOT NULL,
    status        TEXT COLLATE "C" NOT NULL,
    runs          BIGINT NOT NULL,
    active        INTEGER NOT NULL,
    seq           BIGINT NOT NULL,
    due           BIGINT,
    next_at       BIGINT,
    next_graph    BYTEA NOT NULL,
    is_temporary  BOOLEAN NOT NULL,
    is_deleted    BOOLEAN NOT NULL,
    ttl           BIGINT NOT NULL,
    expires       BIGINT,
    created       BIGINT NOT NULL,
    updated       BIGINT NOT NULL,
    state_updated BIGINT NOT NULL,
    metadata      BYTEA NOT NULL,
    sequel        BYTEA NOT NULL,
    value_terms   TEXT COLLATE "C" NOT NULL DEFAULT ''
);
CREATE INDEX gyre_server_threads_created ON gyre_server_threads (owner, created, id) WHERE NOT is_temporary AND NOT is_deleted;
CREATE INDEX gyre_server_threads_updated ON gyre_server_threads (owner, updated) WHERE NOT is_temporary AND NOT is_deleted;
CREATE INDEX gyre_server_threads_status ON gyre_server_threads (owner, status, created, id) WHERE status <> 'idle' AND NOT is_temporary AND NOT is_deleted;
CREATE INDEX gyre_server_threads_next ON gyre_server_threads (next_at) WHERE next_at IS NOT NULL;
CREATE INDEX gyre_server_threads_expires ON gyre_server_threads (expires) WHERE expires IS NOT NULL;

-- An index on threads' metadata.
CREATE TABLE gyre_server_terms (
    term   BIGINT NOT NULL,
    thread TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (term, thread)
);
CREATE INDEX gyre_server_terms_thread ON gyre_server_terms (thread);

CREATE TABLE gyre_server_runs (
    id        TEXT COLLATE "C" PRIMARY KEY,
    thread    TEXT COLLATE "C" NOT NULL,
    owner     BYTEA NOT NULL,
    number    BIGINT NOT NULL,
    graph     BYTEA NOT NULL,
    start_at  BIGINT,
    after_seq BIGINT NOT NULL,
    status    TEXT COLLATE "C" NOT NULL,
    attempt   INTEGER NOT NULL,
    crashes   INTEGER NOT NULL,
    cancel    TEXT COLLATE "C" NOT NULL,
    created   BIGINT NOT NULL,
    updated   BIGINT NOT NULL,
    outcome   BYTEA NOT NULL,
    request   BYTEA NOT NULL
);
CREATE INDEX gyre_server_runs_thread ON gyre_server_runs (thread, number);

CREATE TABLE gyre_server_events (
    thread    TEXT COLLATE "C" NOT NULL,
    last_seq  BIGINT NOT NULL,
    first_seq BIGINT NOT NULL,
    run       TEXT COLLATE "C" NOT NULL,
    closed    BIGINT,
    data      BYTEA NOT NULL,
    PRIMARY KEY (thread, last_seq)
);
CREATE INDEX gyre_server_events_closed ON gyre_server_events (closed) WHERE closed IS NOT NULL;

CREATE TABLE gyre_server_assistants (
    id      TEXT COLLATE "C" PRIMARY KEY,
    owner   BYTEA NOT NULL,
    version INTEGER NOT NULL,
    newest  INTEGER NOT NULL,
    created BIGINT NOT NULL,
    updated BIGINT NOT NULL
);
CREATE INDEX gyre_server_assistants_owner ON gyre_server_assistants (owner);

CREATE TABLE gyre_server_versions (
    assistant TEXT COLLATE "C" NOT NULL,
    version   INTEGER NOT NULL,
    saved     BIGINT NOT NULL,
    data      BYTEA NOT NULL,
    PRIMARY KEY (assistant, version)
);

CREATE TABLE gyre_server_crons (
    id        TEXT COLLATE "C" PRIMARY KEY,
    owner     BYTEA NOT NULL,
    revision  INTEGER NOT NULL,
    thread    TEXT COLLATE "C" NOT NULL,
    assistant TEXT COLLATE "C" NOT NULL,
    next_at   BIGINT,
    created   BIGINT NOT NULL,
    updated   BIGINT NOT NULL,
    data      BYTEA NOT NULL
);
CREATE INDEX gyre_server_crons_owner ON gyre_server_crons (owner);
CREATE INDEX gyre_server_crons_thread ON gyre_server_crons (thread);
CREATE INDEX gyre_server_crons_next ON gyre_server_crons (next_at) WHERE next_at IS NOT NULL;
