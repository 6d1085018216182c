-- Format 1. Times are Unix milliseconds by the database's clock.

CREATE TABLE facts (name TEXT PRIMARY KEY, value ANY NOT NULL) STRICT, WITHOUT ROWID;
INSERT INTO facts VALUES ('references', 0), ('swept_at', 0);

CREATE TABLE refs (
    owner BLOB NOT NULL,
    reference TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    sealed BLOB NOT NULL,
    UNIQUE (owner, reference)
) STRICT;
CREATE INDEX refs_by_owners_age ON refs (owner, expires_at);
CREATE INDEX refs_by_age ON refs (expires_at);

-- Counting rows on every issue would take time in proportion to the caps.
CREATE TABLE owners (owner BLOB PRIMARY KEY, refs INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE TRIGGER refs_added AFTER INSERT ON refs BEGIN
    INSERT INTO owners VALUES (new.owner, 1) ON CONFLICT DO UPDATE SET refs = refs + 1;
    UPDATE facts SET value = value + 1 WHERE name = 'references';
END;
CREATE TRIGGER refs_removed AFTER DELETE ON refs BEGIN
    UPDATE owners SET refs = refs - 1 WHERE owner = old.owner;
    UPDATE facts SET value = value - 1 WHERE name = 'references';
END;

CREATE TABLE journals (
    journal BLOB PRIMARY KEY,
    owner BLOB NOT NULL,
    head INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX journals_by_owner ON journals (owner);

CREATE TABLE entries (
    journal BLOB NOT NULL,
    position INTEGER NOT NULL,
    sealed BLOB NOT NULL,
    UNIQUE (journal, position)
) STRICT;
CREATE TRIGGER journal_removed AFTER DELETE ON journals BEGIN
    DELETE FROM entries WHERE journal = old.journal;
END;
