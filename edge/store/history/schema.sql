-- Version 1 of the history. Times are Unix seconds, but for `hour` and `day`, which count from
-- 1970 on the camera's own wall clock.

CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,  -- in order of storing
    id TEXT NOT NULL UNIQUE,
    camera TEXT NOT NULL,
    at REAL NOT NULL,                       -- when the picture was taken
    hour INTEGER NOT NULL,
    stored_at REAL NOT NULL,
    label TEXT,                             -- as first decided, which never changes
    confidence REAL NOT NULL,
    doubtful INTEGER NOT NULL,              -- it waits in the review queue until it is named
    fields TEXT NOT NULL,                   -- the event as it was announced, in JSON
    taught_label TEXT,
    taught_at REAL,
    revision INTEGER,                       -- of the history, when taught_label last changed
    name TEXT GENERATED ALWAYS AS (coalesce(taught_label, label, ''))
);
CREATE INDEX by_time ON events (at);
CREATE INDEX by_name ON events (name, at, camera);
CREATE INDEX by_camera ON events (camera, at);
CREATE INDEX queue ON events (at, camera, label) WHERE doubtful AND taught_label IS NULL;
CREATE INDEX lessons ON events (revision) WHERE revision IS NOT NULL;
CREATE INDEX taught ON events (taught_label) WHERE taught_label IS NOT NULL;

CREATE TABLE pictures (
    seq INTEGER PRIMARY KEY REFERENCES events ON DELETE CASCADE,
    jpeg BLOB NOT NULL
);

CREATE TABLE models (
    identity TEXT PRIMARY KEY,
    labels TEXT NOT NULL,                   -- in JSON
    tracker TEXT NOT NULL,                  -- the method, window and schedule of the last run
    calibration BLOB NOT NULL               -- an .npz file
);

-- A row for each model that has seen the event's crop. The arrays are little-endian float16.
CREATE TABLE scores (
    seq INTEGER NOT NULL REFERENCES events ON DELETE CASCADE,
    model TEXT NOT NULL,
    embedding BLOB NOT NULL,                -- of length 1
    centre BLOB NOT NULL,
    logits BLOB NOT NULL,                   -- less their largest
    shift BLOB NOT NULL,                    -- what the prior added, compressed with zlib
    PRIMARY KEY (seq, model)
);

CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL);  -- values in JSON

-- Each day's totals, so that a year is counted without reading its events.
CREATE TABLE days (
    day INTEGER,
    name TEXT,
    camera TEXT,
    events INTEGER NOT NULL,
    named INTEGER NOT NULL,
    agreed INTEGER NOT NULL,
    PRIMARY KEY (day, name, camera)
) WITHOUT ROWID;

CREATE VIEW tally (sign, hour, camera, label, taught_label) AS SELECT 0, 0, '', '', '' WHERE 0;
CREATE TRIGGER add_to_day INSTEAD OF INSERT ON tally BEGIN
    INSERT INTO days VALUES (
        new.hour / 24,
        coalesce(new.taught_label, new.label, ''),
        new.camera,
        new.sign,
        new.sign * (new.taught_label IS NOT NULL),
        new.sign * coalesce(new.taught_label = new.label, 0)
    ) ON CONFLICT (day, name, camera) DO UPDATE SET
        events = events + excluded.events,
        named = named + excluded.named,
        agreed = agreed + excluded.agreed;
    DELETE FROM days WHERE new.sign < 0 AND day = new.hour / 24 AND camera = new.camera
        AND name = coalesce(new.taught_label, new.label, '') AND events = 0;
END;
CREATE TRIGGER added AFTER INSERT ON events BEGIN
    INSERT INTO tally VALUES (1, new.hour, new.camera, new.label, new.taught_label);
END;
CREATE TRIGGER removed AFTER DELETE ON events BEGIN
    INSERT INTO tally VALUES (-1, old.hour, old.camera, old.label, old.taught_label);
END;
CREATE TRIGGER renamed AFTER UPDATE OF taught_label ON events BEGIN
    INSERT INTO tally VALUES
        (-1, old.hour, old.camera, old.label, old.taught_label),
        (1, new.hour, new.camera, new.label, new.taught_label);
END;
