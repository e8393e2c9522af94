-- +goose Up
CREATE TABLE gyre_items (
    namespace bytea NOT NULL,
    key       bytea NOT NULL,
    created   bigint NOT NULL,
    updated   bigint NOT NULL,
    expires   bigint,
    ttl       bigint NOT NULL,
    embedder  bytea NOT NULL, -- the name of the model that made the embedding
    value     bytea NOT NULL,
    embedding real[], -- cast to a vector in searches, so that nothing else needs pgvector
    PRIMARY KEY (namespace, key)
);
ALTER TABLE gyre_items ALTER embedding SET STORAGE EXTERNAL; -- it doesn't compress
CREATE INDEX gyre_items_recent ON gyre_items (updated);
CREATE INDEX gyre_items_expires ON gyre_items (expires) WHERE expires IS NOT NULL;
