ALTER TABLE copies ADD COLUMN fully_checked_at DOUBLE PRECISION NOT NULL DEFAULT 0;

-- Serves from a flood, until their page is next locked and they are added to the copy's own tally.
CREATE TABLE serves_set_aside (
    url_id bytewise_text NOT NULL,
    device TEXT NOT NULL,
    times BIGINT NOT NULL,
    last_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (url_id, device)
)
WITHOUT ROWID -- sqlite
;
