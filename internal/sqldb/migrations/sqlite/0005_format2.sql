-- +goose Up
-- A process of format 1 may still be running. Every write of its own names
-- something that is renamed here, so it fails and changes nothing.
ALTER TABLE gyre_threads RENAME COLUMN token TO holder;
ALTER TABLE gyre_items RENAME TO gyre_store;
ALTER TABLE gyre_server_threads RENAME TO gyre_ledger_threads;
ALTER TABLE gyre_server_terms RENAME TO gyre_ledger_terms;
ALTER TABLE gyre_server_runs RENAME TO gyre_ledger_runs;
ALTER TABLE gyre_server_events RENAME TO gyre_ledger_events;
ALTER TABLE gyre_server_assistants RENAME TO gyre_ledger_assistants;
ALTER TABLE gyre_server_versions RENAME TO gyre_ledger_versions;
ALTER TABLE gyre_server_crons RENAME TO gyre_ledger_crons;
ALTER TABLE gyre_server_webhooks RENAME TO gyre_ledger_webhooks;

-- The inbox. Its two columns in gyre_threads let a claim or an append learn of news at no cost.
ALTER TABLE gyre_threads ADD COLUMN last_item INTEGER NOT NULL DEFAULT 0; -- the greatest id ever given in its inbox
ALTER TABLE gyre_threads ADD COLUMN waiting INTEGER NOT NULL DEFAULT 0; -- the id of its newest unused item
CREATE INDEX gyre_threads_waiting ON gyre_threads (id) WHERE waiting > 0;

CREATE TABLE gyre_inbox (
    base      INTEGER NOT NULL, -- of the thread
    id        INTEGER NOT NULL,
    accepted  INTEGER NOT NULL,
    sender    INTEGER NOT NULL, -- a random number, by which a Send that is tried again finds its item
    transient INTEGER NOT NULL,
    used_by   INTEGER, -- the row that used it, or 0 for none in particular; NULL while it is unused
    lookup    BLOB, -- finds it by its key, if it has one
    size      INTEGER NOT NULL,
    key       BLOB, -- this and the data are NULL once it can't be put back
    data      BLOB,
    PRIMARY KEY (base, id)
) STRICT;
CREATE UNIQUE INDEX gyre_inbox_lookup ON gyre_inbox (base, lookup) WHERE lookup IS NOT NULL;
CREATE INDEX gyre_inbox_unused ON gyre_inbox (base, id, size) WHERE used_by IS NULL;

-- Facts about the database as a whole.
CREATE TABLE gyre_settings (
    name  TEXT PRIMARY KEY,
    value BLOB NOT NULL
) STRICT;

-- Turns that are held while a question waits.
ALTER TABLE gyre_ledger_threads ADD COLUMN asked INTEGER;
ALTER TABLE gyre_ledger_threads ADD COLUMN held INTEGER NOT NULL DEFAULT 0;
ALTER TABLE gyre_ledger_runs ADD COLUMN is_held BOOLEAN NOT NULL DEFAULT false;
CREATE INDEX gyre_ledger_threads_held ON gyre_ledger_threads (id) WHERE held > 0;

-- The questions that wait for roles, and what agents have counted on users' threads.
ALTER TABLE gyre_ledger_threads ADD COLUMN asked_roles TEXT NOT NULL DEFAULT '';
ALTER TABLE gyre_ledger_threads ADD COLUMN role_asked INTEGER;
ALTER TABLE gyre_ledger_threads ADD COLUMN spent TEXT NOT NULL DEFAULT '';
CREATE INDEX gyre_ledger_threads_role_asked ON gyre_ledger_threads (role_asked, id) WHERE role_asked IS NOT NULL;

-- A page of a user's crons, newest first.
DROP INDEX gyre_server_crons_owner;
CREATE INDEX gyre_ledger_crons_owner ON gyre_ledger_crons (owner, created, id);

-- All that is kept of a user can be found.
CREATE INDEX gyre_ledger_threads_hidden ON gyre_ledger_threads (owner) WHERE (is_temporary OR is_deleted) AND length(owner) > 0;
ALTER TABLE gyre_ledger_webhooks ADD COLUMN owner BLOB NOT NULL DEFAULT x'';
UPDATE gyre_ledger_webhooks SET owner = coalesce((SELECT owner FROM gyre_ledger_runs WHERE id = run), x'');

-- The vectors of a long text's parts, one after another.
ALTER TABLE gyre_store ADD COLUMN parts BLOB;

-- A cron's turn or a queued one must not drop a question that waits already. Only a thread's rows say
-- whether one does, so each paused thread counts as asking, and is due for the server to look at once.
UPDATE gyre_ledger_threads SET asked = updated, due = updated, next_at = updated,
    next_graph = CASE WHEN next_at IS NULL THEN graph ELSE next_graph END
WHERE status = 'interrupted' AND NOT is_deleted;
