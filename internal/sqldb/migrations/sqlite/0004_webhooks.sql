-- +goose Up
CREATE TABLE gyre_server_webhooks (
    run     TEXT PRIMARY KEY,
    tries   INTEGER NOT NULL,
    next_at INTEGER NOT NULL,
    address BLOB NOT NULL,
    body    BLOB NOT NULL
);
CREATE INDEX gyre_server_webhooks_next ON gyre_server_webhooks (next_at);
