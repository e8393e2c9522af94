-- +goose Up
CREATE TABLE gyre_server_webhooks (
    run     TEXT COLLATE "C" PRIMARY KEY,
    tries   INTEGER NOT NULL,
    next_at BIGINT NOT NULL,
    address BYTEA NOT NULL,
    body    BYTEA NOT NULL
);
CREATE INDEX gyre_server_webhooks_next ON gyre_server_webhooks (next_at);
