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
ALTER TABLE gyre_threads ADD COLUMN last_item bigint NOT NULL DEFAULT 0; -- the greatest id ever given in its inbox
ALTER TABLE gyre_threads ADD COLUMN waiting bigint NOT NULL DEFAULT 0; -- the id of its newest unused item
CREATE INDEX gyre_threads_waiting ON gyre_threads (id) WHERE waiting > 0;

CREATE TABLE gyre_inbox (
    base      bigint NOT NULL, -- of the thread
    id        bigint NOT NULL,
    accepted  bigint NOT NULL,
    sender    bigint NOT NULL, -- a random number, by which a Send that is tried again finds its item
    transient boolean NOT NULL,
    used_by   bigint, -- the row that used it, or 0 for none in particular; NULL while it is unused
    lookup    bytea, -- finds it by its key, if it has one
    size      bigint NOT NULL,
    key       bytea, -- this and the data are NULL once it can't be put back
    data      bytea,
    PRIMARY KEY (base, id)
);
CREATE UNIQUE INDEX gyre_inbox_lookup ON gyre_inbox (base, lookup) WHERE lookup IS NOT NULL;
CREATE INDEX gyre_inbox_unused ON gyre_inbox (base, id, size) WHERE used_by IS NULL;

-- These functions do what every run does, for many threads at once. They pass over a thread
-- that is locked or in any way unusual, and leave it to the caller's general statements.
-- A session keeps their plans, which must therefore use the indexes however small the tables are.

-- gyre_claim claims the threads that are new or were released, and describes those.
-- +goose StatementBegin
CREATE FUNCTION gyre_claim(
    ids bytea[], tokens bigint[], new_bases bigint[], new_epochs bigint[], moment bigint, lifetime bigint, tail_size integer
) RETURNS TABLE (
    id bytea, epoch bigint, created bigint, updated bigint, status text, due bigint, last bigint,
    base bigint, waiting bigint, tail bytea, holder bigint
) LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
#variable_conflict use_column
DECLARE
    expiry bigint := (date_part('epoch', clock_timestamp()) * 1e6)::bigint + lifetime;
    new_threads integer;
BEGIN
    -- Going in the order of the ids keeps two calls from waiting for each other.
    RETURN QUERY
        INSERT INTO gyre_threads (base, id, epoch, holder, expires, created, updated)
        SELECT given.base, given.id, given.epoch, given.token, expiry, moment, moment
        FROM unnest(new_bases, ids, new_epochs, tokens) AS given (base, id, epoch, token)
        WHERE (SELECT true FROM gyre_threads t WHERE t.id = given.id) IS NULL
        ORDER BY given.id
        ON CONFLICT DO NOTHING
        RETURNING id, epoch, created, updated, status, due, 0::bigint, base, waiting, NULL::bytea, holder;
    GET DIAGNOSTICS new_threads = ROW_COUNT;
    IF new_threads = cardinality(ids) THEN
        -- A new thread holds nothing yet, so its claim reaches the disk with its first write.
        PERFORM set_config('synchronous_commit', 'off', true);
        RETURN;
    END IF;

    FOR i IN 1 .. cardinality(ids) LOOP
        UPDATE gyre_threads SET holder = tokens[i], expires = expiry
        WHERE base = (SELECT t.base FROM gyre_threads t WHERE t.id = ids[i] AND t.expires = 0 FOR UPDATE SKIP LOCKED);
        CONTINUE WHEN NOT FOUND;
        -- Only a statement that starts now is sure to see the last holder's rows.
        RETURN QUERY
            SELECT t.id, t.epoch, t.created, t.updated, t.status, t.due, coalesce(newest.key - t.base, 0), t.base, t.waiting,
                substring(newest.data FROM greatest(length(newest.data) - tail_size, 0) + 1), t.holder
            FROM gyre_threads t LEFT JOIN LATERAL (
                SELECT key, data FROM gyre_rows WHERE key > t.base AND key <= t.base + 4294967295 ORDER BY key DESC LIMIT 1
            ) AS newest ON true
            WHERE t.id = ids[i];
    END LOOP;
END $$;
-- +goose StatementEnd

-- gyre_append adds each row whose claim is alive and whose thread still has the holder's last row, unless the inbox
-- has an item newer than the one that the holder knows of. It returns the tokens of the claims that it passed over.
-- +goose StatementBegin
CREATE FUNCTION gyre_append(bases bigint[], tokens bigint[], known bigint[], lasts bigint[], seqs bigint[], contents bytea[])
RETURNS bigint[] LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
    clock bigint := (date_part('epoch', clock_timestamp()) * 1e6)::bigint;
    added integer;
BEGIN
    INSERT INTO gyre_rows (key, data)
    SELECT given.base + given.seq, given.data
    FROM (SELECT unnest(bases), unnest(tokens), unnest(known), unnest(lasts), unnest(seqs), unnest(contents))
        AS given (base, token, item, last, seq, data),
    LATERAL (
        SELECT FROM gyre_threads t
        WHERE t.base = given.base AND t.holder = given.token AND t.expires > clock AND t.waiting <= given.item
            AND (given.last = 0 OR (SELECT true FROM gyre_rows WHERE key = given.base + given.last))
        FOR KEY SHARE
    ) AS held
    ON CONFLICT DO NOTHING;
    GET DIAGNOSTICS added = ROW_COUNT;
    IF added = cardinality(bases) THEN
        RETURN '{}';
    END IF;
    -- A row also counts as added if a call whose reply was lost has added it.
    RETURN ARRAY(
        SELECT given.token FROM unnest(bases, tokens, seqs) AS given (base, token, seq)
        WHERE (SELECT holder FROM gyre_threads t WHERE t.base = given.base) IS DISTINCT FROM given.token
            OR (SELECT key FROM gyre_rows WHERE key = given.base + given.seq) IS NULL);
END $$;
-- +goose StatementEnd

-- gyre_release releases each claim that is alive and not excepted, unless the inbox has an item
-- newer than the one that the holder has read. It returns the tokens of the claims that it passed over.
-- +goose StatementBegin
CREATE FUNCTION gyre_release(
    excepted bigint[], bases bigint[], tokens bigint[], seen bigint[], statuses text[], dues bigint[], moment bigint
) RETURNS bigint[] LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
    clock bigint := (date_part('epoch', clock_timestamp()) * 1e6)::bigint;
    passed bigint[] := '{}';
BEGIN
    FOR i IN 1 .. cardinality(bases) LOOP
        -- Without a status there is no summary to store.
        UPDATE gyre_threads SET expires = 0,
            status = coalesce(statuses[i], status),
            due = CASE WHEN statuses[i] IS NULL THEN due ELSE dues[i] END,
            updated = CASE WHEN statuses[i] IS NULL THEN updated ELSE moment END
        WHERE tokens[i] <> ALL (excepted) AND base = (
            SELECT t.base FROM gyre_threads t
            WHERE t.base = bases[i] AND t.holder = tokens[i] AND t.expires > clock AND t.waiting <= seen[i]
            FOR NO KEY UPDATE SKIP LOCKED);
        IF NOT FOUND THEN
            passed := passed || tokens[i];
        END IF;
    END LOOP;
    RETURN passed;
END $$;
-- +goose StatementEnd

-- Facts about the database as a whole.
CREATE TABLE gyre_settings (
    name  text PRIMARY KEY,
    value bytea NOT NULL
);

-- Turns that are held while a question waits.
ALTER TABLE gyre_ledger_threads ADD COLUMN asked bigint;
ALTER TABLE gyre_ledger_threads ADD COLUMN held bigint NOT NULL DEFAULT 0;
ALTER TABLE gyre_ledger_runs ADD COLUMN is_held boolean NOT NULL DEFAULT false;
CREATE INDEX gyre_ledger_threads_held ON gyre_ledger_threads (id) WHERE held > 0;

-- The questions that wait for roles, and what agents have counted on users' threads.
ALTER TABLE gyre_ledger_threads ADD COLUMN asked_roles text NOT NULL DEFAULT '';
ALTER TABLE gyre_ledger_threads ADD COLUMN role_asked bigint;
ALTER TABLE gyre_ledger_threads ADD COLUMN spent text NOT NULL DEFAULT '';
CREATE INDEX gyre_ledger_threads_role_asked ON gyre_ledger_threads (role_asked, id) WHERE role_asked IS NOT NULL;

-- gyre_append_events adds batches of events, and returns the runs of those that it added:
-- the ones that are still running the attempt that recorded them.
-- +goose StatementBegin
CREATE FUNCTION gyre_append_events(threads text[], run_ids text[], attempts bigint[], firsts bigint[], lasts bigint[], contents bytea[])
RETURNS SETOF text LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
BEGIN
    FOR i IN 1 .. cardinality(threads) LOOP
        -- The thread's lock keeps the run from changing hands, and only a later statement is sure to see who has it.
        PERFORM FROM gyre_ledger_threads WHERE id = threads[i] FOR NO KEY UPDATE;
        UPDATE gyre_ledger_threads SET seq = greatest(seq, lasts[i]) WHERE id = threads[i]
            AND EXISTS (SELECT FROM gyre_ledger_runs WHERE id = run_ids[i] AND attempt = attempts[i] AND status = 'running');
        CONTINUE WHEN NOT FOUND;
        INSERT INTO gyre_ledger_events VALUES (threads[i], lasts[i], firsts[i], run_ids[i], NULL, contents[i]) ON CONFLICT DO NOTHING;
        RETURN NEXT run_ids[i];
    END LOOP;
END $$;
-- +goose StatementEnd

-- A page of a user's crons, newest first.
DROP INDEX gyre_server_crons_owner;
CREATE INDEX gyre_ledger_crons_owner ON gyre_ledger_crons (owner, created, id);

-- All that is kept of a user can be found.
CREATE INDEX gyre_ledger_threads_hidden ON gyre_ledger_threads (owner) WHERE (is_temporary OR is_deleted) AND length(owner) > 0;
ALTER TABLE gyre_ledger_webhooks ADD COLUMN owner bytea NOT NULL DEFAULT '';
UPDATE gyre_ledger_webhooks SET owner = coalesce((SELECT owner FROM gyre_ledger_runs WHERE id = run), '');

-- The vectors of a long text's parts, as the rows of a matrix.
ALTER TABLE gyre_store ADD COLUMN parts real[];
ALTER TABLE gyre_store ALTER parts SET STORAGE EXTERNAL;

-- gyre_vectors returns the rows of a matrix. The planner would take a subquery
-- that did so for costly, and compile every search although few items have parts.
-- +goose StatementBegin
CREATE FUNCTION gyre_vectors(parts real[]) RETURNS SETOF real[] LANGUAGE plpgsql IMMUTABLE STRICT COST 1 ROWS 1 AS $$
DECLARE
    part real[];
BEGIN
    FOREACH part SLICE 1 IN ARRAY parts LOOP
        RETURN NEXT part;
    END LOOP;
END $$;
-- +goose StatementEnd

-- A cron's turn or a queued one must not drop a question that waits already. Only a thread's rows say
-- whether one does, so each paused thread counts as asking, and is due for the server to look at once.
UPDATE gyre_ledger_threads SET asked = updated, due = updated, next_at = updated,
    next_graph = CASE WHEN next_at IS NULL THEN graph ELSE next_graph END
WHERE status = 'interrupted' AND NOT is_deleted;
