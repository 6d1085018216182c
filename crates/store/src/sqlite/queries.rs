//! [`Backend`] in SQLite's dialect.

use std::collections::HashSet;
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, Params, params};
use urlward_core::reference::Reference;

use super::Sqlite;
use crate::StoreError;
use crate::backend::{Append, Backend, CONVERSATIONS_PER_USER, Limits, Rows, SWEEP_BATCH};
use crate::seal::Name;

/// A statement with `{now}` as the database's clock.
macro_rules! timed {
    ($before:literal, now $(, $after:literal)?) => {
        concat!($before, " CAST(unixepoch('subsec') * 1000 AS INTEGER) " $(, $after)?)
    };
}

impl Backend for Sqlite {
    fn describe(&self) -> String {
        self.description.clone()
    }

    fn keyring(&self) -> Result<Option<Vec<u8>>, StoreError> {
        self.read(|db| db.query_row("SELECT value FROM facts WHERE name = 'keyring'", [], |row| row.get(0)).optional())
    }

    fn replace_keyring(&self, old: Option<&[u8]>, new: &[u8]) -> Result<Vec<u8>, StoreError> {
        const REPLACE: &str = "INSERT INTO facts VALUES ('keyring', ?2)
            ON CONFLICT DO UPDATE SET value = iif(value IS ?1, ?2, value) RETURNING value";
        let standing = self.write(|db| db.query_row(REPLACE, params![old, new], |row| row.get(0)))?;
        // The old key is about to be forgotten, so this must outlast a loss of power.
        self.read(|db| old.map_or(Ok(()), |_| db.execute_batch("PRAGMA wal_checkpoint(FULL)"))).map(|()| standing)
    }

    fn references(&self, owner: &Name, wanted: &[Reference]) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        self.read(|db| {
            let mut find = db.prepare_cached(timed!(
                "SELECT sealed FROM refs WHERE owner = ? AND reference = ? AND expires_at >",
                now
            ))?;
            wanted
                .iter()
                .map(|reference| find.query_row(params![owner, reference.id()], |row| row.get(0)).optional())
                .collect()
        })
    }

    fn put_references(
        &self,
        owner: &Name,
        rows: &[(Reference, Vec<u8>)],
        limits: Limits,
    ) -> Result<Vec<bool>, StoreError> {
        self.write(|db| {
            let now = number(db, timed!("SELECT", now), [])?;
            let expires_at = now + millis(limits.ttl);
            run(db, "DELETE FROM refs WHERE owner = ? AND expires_at <= ?", params![owner, now])?;
            let mut stored = Vec::with_capacity(rows.len());
            for (reference, sealed) in rows {
                const RENEW: &str = "UPDATE refs SET expires_at = ?, sealed = ? WHERE owner = ? AND reference = ?";
                stored.push(run(db, RENEW, params![expires_at, sealed, owner, reference.id()])? == 1);
            }
            let wanted = stored.iter().filter(|renewed| !**renewed).count();
            let room = if wanted == 0 { 0 } else { make_room(db, owner, rows, wanted as i64, limits, now)? };
            for ((reference, sealed), stored) in
                rows.iter().zip(&mut stored).filter(|(_, renewed)| !**renewed).take(room)
            {
                run(db, "INSERT INTO refs VALUES (?, ?, ?, ?)", params![owner, reference.id(), expires_at, sealed])?;
                *stored = true;
            }
            Ok(stored)
        })
    }

    fn heads(&self, [one, other]: [&Name; 2]) -> Result<[Option<i64>; 2], StoreError> {
        const HEADS: &str = concat!(
            timed!("SELECT (SELECT head FROM journals WHERE journal = ? AND expires_at >", now, "),"),
            timed!("(SELECT head FROM journals WHERE journal = ? AND expires_at >", now, ")")
        );
        self.read(|db| db.prepare_cached(HEADS)?.query_row([one, other], |row| Ok([row.get(0)?, row.get(1)?])))
    }

    fn read_journal(&self, journal: &Name, after: i64) -> Result<Option<Rows>, StoreError> {
        // One statement, so that the head and the rows are of one moment.
        const READ: &str = timed!(
            "SELECT head, position, sealed FROM journals j LEFT JOIN entries e ON e.journal_id = j.id AND position > ?2
             WHERE j.journal = ?1 AND expires_at >",
            now,
            "ORDER BY position"
        );
        self.read(|db| {
            let mut statement = db.prepare_cached(READ)?;
            let mut rows = statement.query(params![journal, after])?;
            let mut found: Option<Rows> = None;
            while let Some(row) = rows.next()? {
                let found = found.get_or_insert(Rows { head: row.get(0)?, rows: Vec::new() });
                found.rows.extend(row.get::<_, Option<i64>>(1)?.zip(row.get(2)?));
            }
            Ok(found)
        })
    }

    fn append(&self, row: &Append<'_>) -> Result<bool, StoreError> {
        let Append { journal, owner, position, .. } = row;
        self.write(|db| {
            let now = number(db, timed!("SELECT", now), [])?;
            let expires_at = now + millis(row.ttl);
            let claimed = if let Some(after) = row.after {
                const ADVANCE: &str =
                    "UPDATE journals SET head = ?, expires_at = ? WHERE journal = ? AND head = ? AND expires_at > ?";
                run(db, ADVANCE, params![position, expires_at, journal, after, now])?
            } else {
                run(db, "DELETE FROM journals WHERE journal = ? AND expires_at <= ?", params![journal, now])?;
                run(
                    db,
                    "INSERT OR IGNORE INTO journals VALUES (NULL, ?, ?, ?, ?)",
                    params![journal, owner, position, expires_at],
                )?
            };
            if claimed == 0 {
                return Ok(false);
            }
            let id = number(db, "SELECT id FROM journals WHERE journal = ?", [journal])?;
            if row.replaces_earlier {
                run(db, "DELETE FROM entries WHERE journal_id = ?", [id])?;
            }
            run(db, "INSERT INTO entries VALUES (?, ?, ?)", params![id, position, row.sealed]).map(|_| true)
        })
    }

    fn erase(&self, owner: &Name) -> Result<(), StoreError> {
        const TABLES: [&str; 3] = ["refs", "owners", "journals"];
        self.write(|db| {
            TABLES
                .iter()
                .try_for_each(|table| run(db, &format!("DELETE FROM {table} WHERE owner = ?"), [owner]).map(drop))
        })
    }

    fn leave(&self) {
        self.checkpoints.iter().for_each(|checkpoints| checkpoints.leave(&self.connection.lock()));
    }

    fn sweep(&self, unless_within: Duration) -> Result<(), StoreError> {
        const SINCE: &str = timed!("SELECT abs(value -", now, ") FROM facts WHERE name = 'swept_at'");
        const SURPLUS: &str = "DELETE FROM journals WHERE journal IN (
            SELECT journal FROM (
                SELECT journal, row_number() OVER (PARTITION BY owner ORDER BY expires_at DESC) AS age FROM journals
                WHERE owner IN (SELECT owner FROM journals GROUP BY owner HAVING count(*) > ?1))
            WHERE age > ?1)";
        if self.read(|db| number(db, SINCE, []))? < millis(unless_within) {
            return Ok(());
        }
        self.write(|db| run(db, timed!("UPDATE facts SET value =", now, "WHERE name = 'swept_at'"), []))?;
        let batches = [
            (timed!("DELETE FROM refs WHERE rowid IN (SELECT rowid FROM refs WHERE expires_at <=", now, "LIMIT ?)"), 1),
            (
                timed!(
                    "DELETE FROM journals WHERE journal IN (SELECT journal FROM journals WHERE expires_at <=",
                    now,
                    "LIMIT ?)"
                ),
                10,
            ),
        ];
        for (delete, weight) in batches {
            while self.write(|db| run(db, delete, [SWEEP_BATCH / weight]))? > 0 {
                std::thread::yield_now();
            }
        }
        self.write(|db| {
            run(db, "DELETE FROM owners WHERE refs = 0", [])?;
            run(db, SURPLUS, [CONVERSATIONS_PER_USER + 1]).map(drop)
        })
    }
}

/// Deletes the owner's oldest references, outside `batch`, until `wanted` more fit. Returns how many do.
fn make_room(
    db: &Connection,
    owner: &Name,
    batch: &[(Reference, Vec<u8>)],
    wanted: i64,
    limits: Limits,
    now: i64,
) -> rusqlite::Result<usize> {
    let total_room = || {
        Ok::<_, rusqlite::Error>(
            i64::from(limits.total) - number(db, "SELECT value FROM facts WHERE name = 'references'", [])?,
        )
    };
    let own_room =
        i64::from(limits.per_owner) - number(db, "SELECT coalesce(max(refs), 0) FROM owners WHERE owner = ?", [owner])?;
    if total_room()? < wanted.min(own_room) {
        run(db, "DELETE FROM refs WHERE expires_at <= ?", [now])?;
    }
    let mut room = own_room.min(total_room()?);
    if room < wanted {
        let spared: HashSet<&str> = batch.iter().map(|(reference, _)| reference.id()).collect();
        let mut oldest = db.prepare_cached("SELECT reference FROM refs WHERE owner = ? ORDER BY expires_at, rowid")?;
        let oldest = oldest.query_map([owner], |row| row.get::<_, String>(0))?;
        let doomed = oldest
            .filter(|id| !id.as_ref().is_ok_and(|id| spared.contains(id.as_str())))
            .take((wanted - room) as usize);
        for id in doomed.collect::<rusqlite::Result<Vec<_>>>()? {
            room += run(db, "DELETE FROM refs WHERE owner = ? AND reference = ?", params![owner, id])? as i64;
        }
    }
    Ok(room.clamp(0, wanted) as usize)
}

fn run(db: &Connection, sql: &str, params: impl Params) -> rusqlite::Result<usize> {
    db.prepare_cached(sql)?.execute(params)
}

fn number(db: &Connection, sql: &str, params: impl Params) -> rusqlite::Result<i64> {
    db.prepare_cached(sql)?.query_row(params, |row| row.get(0))
}

fn millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX / 2)
}
