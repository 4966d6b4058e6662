-- Version 2 of the history. `at` is a Unix time, and orders events. `local` is the same moment on
-- the camera's own clock in ISO 8601, and says which day and hour it was. A `revision` is a place
-- in the log, which `namings` and `class_changes` make up together. Outside the log and `fields`,
-- each class has its present name.

CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,  -- Events are numbered in the order of storing.
    id TEXT NOT NULL UNIQUE,
    camera TEXT NOT NULL,
    at REAL NOT NULL,
    local TEXT NOT NULL,
    stored_at REAL NOT NULL,
    direction TEXT NOT NULL,                -- It is empty if the event has none.
    label TEXT,                             -- This is the class that was first decided.
    confidence REAL NOT NULL,
    doubtful INTEGER NOT NULL,              -- The event awaits review until it is named.
    decided_after INTEGER NOT NULL,         -- `fields` has the classes' names of this revision.
    imported INTEGER NOT NULL DEFAULT 0,    -- A lesson from another history is never counted.
    taught_label TEXT,
    revision INTEGER,                       -- `taught_label` follows from this naming.
    suggested_label TEXT,                   -- The device would now call a doubtful event this.
    suggested_confidence REAL,
    folder BLOB,                            -- The names of the event's files start from here.
    fields TEXT NOT NULL,                   -- This is the event as it was announced, in JSON.
    name TEXT AS (coalesce(taught_label, suggested_label, label, '')),
    best_confidence REAL AS (CASE
        WHEN taught_label IS NOT NULL THEN 1
        WHEN suggested_label IS NOT NULL THEN suggested_confidence
        WHEN label IS NOT NULL THEN confidence END),
    -- What was surely of no interest is listed only when it is asked for.
    listed INTEGER AS (name != 'nothing of interest' OR taught_label IS NOT NULL OR doubtful)
);
-- `by_time` holds all that a count by hour needs, so that no event's row is read for one.
CREATE INDEX by_time ON events (at, direction, local, name, listed, label, taught_label)
    WHERE NOT imported;
CREATE INDEX by_name ON events (name, at, camera, direction, local) WHERE NOT imported;
CREATE INDEX by_camera ON events (camera, at, direction) WHERE NOT imported;
CREATE INDEX queue ON events (at, camera, direction, name) WHERE doubtful AND taught_label IS NULL;
CREATE INDEX unsettled ON events (seq) WHERE doubtful AND taught_label IS NULL;
CREATE INDEX lessons ON events (taught_label, revision) WHERE taught_label IS NOT NULL;

CREATE TABLE pictures (
    seq INTEGER PRIMARY KEY REFERENCES events ON DELETE CASCADE,
    jpeg BLOB NOT NULL
);

CREATE TABLE models (
    identity TEXT PRIMARY KEY,
    position INTEGER NOT NULL,              -- The model of the last run has the highest.
    labels TEXT NOT NULL,                   -- These are the manifest's, in JSON.
    renamed TEXT NOT NULL,                  -- This maps some of them to their present names.
    tracker TEXT NOT NULL,                  -- The last run had this method, window and schedule.
    rules TEXT NOT NULL,                    -- It rejected and protected classes by these.
    folder BLOB,
    calibration BLOB NOT NULL               -- This .npz file also holds the model's examples.
);

-- Each model that has seen an event's crop has a row. The arrays are little-endian float16.
CREATE TABLE scores (
    seq INTEGER NOT NULL REFERENCES events ON DELETE CASCADE,
    model TEXT NOT NULL,
    rescored INTEGER NOT NULL,              -- Another model had decided the event.
    embedding BLOB NOT NULL,                -- Its length is 1.
    logits BLOB NOT NULL,                   -- Their largest has been subtracted.
    shift BLOB NOT NULL,                    -- The prior added this. It is compressed with zlib.
    PRIMARY KEY (seq, model)
);

-- The namings of one revision are one step to undo. A deleted event leaves one row with no names.
CREATE TABLE namings (
    revision INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    id TEXT NOT NULL,
    at REAL NOT NULL,
    before TEXT,
    after TEXT,
    PRIMARY KEY (revision, seq)
);
CREATE INDEX namings_of_event ON namings (seq);

CREATE TABLE class_changes (
    revision INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    renamed TEXT NOT NULL,                  -- This maps old names to new ones, in JSON.
    retired TEXT NOT NULL                   -- This maps every retired class to who retired it.
);

-- The events that made room for newer ones stay for ever as totals by hour.
CREATE TABLE pruned (
    hour TEXT NOT NULL,
    name TEXT NOT NULL,
    camera TEXT NOT NULL,
    direction TEXT NOT NULL,
    events INTEGER NOT NULL,
    at REAL NOT NULL,                       -- `at` and `local` are those of the first of them.
    local TEXT NOT NULL,
    last_at REAL NOT NULL,
    last_local TEXT NOT NULL,
    UNIQUE (hour, name, camera, direction)
);
CREATE INDEX pruned_by_name ON pruned (name, at);

-- An event that was pruned or deleted is not stored again when its file is read again.
-- Nor is a photo that version 1 stored under a random id.
CREATE TABLE removed (id_digest INTEGER PRIMARY KEY);

-- These events were stored while the machine's clock was not set.
CREATE TABLE unset_clock (
    seq INTEGER PRIMARY KEY REFERENCES events ON DELETE CASCADE,
    boot TEXT NOT NULL,
    booted_at REAL NOT NULL                 -- The machine started then, by that clock.
);

CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL);  -- The values are JSON.

-- The triggers below keep each day's totals, so that a year is counted without reading its events.
CREATE TABLE days (
    day TEXT,
    name TEXT,
    direction TEXT,
    camera TEXT,
    events INTEGER NOT NULL,
    listed INTEGER NOT NULL,
    named INTEGER NOT NULL,
    agreed INTEGER NOT NULL,
    PRIMARY KEY (day, name, direction, camera)
) WITHOUT ROWID;

CREATE VIEW tally (change, local, name, direction, camera, listed, label, taught_label)
    AS SELECT 0, '', '', '', '', 0, '', '' WHERE 0;
CREATE TRIGGER add_to_day INSTEAD OF INSERT ON tally BEGIN
    INSERT INTO days VALUES (
        substr(new.local, 1, 10), new.name, new.direction, new.camera,
        new.change,
        new.change * new.listed,
        new.change * (new.taught_label IS NOT NULL),
        new.change * coalesce(new.taught_label = new.label, 0)
    ) ON CONFLICT (day, name, direction, camera) DO UPDATE SET
        events = events + excluded.events,
        listed = listed + excluded.listed,
        named = named + excluded.named,
        agreed = agreed + excluded.agreed;
    DELETE FROM days WHERE new.change < 0 AND day = substr(new.local, 1, 10) AND name = new.name
        AND direction = new.direction AND camera = new.camera AND events = 0;
END;

CREATE TRIGGER event_added AFTER INSERT ON events WHEN NOT new.imported BEGIN
    INSERT INTO tally VALUES
        (1, new.local, new.name, new.direction, new.camera, new.listed, new.label, new.taught_label);
END;
CREATE TRIGGER event_adopted AFTER UPDATE OF imported ON events WHEN old.imported BEGIN
    INSERT INTO tally VALUES
        (1, new.local, new.name, new.direction, new.camera, new.listed, new.label, new.taught_label);
END;
CREATE TRIGGER event_removed AFTER DELETE ON events WHEN NOT old.imported BEGIN
    INSERT INTO tally VALUES
        (-1, old.local, old.name, old.direction, old.camera, old.listed, old.label, old.taught_label);
END;
CREATE TRIGGER event_changed AFTER UPDATE OF local, label, taught_label, suggested_label ON events
WHEN NOT new.imported BEGIN
    INSERT INTO tally VALUES
        (1, new.local, new.name, new.direction, new.camera, new.listed, new.label, new.taught_label),
        (-1, old.local, old.name, old.direction, old.camera, old.listed, old.label, old.taught_label);
END;

CREATE TRIGGER hour_added AFTER INSERT ON pruned BEGIN
    INSERT INTO tally VALUES
        (new.events, new.hour, new.name, new.direction, new.camera, 0, NULL, NULL);
END;
CREATE TRIGGER hour_removed AFTER DELETE ON pruned BEGIN
    INSERT INTO tally VALUES
        (-old.events, old.hour, old.name, old.direction, old.camera, 0, NULL, NULL);
END;
CREATE TRIGGER hour_grown AFTER UPDATE OF events ON pruned BEGIN
    INSERT INTO tally VALUES
        (new.events - old.events, new.hour, new.name, new.direction, new.camera, 0, NULL, NULL);
END;
