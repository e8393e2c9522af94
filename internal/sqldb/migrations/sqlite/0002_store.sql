-- +goose Up
-- The long columns come last, so that reading the others never passes them.
CREATE TABLE gyre_items (
    namespace BLOB NOT NULL,
    key       BLOB NOT NULL,
    created   INTEGER NOT NULL,
    updated   INTEGER NOT NULL,
    expires   INTEGER,
    ttl       INTEGER NOT NULL,
    embedder  BLOB NOT NULL, -- the name of the model that made the embedding
    value     BLOB NOT NULL,
    embedding BLOB, -- little-endian float32s
    PRIMARY KEY (namespace, key)
) STRICT;
CREATE INDEX gyre_items_recent ON gyre_items (namespace, updated DESC, key, expires);
CREATE INDEX gyre_items_newest ON gyre_items (updated DESC, namespace, key, expires);
CREATE INDEX gyre_items_expires ON gyre_items (expires) WHERE expires IS NOT NULL;
